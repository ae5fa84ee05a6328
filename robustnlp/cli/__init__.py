"""The ``robustnlp`` command. Each subcommand is a module with ``add_arguments(parser)`` and ``run(arguments)``."""

import argparse
import importlib
import os
import sys
import textwrap
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from robustnlp import __version__
from robustnlp._platform import print_in_utf8
from robustnlp._quiet import needing_packages

# A module's docstring is its help. They import PyTorch only inside `run`, so that --help is quick.
_COMMANDS: tuple[str, ...] = ("demo", "audit", "guard", "predict", "build", "encode", "certify", "attack", "train")


class _Store(argparse.Action):
    """A flag for a list may be repeated, so that it can hold a value like `-neg`: --classes=-neg --classes=pos."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, option_string: Any = None) -> None:
        if values == [] and option_string:  # argparse drops the value of --flag=--.
            values = ["--"] if self.nargs == "+" else "--"
        if self.nargs == "+" and (earlier := getattr(namespace, self.dest)) is not self.default:
            values = [*earlier, *values]
        setattr(namespace, self.dest, values)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Store)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"robustnlp: {message} (see `{self.prog} --help`)\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="robustnlp", description="Text classifiers that hold up against someone trying to fool them.")
    parser.add_argument("--version", action="version", version=f"robustnlp {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in _COMMANDS:
        module = importlib.import_module(f"robustnlp.cli._{name}_command")
        command = commands.add_parser(
            name,
            help=module.__doc__,
            usage=getattr(module, "USAGE", None),
            description=f"{module.__doc__}\n\nexample:\n{textwrap.indent(getattr(module, 'EXAMPLE', ''), '  ')}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"robustnlp: warning: {message}", file=sys.stderr)


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    return " ".join(str(error).split())


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 2 for a user's mistake, which is reported in one line."""
    print_in_utf8()
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings(), needing_packages("this command"):
            warnings.showwarning = _show_warning
            status: int | None = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ModuleNotFoundError) as error:
        print(f"robustnlp: {_one_line(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("robustnlp: interrupted", file=sys.stderr)
        return 130
    return status or 0
