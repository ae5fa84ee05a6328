"""One line of ours in place of other libraries' reports and errors."""

import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def quiet_transformers() -> Iterator[None]:
    """Progress bars and tables of weights would bury a one-line error. Only downloads still show their progress."""
    from huggingface_hub import utils as hub
    from transformers import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if bars:
        logging.disable_progress_bar()
        hub.enable_progress_bars()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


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
        message = f"{feature} needs the package {package}, which is not installed: run `pip install robustnlp`"
        raise ModuleNotFoundError(message, name=error.name) from None
