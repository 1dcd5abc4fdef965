"""Fuzz the parsers, the tokeniser and the model loader under AddressSanitizer and UBSan.

The extensions are built in build/fuzz, with Cython's bounds checks on: once as they ship, and once
with the plain versions of the text kernels' bit tricks. It needs Linux and GCC.
"""

import argparse
import itertools
import os
import random
import runpy
import shutil
import subprocess
import sys
import time
from pathlib import Path

SCRIPT = Path(__file__).resolve()
ROOT = SCRIPT.parents[1]
TREE = ROOT / "build" / "fuzz"
CURRENT_CASE = TREE / "current-case"  # a sanitizer ends the process before Python can say

FUZZED = ("lrcore._text", "lrcore._lines", "lrcore._scan_")
NEEDED = (*FUZZED, "lrcore._cpu", "lrcore._shared", "lrcore._matrix", "lrcore._math_scalar")
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
BUILD_ENVIRONMENT = {"LRCORE_BOUNDSCHECK": "1", "CC": "gcc", "CXX": "g++"}
VARIANTS = {"native": [], "portable": ["-DLRCORE_PORTABLE"]}


def build(variant):
    """Build the copy in the current folder, without the solvers."""
    from setuptools import setup

    project = runpy.run_path("setup.py")
    modules = [module for module in project["extensions"]() if module.name.startswith(NEEDED)]
    for module in modules:
        module.extra_compile_args += ["-O1"]
        if module.name.startswith(FUZZED):
            module.extra_compile_args += ["-g1", *SANITIZERS, *VARIANTS[variant]]
            module.extra_link_args += SANITIZERS
            for built in Path("build").glob(f"lib*/{module.name.replace('.', '/')}.*"):
                built.unlink()  # setuptools does not notice a change of flags
    setup(
        ext_modules=modules,
        cmdclass={"build_ext": project["BuildExt"]},
        script_args=["--quiet", "build_ext", "--inplace"],
    )


def fuzz(seconds, first_seed):
    """Give each target an equal share of the time."""
    import targets

    with CURRENT_CASE.open("wb", buffering=0) as note:
        for name in targets.TARGETS:
            deadline = time.monotonic() + seconds / len(targets.TARGETS)
            for count in itertools.count(1):
                os.pwrite(note.fileno(), f"{name} {first_seed + count}".ljust(60).encode(), 0)
                targets.run_case(name, first_seed + count)
                if time.monotonic() > deadline:
                    break
            print(f"  {name}: {count:,} cases", flush=True)


def copy_sources():
    shutil.rmtree(TREE, ignore_errors=True)
    for folder in ("src", "lrcore"):
        shutil.copytree(ROOT / folder, TREE / folder, ignore=shutil.ignore_patterns("*.so"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, TREE)


def sanitized_environment():
    libraries = (
        subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    )
    return {
        "LD_PRELOAD": " ".join(libraries),
        "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": str(TREE),
        "LRCORE_SIMD": "scalar",
    }


def run_step(step, arguments, environment, **options):
    """Run a function of this file in a new process, inside the copy."""
    code = f"import sys; sys.path[0] = {str(SCRIPT.parent)!r}; import run; run.{step}(*{arguments})"
    return subprocess.run(
        [sys.executable, "-c", code], cwd=TREE, env=os.environ | environment, **options
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="for each of the two builds")
    parser.add_argument(
        "--seed", type=int, default=random.getrandbits(32), help="of the first case"
    )
    options = parser.parse_args()
    copy_sources()
    for variant in VARIANTS:
        print(f"{variant} build, --seed {options.seed}", flush=True)
        built = run_step("build", [variant], BUILD_ENVIRONMENT, capture_output=True, text=True)
        if built.returncode:
            sys.exit(f"{built.stdout}{built.stderr}the build failed")
        environment = sanitized_environment()
        if run_step("fuzz", [options.seconds, options.seed - 1], environment).returncode:
            case = CURRENT_CASE.read_text().strip() if CURRENT_CASE.exists() else "text 0"
            settings = " ".join(f"{name}='{value}'" for name, value in environment.items())
            sys.exit(f"failed; to repeat:\n{settings} {sys.executable} fuzz/targets.py {case}")


if __name__ == "__main__":
    main()
