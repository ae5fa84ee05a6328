"""The flags that say how to build an encoder, shared by the commands that can."""

import argparse
from typing import Any

from robustnlp.cli._checks import flag
from robustnlp.cli._data_options import load_dataset
from robustnlp.cli._surface_options import add_surface_arguments, given_surface_flags, surface_from
from robustnlp.data._word_files import read_vectors, read_weights
from robustnlp.encoding._build import choose_reading
from robustnlp.encoding._encoder import Encoder
from robustnlp.surfaces._languages import as_language
from robustnlp.surfaces._surface import Surface, threat_of
from robustnlp.surfaces._typos import ED1

BUILD_FLAGS = (
    "corpus",
    "language",
    "weights",
    "preset",
    "size",
    "gamma",
    "case",
    "keep",
    "decoder",
    "confidence",
    "vectors",
)


def add_encoder_arguments(parser: argparse.ArgumentParser, preset: bool = True) -> None:
    add = parser.add_argument_group("building the encoder").add_argument
    add("--corpus", metavar="FILE", help="the task's training texts, whose words join the lexicon")
    add("--language", metavar="CODE", help="of the word list and the attacker's letters (default: en)")
    add(
        "--decoder",
        metavar="ngram|none|MODEL",
        help="what chooses words from context; MODEL is a masked language model (default: ngram)",
    )
    add("--keep", nargs="+", metavar="WORD", help="words never to merge into a more frequent one")
    add("--case", choices=("lower", "keep"), help="keep capitals, for a cased model (default: lower)")
    add_surface_arguments(parser)
    add = parser.add_argument_group("tuning the encoder").add_argument
    add("--gamma", type=float, help="0 merges all words that share a typo, 1 none (ed1: 0.3, or 0.4 with no corpus)")
    add("--confidence", type=float, help="write less probable words as unknown (default: 0.5 with a corpus, else 0)")
    add("--size", type=int, help="words in the lexicon (default: 100000)")
    add("--weights", metavar="FILE", help="words and their counts, in place of the language's")
    add("--vectors", metavar="FILE", help="word vectors as text, so that like words merge more readily")
    if preset:
        add("--preset", choices=("jones2020",), help="the paper's settings")


def load_encoder(arguments: argparse.Namespace) -> Encoder | None:
    if arguments.encoder is None:
        return None
    if flags := given_build_flags(arguments):
        raise ValueError(f"{flags[0]} is for building an encoder, and --encoder names a finished one: give one of them")
    return Encoder.load(arguments.encoder)


def given_build_flags(arguments: argparse.Namespace) -> list[str]:
    return [flag(name) for name in BUILD_FLAGS if getattr(arguments, name) is not None]


def surface_for(arguments: argparse.Namespace, encoder: Encoder | None, own: Surface | None = None) -> Surface:
    """What the flags let the attacker do to a model behind this encoder, in its language, or to one with its `own`."""
    if own is not None:
        return surface_from(arguments, own)
    language = as_language(arguments.language or "en") if encoder is None else encoder.language
    return threat_of(surface_from(arguments, ED1() if encoder is None else encoder.surface)).in_language(language)


def build_encoder(arguments: argparse.Namespace, **options: Any) -> Encoder:
    return Encoder.build(**build_options(arguments), **options)


def build_options(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in BUILD_FLAGS if getattr(arguments, name) is not None}
    if arguments.weights is not None:
        options["weights"] = read_weights(arguments.weights)
    if arguments.corpus is not None:
        options["corpus"] = load_dataset(arguments.corpus, arguments, labels="ignore").texts
    if arguments.vectors is not None:
        options["vectors"] = read_vectors(arguments.vectors)
    if arguments.decoder == "none":
        options["decoder"] = None
    elif arguments.decoder not in (None, "ngram"):
        from robustnlp.encoding.decoders._neural import NeuralDecoder

        options["decoder"] = NeuralDecoder(arguments.decoder, device=getattr(arguments, "device", None))
    if given_surface_flags(arguments):
        options["surface"] = surface_from(arguments, choose_reading(None, arguments.preset).surface)
    return options
