"""Loading a model for a command."""

from typing import Any

from robustnlp._quiet import quiet_transformers
from robustnlp.classifier._classifier import Classifier


def load_quietly(name: str, **options: Any) -> Classifier:
    with quiet_transformers():
        return Classifier.from_pretrained(name, **options)
