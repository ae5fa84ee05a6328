"""For Hugging Face's transformers. Importing this lets `AutoTokenizer` and `pipeline` load defended folders."""

from robustnlp.hf._trainer import Trainer
from robustnlp.models.serving._defended import DefendedTokenizer, defend

__all__ = ["DefendedTokenizer", "Trainer", "defend"]
