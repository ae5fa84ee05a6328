"""Builds the C extension. Everything else is in pyproject.toml."""

from glob import glob

import numpy
from setuptools import Extension, setup

core = Extension(
    "robustnlp._core",
    sources=sorted(glob("csrc/core/*/*.c") + glob("csrc/python/*.c")),
    depends=sorted(glob("csrc/core/*/*.h") + glob("csrc/python/*.h")),
    include_dirs=["csrc", numpy.get_include()],
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    extra_compile_args=[
        "-std=c11",
        "-O3",
        "-Wall",
        "-Wextra",
        "-Werror=implicit-function-declaration",
        "-fvisibility=hidden",
        # A fused multiply-add rounds differently, which would let clusters depend on the processor.
        "-ffp-contract=off",
        "-pthread",
    ],
    extra_link_args=["-pthread"],
    libraries=["m"],
    py_limited_api=True,
)

setup(ext_modules=[core], options={"bdist_wheel": {"py_limited_api": "cp311"}})
