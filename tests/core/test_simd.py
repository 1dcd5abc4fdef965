import os
import subprocess
import sys

import pytest

from lrcore.core import simd as _simd


def chosen_under(target, folder):
    code = "from lrcore.core.simd import kernels; print(kernels.__name__)"
    environment = {**os.environ, "LRCORE_SIMD": target}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, cwd=folder, capture_output=True, text=True
    )


def test_the_widest_target_is_the_default(tmp_path):
    assert chosen_under("", tmp_path).stdout.strip() == f"lrcore._math_{_simd.available()[-1]}"


@pytest.mark.parametrize("target", _simd.available())
def test_the_environment_forces_a_target(target, tmp_path):
    assert chosen_under(target, tmp_path).stdout.strip() == f"lrcore._math_{target}"


def test_an_unknown_target_is_refused_with_the_choices(tmp_path):
    assert "'neon', but this machine runs scalar" in chosen_under("neon", tmp_path).stderr


def test_a_target_that_the_cpu_lacks_is_not_offered(monkeypatch):
    monkeypatch.setattr(_simd, "runs", lambda: {"scalar": True, "avx2": False, "avx512": False})
    assert _simd.available() == ["scalar"]
