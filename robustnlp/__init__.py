"""Text classifiers that hold up against someone trying to fool them.

The names in ``__all__``, and those of ``robustnlp.hf``, are public. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from robustnlp._version import VERSION as __version__
from robustnlp.certification._certify import certify
from robustnlp.classifier._classifier import Classifier
from robustnlp.encoding._encoder import Encoder
from robustnlp.results._certification import CertificationResult
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import ED1, Permutation

if TYPE_CHECKING:
    pass

# Names that need PyTorch or transformers load on first use, from these modules.
_LAZY: dict[str, str] = {}

__all__ = ["ED1", "CertificationResult", "Classifier", "Encoder", "Permutation", "Surface", "__version__", "certify"]


def __getattr__(name: str) -> Any:
    if name == "hf":
        return importlib.import_module("robustnlp.hf")
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'robustnlp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, "hf"})
