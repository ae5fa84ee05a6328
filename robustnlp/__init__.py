"""Text classifiers that hold up against someone trying to fool them.

The names in ``__all__``, and those of ``robustnlp.hf``, are public. Everything else may change.
"""

import lazy_loader as _lazy_loader

from robustnlp import _pickles, _quiet

__version__ = "0.1.0"

# __init__.pyi lists the names. Each loads on first use, so PyTorch and transformers load only where they are needed.
_load, __dir__, _names = _lazy_loader.attach_stub(__name__, __file__)
__all__ = [*(name for name in _names if name != "hf"), "__version__"]

_pickles.find_moved_modules()


def __getattr__(name: str) -> object:
    with _quiet.needing_packages(f"robustnlp.{name}"):
        return _load(name)
