"""Build an encoder and save it."""

import argparse

from robustnlp.cli._data_options import add_data_arguments
from robustnlp.cli._encoder_options import add_encoder_arguments, build_encoder
from robustnlp.encoding._encoder import stages_of

USAGE = "%(prog)s --output FILE [--corpus FILE] [options]"
EXAMPLE = """\
robustnlp build --corpus train.csv --output reviews.encoder
robustnlp build --language de --output german.encoder"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", "-o", required=True, metavar="FILE", help="where to save the encoder")
    add_encoder_arguments(parser)
    add_data_arguments(parser, labels=False)
    other = parser.add_argument_group("rarely needed")
    other.add_argument("--credit", default="", help="whom the words are owed to, to be stored in the file")
    other.add_argument("--threads", type=int, help="default: every core")


def run(arguments: argparse.Namespace) -> None:
    encoder = build_encoder(arguments, credit=arguments.credit, threads=arguments.threads)
    encoder.save(arguments.output)
    print(f"{arguments.output}: {stages_of(encoder).description}")
