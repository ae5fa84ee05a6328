"""For Hugging Face's transformers. Importing this lets `AutoTokenizer` and `pipeline` load defended folders."""

from robustnlp.classifier._defended import DefendedTokenizer, defend
from robustnlp.hf._trainer import Trainer

__all__ = ["DefendedTokenizer", "Trainer", "defend"]
