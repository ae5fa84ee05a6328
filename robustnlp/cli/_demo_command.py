"""See typos fool a sentiment model, and certify the same model behind an encoder."""

import argparse
import sys

from robustnlp._quiet import quiet_transformers
from robustnlp.cli._evaluation_options import load_quietly
from robustnlp.data._dataset import demo_reviews
from robustnlp.encoding._encoder import Encoder
from robustnlp.evaluation._certify import certify
from robustnlp.models._classifier import Classifier
from robustnlp.results._examples import CertifiedExample
from robustnlp.surfaces._surface import Surface

_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_TRIES_PER_WORD = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, ... (default: a CUDA GPU if there is one)")


def run(arguments: argparse.Namespace) -> None:
    texts, labels = demo_reviews()
    with quiet_transformers():  # Where transformers is missing, this fails before a download is announced.
        print(f"Loading {_MODEL} (a 270 MB download the first time)", file=sys.stderr)
    bare = load_quietly(_MODEL, device=arguments.device)
    encoder = Encoder.build()
    defended = bare.with_encoder(encoder)
    result = certify(defended, texts, labels)
    print(f"{len(texts)} short reviews, written and model-labelled for this demonstration: it is not a benchmark.\n")
    print(result)
    for example in result.examples:
        if example.verdict == "certified" and (typo := _fooling_typo(bare, encoder.surface, example)):
            _show(bare, defended, encoder, str(example.text), typo)
            return
    print("\nNo single typo that was tried fools the bare model on a certified review.")


def _fooling_typo(bare: Classifier, surface: Surface, example: CertifiedExample) -> str | None:
    text = str(example.text)
    candidates = [
        text[:start] + surface.sample(text[start:end], seed) + text[end:]
        for start, end in surface.spans(text)
        for seed in range(_TRIES_PER_WORD)
    ]
    clean, *answers = bare.predict([text, *candidates])
    fooling = (typo for typo, answer in zip(candidates, answers, strict=True) if answer != clean == example.label)
    return next(fooling, None)


def _show(bare: Classifier, defended: Classifier, encoder: Encoder, text: str, typo: str) -> None:
    assert bare.classes is not None
    print(f"\nOne typo fools the bare model, and not the defended one:\n\n  {'':{len(text) + 1}}  bare      defended")
    for line in (text, typo):
        before, after = (bare.classes[classifier.predict([line])[0]] for classifier in (bare, defended))
        print(f"  {line:{len(text) + 1}}  {before:8}  {after}")
    print(f'\nThe defended model reads the second as "{encoder.encode(typo)}"')
    print(f"It is proved right on all {encoder.surface.count(text):,} ways to spell this review.")
