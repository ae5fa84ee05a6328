"""Search for texts that fool a model, defended or not."""

import argparse
from collections.abc import Callable
from typing import Any

from robustnlp.cli import _evaluation_options
from robustnlp.cli._checks import flag
from robustnlp.cli._encoder_options import (
    build_encoder,
    given_build_flags,
    load_encoder,
    surface_for,
)
from robustnlp.cli._surface_options import given_surface_flags
from robustnlp.evaluation._attack import attack
from robustnlp.evaluation._runner import is_first_process
from robustnlp.evaluation.attacks._beam import BeamSearch
from robustnlp.evaluation.attacks._charmer import Charmer
from robustnlp.evaluation.attacks._deepwordbug import DeepWordBug
from robustnlp.evaluation.attacks._interface import Attack
from robustnlp.evaluation.attacks._textfooler import TextFooler
from robustnlp.models._classifier import Classifier, scorer_of

_CONSTRAINTS = ("one_edit_per_word", "min_word_length", "no_edit_first", "no_edit_last")
_RESOURCES = ("synonyms", "hops", "sentence_encoder", "part_of_speech")
# Each method, and its keywords that have flags.
_METHODS: dict[str, tuple[Callable[..., Attack], tuple[str, ...]]] = {
    "beam": (BeamSearch, ("width", "budget", "candidates")),
    "deepwordbug": (DeepWordBug, ("max_edits", "second_only")),
    "charmer": (Charmer, ("max_edits", "positions", "charmer_alphabet", *_CONSTRAINTS, "second_only")),
    "textfooler": (TextFooler, (*_RESOURCES, "candidates", "word_similarity", "sentence_similarity", "second_only")),
}

USAGE = "%(prog)s --model NAME --data FILE [--method METHOD] [options]"
EXAMPLE = "robustnlp attack --model my-model --data test.csv --method deepwordbug --html report.html"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    _evaluation_options.add_input_arguments(parser, default_encoder="none")
    search = parser.add_argument_group("the attack")
    search.add_argument("--method", choices=_METHODS, default="beam", help="how to search (default: beam)")
    search.add_argument("--corrector", metavar="FILE", help="a saved scRNN to put in front of the model")
    search.add_argument("--max-queries", type=int, metavar="N", help="the most for one text (default: no limit)")
    search.add_argument("--seed", type=int, default=0, help="it fixes the random choices (default: 0)")
    _add_method_arguments(parser)
    _evaluation_options.add_other_arguments(parser)


def _add_method_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the method", "Each flag is for the methods that its help names.")
    add, switch = group.add_argument, argparse.BooleanOptionalAction
    add("--width", type=int, metavar="N", help="beam: how many texts are kept (default: 5)")
    add("--budget", type=int, metavar="N", help="beam: the most words to respell (default: all)")
    add("--candidates", type=int, metavar="N", help="beam, textfooler: replacements tried for a word")
    add("--max-edits", type=int, metavar="N", help="deepwordbug (default: 30), charmer (default: 10)")
    add("--second-only", action=switch, help="all but beam: leave a pair's first text alone (default: charmer does)")
    add("--positions", type=int, metavar="N", help="charmer: places tried in full for each edit (default: 20)")
    add("--charmer-alphabet", metavar="CHARACTERS", help="charmer: what it may write (default: the data's characters)")
    add("--one-edit-per-word", action="store_true", default=None, help="charmer: edit no word twice")
    add("--min-word-length", type=int, metavar="N", help="charmer: leave shorter words alone")
    for end in ("first", "last"):
        add(f"--no-edit-{end}", action="store_true", default=None, help=f"charmer: keep a word's {end} character")
    add("--synonyms", metavar="FILE", help="textfooler, required: a table of synonyms, or counter-fitted vectors")
    add("--hops", type=int, metavar="N", help="textfooler: 2 adds neighbours of neighbours from a table (default: 1)")
    add("--sentence-encoder", metavar="MODEL|none", help="textfooler (default: sentence-transformers/all-MiniLM-L6-v2)")
    add("--part-of-speech", action=switch, help="textfooler: whether a synonym must keep it (default: yes)")
    add("--word-similarity", type=float, metavar="COSINE", help="textfooler: the least, for vectors (default: 0.5)")
    add("--sentence-similarity", type=float, metavar="S", help="textfooler: the least, angular (default: 0.84)")


def run(arguments: argparse.Namespace) -> int:
    options = _method_options(arguments)
    dataset = _evaluation_options.start(arguments, "corrector", "synonyms")
    classifier = _classifier(arguments)
    if arguments.method == "beam":
        options["surface"] = surface_for(arguments, classifier.encoder, scorer_of(classifier).backend.surface)
    result = attack(
        classifier,
        dataset.texts,
        dataset.labels,
        _METHODS[arguments.method][0](**options),
        max_queries=arguments.max_queries,
        protect=arguments.protect,
        seed=arguments.seed,
        checkpoint=arguments.checkpoint,
    )
    if is_first_process():
        _evaluation_options.write_result(result, arguments)
    return 0


def _method_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """A flag that would be ignored is refused, as the figure would not be the one that was asked for."""
    names = dict.fromkeys(name for _, keywords in _METHODS.values() for name in keywords)
    options = {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}
    for name in options:
        if arguments.method not in (owners := [key for key, (_, keywords) in _METHODS.items() if name in keywords]):
            raise ValueError(f"{flag(name)} is for --method {' or '.join(owners)}, not {arguments.method}")
    if arguments.method != "beam" and not given_build_flags(arguments) and given_surface_flags(arguments):
        raise ValueError(f"{arguments.method} keeps to no surface: leave out the flags for one, or use --method beam")
    for end in ("first", "last"):
        if options.pop(f"no_edit_{end}", False):
            options[f"edit_{end}"] = False
    if "charmer_alphabet" in options:
        options["alphabet"] = options.pop("charmer_alphabet")
    if options.get("sentence_encoder") == "none":
        options["sentence_encoder"] = None
    return options | ({"device": arguments.device} if arguments.method == "textfooler" else {})


def _classifier(arguments: argparse.Namespace) -> Classifier:
    corrector = None
    if arguments.corrector is not None:
        from robustnlp.baselines._scrnn import ScRNN

        corrector = ScRNN.load(arguments.corrector)
    encoder = load_encoder(arguments) or (build_encoder(arguments) if given_build_flags(arguments) else None)
    return _evaluation_options.load_classifier(arguments, encoder=encoder, corrector=corrector)
