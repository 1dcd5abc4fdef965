"""Cross-compile for arm64, run the kernel and tokeniser tests under QEMU, and compare with x86.

It needs Debian, with qemu-user and g++-aarch64-linux-gnu. An arm64 Python is unpacked
from the system's package archive into build/arm, and nothing outside that folder is changed.
Arguments go to pytest, in place of the usual list of tests.
"""

import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "arm"
SYSTEM, LIBRARIES, TREE = FOLDER / "system", FOLDER / "libraries", FOLDER / "tree"
PYTHON = SYSTEM / "usr" / "bin" / "emulated-python"

COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64"
PACKAGES = ["python3", "libpython3-dev", "libstdc++6"]
WHEELS = "numpy scipy scikit-learn PyStemmer isal click tqdm python-dateutil pytest hypothesis"
TESTS = [
    "tests/core/test_matrix.py",
    "tests/test_fuzz.py",
    "tests/schema/test_tokens.py",
    "tests/schema/test_tokenizer.py",
    "tests/score/test_fused.py",
    "tests/solvers/test_dual.py",
    "tests/solvers/test_objective.py",
    "tests/solvers/test_softmax.py",
]


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def unpack_python():
    """Have apt fetch the packages as if for an empty arm64 system."""
    state = FOLDER / "apt"
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Dir::State": state,
        "Dir::State::status": state / "status",
        "Dir::Cache": state,
    }
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in settings.items())]
    run(*apt, "update")
    run(*apt, "install", "--download-only", "--no-install-recommends", *PACKAGES)
    for package in state.glob("archives/*.deb"):
        run("dpkg", "--extract", package, SYSTEM)
    # With this as its own name, the emulated Python can start another.
    PYTHON.write_text(
        f'#!/bin/sh\nexec {EMULATOR} -L "{SYSTEM}" -0 "$0" "{SYSTEM}/usr/bin/python3" "$@"\n'
    )
    PYTHON.chmod(0o755)


def python_version():
    return (SYSTEM / "usr/bin/python3").readlink().name.removeprefix("python")


def install_wheels():
    platforms = (f"--platform=manylinux{name}_aarch64" for name in ("2014", "_2_27", "_2_28"))
    choice = [*platforms, f"--python-version={python_version()}", "--only-binary=:all:"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
    run(*pip, *choice, "--target", LIBRARIES, *WHEELS.split())


def build():
    """Copy the package, and compile those of its extensions that have changed."""
    shutil.copytree(
        "lrcore", TREE / "lrcore", ignore=shutil.ignore_patterns("*.so"), dirs_exist_ok=True
    )
    shutil.copytree("tests", TREE / "tests", dirs_exist_ok=True)
    shutil.copytree("fuzz", TREE / "fuzz", dirs_exist_ok=True)
    shutil.copy("pyproject.toml", TREE)
    project = runpy.run_path("setup.py")
    headers = SYSTEM / "usr" / "include"

    def compile_module(module):
        target = TREE / f"{module.name.replace('.', '/')}.so"
        newest = max(map(os.path.getmtime, module.sources + module.depends))
        if not target.exists() or target.stat().st_mtime < newest:
            folders = ["-Isrc", f"-I{headers}/python{python_version()}", f"-idirafter{headers}"]
            flags = [*module.extra_compile_args, "-shared", "-fPIC", "-fwrapv", "-DNDEBUG"]
            language = "-xc++" if module.language else "-xc"
            run(COMPILER, language, *flags, *folders, *module.sources, "-o", target)

    modules = project["extensions"]("linux-aarch64")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_module, project["translate"](modules)))


def main():
    if not (shutil.which(COMPILER) and shutil.which(EMULATOR)):
        sys.exit("this needs: apt-get install qemu-user g++-aarch64-linux-gnu")
    os.chdir(ROOT)
    if not PYTHON.exists():
        unpack_python()
    if not LIBRARIES.exists():
        install_wheels()
    build()
    # The corpora would take too long under emulation.
    environment = {**os.environ, "PYTHONPATH": f"{TREE}:{LIBRARIES}", "LRCORE_DATA": ""}
    comparison, answers = ROOT / "platforms" / "compare.py", FOLDER / "answers"
    run(sys.executable, comparison, "write", answers)
    run(PYTHON, comparison, "check", answers, env=environment)
    run(PYTHON, "-m", "pytest", "-q", *(sys.argv[1:] or TESTS), cwd=TREE, env=environment)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
