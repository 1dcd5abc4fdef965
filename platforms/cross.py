"""Compile and link every module for macOS on arm64 and for Windows on x86-64. Nothing is run.

The compiler is the clang of PyPI's ziglang. Each system's Python comes from conda-forge, through
micromamba, into build/cross.
"""

import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "cross"

# By conda's name: setup.py's name, the flags, and those of the linker. {} is that system's Python.
SYSTEMS = {
    "osx-arm64": (
        "macosx-13.3-arm64",
        "-target aarch64-macos.13.3 -I{}/include/python3.12",
        "-Wl,-undefined,dynamic_lookup",
    ),
    "win-64": (
        "mingw_x86_64",
        "-target x86_64-windows-gnu -I{}/include -DMS_WIN64",
        "-L{}/libs -lpython312",
    ),
}


def compile_for(system):
    platform, flags, link_flags = SYSTEMS[system]
    python, project = FOLDER / system / "python", runpy.run_path("setup.py")
    if not python.exists():
        create = ["micromamba", "create", "--quiet", "--yes", "--no-deps", "--prefix", python]
        choice = ["--platform", system, "--channel", "conda-forge", "python=3.12"]
        subprocess.run([*create, *choice], check=True)

    def compile_module(module):
        compiler = [sys.executable, "-m", "ziglang", "c++" if module.language == "c++" else "cc"]
        own = [flag.format(python) for flag in f"{flags} {link_flags}".split()]
        own += [*module.extra_compile_args, "-shared", "-fwrapv", "-DNDEBUG", "-w", "-Isrc"]
        target = FOLDER / system / f"{module.name}.so"
        subprocess.run([*compiler, *module.sources, *own, "-o", target], check=True)

    modules = project["translate"](project["extensions"](platform))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_module, modules))
    print(f"{system}: {len(modules)} modules compiled and linked")


if __name__ == "__main__":
    if not shutil.which("micromamba"):
        sys.exit("this needs micromamba, to fetch each system's Python")
    os.chdir(ROOT)
    try:
        for name in sys.argv[1:] or SYSTEMS:
            compile_for(name)
    except subprocess.CalledProcessError as error:
        sys.exit(str(error))
