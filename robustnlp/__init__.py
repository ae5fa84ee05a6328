"""Text classifiers that hold up against someone trying to fool them.

The names in ``__all__``, and those of ``robustnlp.hf``, are public. Everything else may change.
"""

import importlib
from typing import TYPE_CHECKING, Any

from robustnlp import decoders  # noqa: F401  (Encoder.load needs what it registers.)
from robustnlp._pickles import find_moved_modules
from robustnlp._version import VERSION as __version__
from robustnlp.attacks._attack import attack
from robustnlp.attacks._beam import BeamSearch
from robustnlp.attacks._charmer import Charmer
from robustnlp.attacks._deepwordbug import DeepWordBug
from robustnlp.attacks._interface import Attack
from robustnlp.attacks._textattack import for_textattack
from robustnlp.attacks._textfooler import TextFooler
from robustnlp.baselines._augmentation import augment
from robustnlp.certification._certify import certify
from robustnlp.classifier._classifier import Classifier
from robustnlp.data._read import demo_reviews, read_data
from robustnlp.encoding._decoder import Decoder
from robustnlp.encoding._encoder import Encoder
from robustnlp.results._attack import AttackResult
from robustnlp.results._certification import CertificationResult
from robustnlp.results._comparison import compare
from robustnlp.surfaces._disguises import Disguises
from robustnlp.surfaces._edits import Edits
from robustnlp.surfaces._substitutions import Substitutions
from robustnlp.surfaces._surface import Surface
from robustnlp.surfaces._typos import ED1, Permutation

if TYPE_CHECKING:
    from robustnlp.baselines._scrnn import ScRNN
    from robustnlp.decoders._neural import NeuralDecoder
    from robustnlp.training._adversary import Adversary
    from robustnlp.training._evaluation import robust_loss
    from robustnlp.training._flood import flood
    from robustnlp.training._infobert import InfoBERT
    from robustnlp.training._methods import FGM, PGD, FreeLB
    from robustnlp.training._smart import SMART
    from robustnlp.training._tavat import TAVAT
    from robustnlp.training._worst_case import WorstCase
    from robustnlp.workflows._harden import harden
    from robustnlp.workflows._monitor import Monitor

# Names that need PyTorch or transformers load on first use, from these modules.
_LAZY: dict[str, str] = {
    "Adversary": "robustnlp.training._adversary",
    "FGM": "robustnlp.training._methods",
    "FreeLB": "robustnlp.training._methods",
    "InfoBERT": "robustnlp.training._infobert",
    "Monitor": "robustnlp.workflows._monitor",
    "NeuralDecoder": "robustnlp.decoders._neural",
    "PGD": "robustnlp.training._methods",
    "SMART": "robustnlp.training._smart",
    "ScRNN": "robustnlp.baselines._scrnn",
    "TAVAT": "robustnlp.training._tavat",
    "WorstCase": "robustnlp.training._worst_case",
    "flood": "robustnlp.training._flood",
    "harden": "robustnlp.workflows._harden",
    "robust_loss": "robustnlp.training._evaluation",
}

__all__ = [
    "ED1",
    "FGM",
    "PGD",
    "SMART",
    "TAVAT",
    "Adversary",
    "Attack",
    "AttackResult",
    "BeamSearch",
    "CertificationResult",
    "Charmer",
    "Classifier",
    "Decoder",
    "DeepWordBug",
    "Disguises",
    "Edits",
    "Encoder",
    "FreeLB",
    "InfoBERT",
    "Monitor",
    "NeuralDecoder",
    "Permutation",
    "ScRNN",
    "Substitutions",
    "Surface",
    "TextFooler",
    "WorstCase",
    "__version__",
    "attack",
    "augment",
    "certify",
    "compare",
    "demo_reviews",
    "flood",
    "for_textattack",
    "harden",
    "read_data",
    "robust_loss",
]


find_moved_modules()
del find_moved_modules


def __getattr__(name: str) -> Any:
    if name == "hf":
        return importlib.import_module("robustnlp.hf")
    if name in _LAZY:
        return getattr(importlib.import_module(_LAZY[name]), name)
    raise AttributeError(f"module 'robustnlp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, "hf"})
