"""Encoders for obfuscations: a text becomes its skeleton, and the word finder decodes that."""

from robustnlp.encoding.skeletons import _skeleton_inspection  # noqa: F401  It registers itself.
from robustnlp.encoding.skeletons._skeleton_build import build, refuse_options
from robustnlp.encoding.skeletons._skeleton_file import VERSION, from_bytes
from robustnlp.encoding.skeletons._skeleton_stages import SkeletonStages

__all__ = ["VERSION", "SkeletonStages", "build", "from_bytes", "refuse_options"]
