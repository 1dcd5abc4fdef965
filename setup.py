"""Build the Cython extensions. Everything else is declared in pyproject.toml."""

import os
import sysconfig
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

TRANSLATED = "build/cython"
# Cython's own code for memoryviews is compiled once, into this module, and not into every other.
SHARED = "lrcore._shared"

# The two math flags let loops vectorise. Unlike -ffast-math, they change no result.
FLAGS = ["-std=c++17", "-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fvisibility=hidden"]
FLAGS += ["--param=ggc-min-heapsize=400000"]  # GCC collects its own garbage less often
MSVC_FLAGS = ["/std:c++17", "/O2", "/utf-8"]

# A module named for a vector target is imported only on a CPU that has it.
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
X86_FLAGS = {
    "avx512": [*AVX512, "-mprefer-vector-width=512"],
    "avx2": AVX2,
    # Few CPUs lack AVX2. This halves the compiling, and costs their fits a quarter more at most.
    "scalar": ["-O1", "-ftree-vectorize"],
}

# These folders are compiled for several targets, and inline what must be in their headers. Leaving
# Cython's helpers out of line makes them a tenth quicker to compile.
OUT_OF_LINE = dict.fromkeys(
    ("dual", "math", "softmax"), ("-DCYTHON_INLINE=__attribute__((noinline,unused))",)
)

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": "LRCORE_BOUNDSCHECK" in os.environ,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "autotestdict": False,
    "auto_pickle": False,
    "binding": False,
    "embedsignature": True,
    "embedsignature.format": "clinic",
}


def extensions(platform: str = sysconfig.get_platform()) -> list[Extension]:
    """Return one extension for each src/*/*.pyx that suits the platform."""
    is_msvc, is_x86, found = platform.startswith("win"), platform.endswith("x86_64"), []
    for source in sorted(Path("src").glob("*/*.pyx"), key=lambda own: ("_avx" in own.stem, own)):
        if is_x86 or "_avx" not in source.stem:
            of_target = X86_FLAGS.get(source.stem.rpartition("_")[2], []) if is_x86 else []
            flags = [*FLAGS, *of_target, *OUT_OF_LINE.get(source.parent.name, ())]
            found.append(
                Extension(
                    f"lrcore.{source.stem}",
                    [source.as_posix()],
                    include_dirs=["src"],
                    depends=sorted({*glob(f"{source.parent}/*.*"), *glob("src/common/*.*")}),
                    extra_compile_args=[*MSVC_FLAGS] if is_msvc else flags,
                    language="c++",
                )
            )
    flags = [] if is_msvc else ["-O1", "-g0"]
    return [Extension(SHARED, [f"{TRANSLATED}/_shared.c"], extra_compile_args=flags), *found]


def translate(modules: list[Extension]) -> list[Extension]:
    """Turn the Cython sources into C++ under build/."""
    return cythonize(
        modules,
        nthreads=os.cpu_count(),
        include_path=["src"],
        build_dir=TRANSLATED,
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED,
    )


class BuildExt(build_ext):
    """Translate the extensions only when they are built, and compile them side by side."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()

    def build_extensions(self) -> None:
        for own, found in zip(self.extensions, translate(self.extensions), strict=True):
            own.sources, own.include_dirs = found.sources, found.include_dirs
        super().build_extensions()


if __name__ == "__main__":
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildExt})
