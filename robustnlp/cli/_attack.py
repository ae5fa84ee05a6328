"""Search for texts that fool a model, defended or not."""

import argparse
from collections.abc import Callable
from typing import Any

from robustnlp.attacks._attack import attack
from robustnlp.attacks._beam import BeamSearch
from robustnlp.attacks._charmer import Charmer
from robustnlp.attacks._deepwordbug import DeepWordBug
from robustnlp.attacks._interface import Attack
from robustnlp.attacks._textfooler import TextFooler
from robustnlp.classifier._classifier import Classifier
from robustnlp.cli._data_options import add_data_arguments, load_dataset
from robustnlp.cli._encoder_options import (
    add_encoder_arguments,
    build_encoder,
    given_build_flags,
    load_encoder,
    surface_for,
)
from robustnlp.cli._models import add_model_arguments, load_quietly
from robustnlp.cli._outputs import check_outputs, write_result
from robustnlp.cli._surface_options import given_surface_flags
from robustnlp.jobs._processes import is_first_process
from robustnlp.results._file import check_json_name

_CONSTRAINTS = ("one_edit_per_word", "min_word_length", "spare_first", "spare_last")
_RESOURCES = ("synonyms", "hops", "synonym_model", "sentence_encoder", "part_of_speech")
# Each method, and its keywords that have flags.
_METHODS: dict[str, tuple[Callable[..., Attack], tuple[str, ...]]] = {
    "beam": (BeamSearch, ("width", "budget", "candidates")),
    "deepwordbug": (DeepWordBug, ("max_edits", "second_only")),
    "charmer": (Charmer, ("max_edits", "positions", "characters", *_CONSTRAINTS, "second_only")),
    "textfooler": (TextFooler, (*_RESOURCES, "candidates", "word_similarity", "sentence_similarity", "second_only")),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", required=True, metavar="NAME_OR_FOLDER", help="a Hugging Face classifier")
    parser.add_argument("--data", required=True, metavar="FILE", help="the texts, with or without labels")
    parser.add_argument("--method", choices=_METHODS, default="beam", help="the attack (default: beam)")
    parser.add_argument("--encoder", metavar="FILE", help="a saved encoder (default: the model's own, or none)")
    parser.add_argument("--corrector", metavar="FILE", help="a saved scRNN to put in front of the model")
    parser.add_argument("--no-labels", action="store_true", help="try only to change the predictions")
    search = parser.add_argument_group("the run")
    search.add_argument("--max-queries", type=int, metavar="N", help="the most for one text (default: no limit)")
    search.add_argument("--protect", nargs="+", metavar="CLASS", help="attack only the texts of these classes")
    search.add_argument("--seed", type=int, default=0)
    search.add_argument("--checkpoint", metavar="FILE", help="keep each outcome here, and resume from it")
    _add_method_arguments(parser)
    add_model_arguments(parser)
    output = parser.add_argument_group("output")
    output.add_argument("--json", action="store_true", help="print the whole result as one JSON object")
    output.add_argument("--output", metavar="FILE", help="save the whole result as JSON")
    output.add_argument("--html", metavar="FILE", help="save the report, with counterexamples, as one page")
    add_encoder_arguments(parser)
    add_data_arguments(parser)


def _add_method_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the method", "Each flag is for the methods that its help names.")
    add, switch = group.add_argument, argparse.BooleanOptionalAction
    add("--width", type=int, metavar="N", help="beam: how many texts are kept (default: 5)")
    add("--budget", type=int, metavar="N", help="beam: the most words to respell (default: all)")
    add("--candidates", type=int, metavar="N", help="beam, textfooler: replacements tried for a word")
    add("--max-edits", type=int, metavar="N", help="deepwordbug (default: 30), charmer (default: 10)")
    add("--second-only", action=switch, help="all but beam: leave a pair's first text alone (default: charmer does)")
    add("--positions", type=int, metavar="N", help="charmer: places tried in full for each edit (default: 20)")
    add("--characters", metavar="TEXT", help="charmer: its alphabet (default: the characters of the data)")
    add("--one-edit-per-word", action="store_true", default=None, help="charmer: edit no word twice")
    add("--min-word-length", type=int, metavar="N", help="charmer: leave shorter words alone")
    for end in ("first", "last"):
        add(f"--spare-{end}", action="store_true", default=None, help=f"charmer: never edit a word's {end} character")
    add("--synonyms", metavar="FILE", help="textfooler: a table of neighbours, or word vectors")
    add("--hops", type=int, metavar="N", help="textfooler: 2 adds neighbours of neighbours from a table (default: 1)")
    add("--synonym-model", metavar="MODEL", help="textfooler: gives neighbours if there is no file (default: MiniLM)")
    add("--sentence-encoder", metavar="MODEL|none", help="textfooler (default: sentence-transformers/all-MiniLM-L6-v2)")
    add("--part-of-speech", action=switch, help="textfooler: whether a synonym must keep it (default: yes)")
    add("--word-similarity", type=float, metavar="COSINE", help="textfooler: the least (default: 0.5; a model's 0.35)")
    add("--sentence-similarity", type=float, metavar="S", help="textfooler: the least, angular (default: 0.84)")


def run(arguments: argparse.Namespace) -> int:
    options = _method_options(arguments)
    if is_first_process():
        if arguments.output is not None:
            check_json_name(arguments.output)
        files = ("data", "labels_file", "corpus", "weights", "vectors", "encoder", "corrector", "synonyms")
        check_outputs(arguments, ("output", "html"), others=(*files, "substitutions", "checkpoint"))
    dataset = load_dataset(arguments.data, arguments, labels="ignore" if arguments.no_labels else "optional")
    classifier = _classifier(arguments)
    if arguments.method == "beam":
        options["surface"] = surface_for(arguments, classifier.encoder)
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
        write_result(result, arguments)
    return 0


def _method_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """A flag that would be ignored is refused, as the figure would not be the one that was asked for."""
    names = dict.fromkeys(name for _, keywords in _METHODS.values() for name in keywords)
    options = {name: getattr(arguments, name) for name in names if getattr(arguments, name) is not None}
    for name in options:
        if arguments.method not in (owners := [key for key, (_, keywords) in _METHODS.items() if name in keywords]):
            flag = name.replace("_", "-")
            raise ValueError(f"--{flag} is for --method {' or '.join(owners)}, not {arguments.method}")
    if arguments.method != "beam" and not given_build_flags(arguments) and given_surface_flags(arguments):
        raise ValueError(f"{arguments.method} keeps to no surface: leave out the flags for one, or use --method beam")
    if "synonyms" in options and "synonym_model" in options:
        raise ValueError("--synonyms and --synonym-model both say where neighbours come from: give one of them")
    for end in ("first", "last"):
        if options.pop(f"spare_{end}", False):
            options[f"edit_{end}"] = False
    if "characters" in options:
        options["alphabet"] = options.pop("characters")
    if options.get("sentence_encoder") == "none":
        options["sentence_encoder"] = None
    return options | ({"device": arguments.device} if arguments.method == "textfooler" else {})


def _classifier(arguments: argparse.Namespace) -> Classifier:
    options = {name: getattr(arguments, name) for name in ("classes", "thresholds", "max_length", "batch_size")}
    if arguments.corrector is not None:
        from robustnlp.baselines._scrnn import ScRNN

        options["corrector"] = ScRNN.load(arguments.corrector)
    encoder = load_encoder(arguments) or (build_encoder(arguments) if given_build_flags(arguments) else None)
    return load_quietly(arguments.model, encoder=encoder, device=arguments.device, **options)
