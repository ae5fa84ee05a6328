"""Builds the C extension. Everything else is in pyproject.toml."""

from glob import glob

import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# A fused multiply-add rounds differently, which would let clusters depend on the processor. So both lists forbid it.
GNU_FLAGS = [
    "-std=c11",
    "-O3",
    "-Wall",
    "-Wextra",
    "-Werror=implicit-function-declaration",
    "-fvisibility=hidden",
    "-ffp-contract=off",
]
# <stdatomic.h> needs Visual Studio 2022 17.5. From the 2022 release on, /fp:precise fuses nothing.
MSVC_FLAGS = ["/std:c11", "/experimental:c11atomics", "/utf-8", "/we4013", "/fp:precise"]


class BuildWithFlags(build_ext):
    def build_extension(self, extension):
        if self.compiler.compiler_type == "msvc":
            extension.extra_compile_args = MSVC_FLAGS
        else:
            threads = ["-pthread"] if self.compiler.compiler_type == "unix" else []
            extension.extra_compile_args = GNU_FLAGS + threads
            extension.extra_link_args = [*threads, "-lm"]
        super().build_extension(extension)


core = Extension(
    "robustnlp._core",
    sources=sorted(glob("csrc/core/*/*.c") + glob("csrc/python/*.c")),
    depends=sorted(glob("csrc/core/*/*.h") + glob("csrc/python/*.h")),
    include_dirs=["csrc", numpy.get_include()],
    define_macros=[("Py_LIMITED_API", "0x030B0000")],
    py_limited_api=True,
)

setup(ext_modules=[core], cmdclass={"build_ext": BuildWithFlags}, options={"bdist_wheel": {"py_limited_api": "cp311"}})
