"""One line of ours in place of other libraries' reports and errors."""

import contextlib
import os
import sys
from collections.abc import Iterator

# The extra that brings each package, and the package's name for pip.
_EXTRAS = {
    "onnx": ("onnx", "onnx"),
    "onnxruntime": ("onnx", "onnxruntime"),
    "sklearn": ("scikit-learn", "scikit-learn"),
    "skops": ("scikit-learn", "skops"),
}


@contextlib.contextmanager
def quiet_transformers() -> Iterator[None]:
    """Progress bars and tables of weights would bury a one-line error. Only downloads still show their progress."""
    from huggingface_hub.utils.tqdm import enable_progress_bars
    from transformers import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars:
        logging.disable_progress_bar()
        enable_progress_bars()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


@contextlib.contextmanager
def quiet_output() -> Iterator[None]:
    """Drops what compiled code prints too. That holds for every thread, so it is for commands only."""
    sys.stdout.flush()
    with open(os.dup(1), "wb") as kept, open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            os.dup2(kept.fileno(), 1)


def first_line(error: Exception) -> str:
    """The Hub's and transformers' errors run to many lines, of which the first names the cause."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


@contextlib.contextmanager
def loading(failure: str) -> Iterator[None]:
    """The Hub, safetensors and tokenizers each have errors of their own. Any becomes `failure`, with its cause."""
    try:
        with quiet_transformers():
            yield
    except Exception as error:
        raise ValueError(f"{failure} ({first_line(error):.200})") from error


@contextlib.contextmanager
def needing_packages(feature: str) -> Iterator[None]:
    """A slim install leaves out PyTorch, transformers and others."""
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "robustnlp").partition(".")[0]
        if package == "robustnlp":
            raise
        cure = "run `pip install robustnlp`"
        if package in _EXTRAS:
            cure = 'run `pip install "robustnlp[{}]"`, or in a slim install `pip install {}`'.format(*_EXTRAS[package])
        message = f"{feature} needs the package {package}, which is not installed: {cure}"
        raise ModuleNotFoundError(message, name=error.name) from None
