"""For Hugging Face's transformers. Importing this lets `AutoTokenizer` and `pipeline` load defended folders."""

from robustnlp._quiet import needing_packages as _needing_packages

with _needing_packages("robustnlp.hf"):
    from robustnlp.hf._trainer import Trainer
    from robustnlp.models.serving._defended import DefendedTokenizer, defend

__all__ = ["DefendedTokenizer", "Trainer", "defend"]
