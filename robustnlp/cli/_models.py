"""Loading a model for a command."""

from typing import Any

from robustnlp.classifier._classifier import Classifier


def load_quietly(name: str, **options: Any) -> Classifier:
    """Without transformers' own reports, which would bury a one-line error. Ours name what matters in them."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return Classifier.from_pretrained(name, **options)
