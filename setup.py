"""Build the Cython extensions. Everything else is declared in pyproject.toml."""

import os
import sys
import sysconfig
from glob import glob
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

WINDOWS = sys.platform == "win32"

# The two math flags let loops vectorise. Unlike -ffast-math, they change no result.
FLAGS = (
    ["/std:c++17", "/O2"]
    if WINDOWS
    else ["-std=c++17", "-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"]
)

# A module named for a vector target is imported only on a CPU that has it.
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"]
VECTOR_FLAGS = {"avx2": AVX2, "avx512": [*AVX512, "-mprefer-vector-width=512"]}

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": "LRCORE_BOUNDSCHECK" in os.environ,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "autotestdict": False,
}


def extensions() -> list[Extension]:
    """Return one extension for each src/*/*.pyx that suits the target platform."""
    x86 = sysconfig.get_platform().endswith("x86_64")
    found = []
    for source in sorted(Path("src").glob("*/*.pyx")):
        vector_flags = VECTOR_FLAGS.get(source.stem.rpartition("_")[2], [])
        if x86 or not vector_flags:
            found.append(
                Extension(
                    f"lrcore.{source.stem}",
                    [source.as_posix()],
                    include_dirs=["src"],
                    depends=sorted({*glob(f"{source.parent}/*.*"), *glob("src/common/*.*")}),
                    extra_compile_args=FLAGS + vector_flags,
                    language="c++",
                )
            )
    return found


def translate(modules: list[Extension]) -> list[Extension]:
    """Turn the Cython sources into C++ under build/."""
    return cythonize(
        modules, include_path=["src"], build_dir="build/cython", compiler_directives=DIRECTIVES
    )


class BuildExt(build_ext):
    """Compile the extensions side by side."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or os.cpu_count()


if __name__ == "__main__":
    setup(ext_modules=translate(extensions()), cmdclass={"build_ext": BuildExt})
