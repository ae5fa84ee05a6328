"""See evasions and typos fool a sentiment model, and certify the same model behind an encoder."""

import argparse
import sys
from collections.abc import Sequence

from robustnlp._quiet import quiet_transformers
from robustnlp.cli._evaluation_options import load_quietly
from robustnlp.data._dataset import demo_reviews
from robustnlp.encoding._encoder import Encoder
from robustnlp.evaluation._certify import certify
from robustnlp.models._classifier import Classifier
from robustnlp.results._examples import CertifiedExample
from robustnlp.surfaces._obfuscations import Obfuscations
from robustnlp.surfaces._surface import Surface

_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_TRIES_PER_WORD = 6
_EVASIONS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, ... (default: a CUDA GPU if there is one)")


def run(arguments: argparse.Namespace) -> None:
    texts, labels = demo_reviews()
    with quiet_transformers():  # Where transformers is missing, this fails before a download is announced.
        print(f"Loading {_MODEL} (a 270 MB download the first time)", file=sys.stderr)
    bare = load_quietly(_MODEL, device=arguments.device)
    _show_evasion(bare, texts, labels)
    encoder = Encoder.build()
    defended = bare.with_encoder(encoder)
    result = certify(defended, texts, labels)
    print("\nTypos take another encoder. The same reviews, with a typo allowed in every word:\n")
    print(result)
    for example in result.examples:
        if example.verdict == "certified" and (typo := _fooling_typo(bare, encoder.surface, example)):
            print()
            _show("One typo", bare, defended, encoder, str(example.text), typo)
            print(f"It is proved right on all {encoder.surface.count(example.text):,} ways to spell this review.")
            return
    print("\nNo single typo that was tried fools the bare model on a certified review.")


def _show_evasion(bare: Classifier, texts: Sequence[str], labels: Sequence[str]) -> None:
    encoder = Encoder.build(surface=Obfuscations())
    defended = bare.with_encoder(encoder)
    result = certify(defended, texts, labels, progress=False)
    certified = [example for example in result.examples if example.verdict == "certified"]
    # The negative ones come first, as those are what a writer would want to slip past a filter.
    for example in sorted(certified, key=lambda example: example.label != 0):
        text = str(example.text)
        evasions = [evasion for evasion in encoder.surface.sample([text] * _EVASIONS, seed=0) if evasion.isascii()]
        if evasion := _fooling(bare, example, evasions):
            _show("An evasion", bare, defended, encoder, text, evasion)
            print(
                "Any amount of leetspeak, spacing, repeats or look-alikes is read so too: one model call is a proof.\n"
            )
            break
    print(f"{len(texts)} short reviews, written and model-labelled for this demonstration: it is not a benchmark.")
    print(f"On {len(certified)} of them the defended model is proved right, however they are obfuscated.")


def _fooling_typo(bare: Classifier, surface: Surface, example: CertifiedExample) -> str | None:
    text = str(example.text)
    candidates = [
        text[:start] + surface.sample(text[start:end], seed) + text[end:]
        for start, end in surface.spans(text)
        for seed in range(_TRIES_PER_WORD)
    ]
    return _fooling(bare, example, candidates)


def _fooling(bare: Classifier, example: CertifiedExample, candidates: list[str]) -> str | None:
    clean, *answers = bare.predict([example.text, *candidates])
    fooling = (typo for typo, answer in zip(candidates, answers, strict=True) if answer != clean == example.label)
    return next(fooling, None)


def _show(what: str, bare: Classifier, defended: Classifier, encoder: Encoder, text: str, typo: str) -> None:
    assert bare.classes is not None
    width = max(len(text), len(typo)) + 1
    print(f"{what} fools the bare model, and not the defended one:\n\n  {'':{width}}  bare      defended")
    for line in (text, typo):
        before, after = (bare.classes[classifier.predict([line])[0]] for classifier in (bare, defended))
        print(f"  {line:{width}}  {before:8}  {after}")
    print(f'\nThe defended model reads the second as "{encoder.encode(typo)}"')
