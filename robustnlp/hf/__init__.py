"""For Hugging Face's transformers."""

from robustnlp.hf._trainer import Trainer

__all__ = ["Trainer"]
