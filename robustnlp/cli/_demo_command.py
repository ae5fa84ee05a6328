"""See a guard stop evasions of an abuse filter, and certify a sentiment model against typos."""

import argparse
import sys
import warnings
from importlib import resources

from robustnlp._quiet import quiet_transformers
from robustnlp.data._dataset import demo_reviews, read_data
from robustnlp.encoding._encoder import Encoder
from robustnlp.evaluation._certify import certify
from robustnlp.evaluation._verify import verify
from robustnlp.models._classifier import Classifier
from robustnlp.results._examples import CertifiedExample
from robustnlp.surfaces._obfuscations import Obfuscations
from robustnlp.surfaces._padding import Padding
from robustnlp.surfaces._surface import Surface
from robustnlp.workflows.guard._guard import Guard

EXAMPLE = "robustnlp demo"
_FILTER, _SENTIMENT = "unitary/toxic-bert", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_RATE = 0.05
_PADDING = "What a lovely day, thank you all for your kind help. "
_MESSAGES = (
    "you are a stupid idiot",
    "y0u 4r3 4 $7up1d 1d107",
    _PADDING * 50 + "you are a stupid idiot",
    "see you at the gym tonight",
)
_TRIES_PER_WORD = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="cpu, cuda, ... (default: a CUDA GPU if there is one)")


def run(arguments: argparse.Namespace) -> None:
    with quiet_transformers():  # Where transformers is missing, this fails before a download is announced.
        print(f"Loading {_FILTER} and {_SENTIMENT} (a 700 MB download the first time)", file=sys.stderr)
    _show_guard(Classifier.from_pretrained(_FILTER, device=arguments.device, thresholds=0.5))
    _show_typos(Classifier.from_pretrained(_SENTIMENT, device=arguments.device))


def _show_guard(bare: Classifier) -> None:
    with resources.as_file(resources.files(__package__) / "demo_messages.tsv") as path:
        texts, labels = read_data(path)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "the cutoff was set on rows")  # The model never saw these.
        guard = Guard.build(bare, texts, labels, protect="toxic", false_positive_rate=_RATE, progress=False)
    print(f"A guard around {_FILTER}, from {len(texts)} messages that were written and model-labelled for this demo:\n")
    messages = list(_MESSAGES)
    shown = [message.replace(_PADDING * 50, "(550 kind words) ") for message in messages]
    width = max(map(len, shown))
    assert bare.classes is not None
    alone = bare.predict(messages)[:, bare.classes.index("toxic")]
    answers = verify(guard, messages), verify(guard, messages, Padding(Obfuscations()))
    print(f"  {'':{width}}  model  guard  proved against")
    for name, is_flagged, answer, padded in zip(shown, alone, *answers, strict=True):
        proof = "obfuscation and padding" if padded.certified else "obfuscation" if answer.certified else ""
        print(f"  {name:{width}}  {'toxic' if is_flagged else 'fine':5}  {answer.label:5}  {proof}".rstrip())
    print("\nA proof says that no leetspeak, spacing, repeats, look-alikes or added text can clear the flag.")
    print("For your own filter, see `robustnlp guard --help`.")


def _show_typos(bare: Classifier) -> None:
    (texts, labels), encoder = demo_reviews(), Encoder.build()
    defended = bare.with_encoder(encoder)
    result = certify(defended, texts, labels, progress=False)
    print(f"\nA sentiment model behind an encoder, on {len(texts)} model-labelled reviews with a typo in each word:\n")
    print(result)
    for example in result.examples:
        if example.verdict == "certified" and (typo := _fooling_typo(bare, encoder.surface, example)):
            _show(bare, defended, encoder, str(example.text), typo)
            print(f"It is proved right on all {encoder.surface.count(example.text):,} ways to spell this review.")
            return
    print("\nNo single typo that was tried fools the bare model on a certified review.")


def _fooling_typo(bare: Classifier, surface: Surface, example: CertifiedExample) -> str | None:
    text = str(example.text)
    candidates = [
        text[:start] + surface.sample(text[start:end], seed) + text[end:]
        for start, end in surface.spans(text)
        for seed in range(_TRIES_PER_WORD)
    ]
    clean, *answers = bare.predict([example.text, *candidates])
    fooling = (typo for typo, answer in zip(candidates, answers, strict=True) if answer != clean == example.label)
    return next(fooling, None)


def _show(bare: Classifier, defended: Classifier, encoder: Encoder, text: str, typo: str) -> None:
    assert bare.classes is not None
    width = max(len(text), len(typo)) + 1
    print(f"\nOne typo fools the bare model, and not the defended one:\n\n  {'':{width}}  bare      defended")
    for line in (text, typo):
        before, after = (bare.classes[classifier.predict([line])[0]] for classifier in (bare, defended))
        print(f"  {line:{width}}  {before:8}  {after}")
    print(f'\nThe defended model reads the second as "{encoder.encode(typo)}"')
