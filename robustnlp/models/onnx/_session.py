"""An ONNX Runtime session that survives a fork, and can be pickled."""

import ctypes
import os
import weakref
from typing import Any

import onnxruntime  # type: ignore[import-untyped]

from robustnlp._platform import after_fork, processor_count

_ONLY_FATAL_ERRORS = 4  # Any other is raised too.
_sessions: weakref.WeakKeyDictionary["Graph", Any] = weakref.WeakKeyDictionary()


class Graph:
    """The bytes of an ONNX model. Each process opens its own session for them."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @property
    def session(self) -> Any:
        if (session := _sessions.get(self)) is None:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = _thread_count(), _ONLY_FATAL_ERRORS
            opened = onnxruntime.InferenceSession(self.data, options, providers=["CPUExecutionProvider"])
            session = _sessions.setdefault(self, opened)
        return session


def _thread_count() -> int:
    """As PyTorch's. ONNX Runtime would take every core of the machine, even those that the process may not use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else processor_count()


def _abandon_sessions() -> None:
    """A child has none of their threads, and would wait for those for ever if it freed one. So it never does."""
    for session in _sessions.values():
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
    _sessions.clear()


after_fork(_abandon_sessions)
