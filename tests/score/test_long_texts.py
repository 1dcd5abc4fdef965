"""The scorer's scratch space does not grow with a text, unless the text is one word."""

import subprocess
import sys

import pytest

SCRIPT = """
import re, sys
import lrcore
from lrcore.api.base import state_of
from lrcore.core.spans import Spans

def memory(kind):
    return 1024 * int(re.search(kind + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

unit = sys.argv[1].encode().decode("unicode_escape")
features = lrcore.TextFeatures(stem="turkish")
model = lrcore.LogisticRegression(features=features).fit([unit * 9, "other"] * 3, [1, 0] * 3)
text = Spans.of([unit * (8_000_000 // len(unit.encode()))])
model.hypothesis(unit * 20_000)
open("/proc/self/clear_refs", "w").write("5")
before = memory("VmRSS")
state_of(model).scorer.whole.margins(text, "text")
print((memory("VmHWM") - before) / len(text.data))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize(
    ("unit", "most"),
    [("good,film\t", 0.5), ("映画だ。", 0.5), ("ΟΔΟΣ,cafe\u0301.", 0.5), ("e\u0301", 2), ("af", 2)],
)
def test_a_line_without_spaces_is_not_copied_again_and_again(unit, most):
    command = [sys.executable, "-c", SCRIPT, unit.encode("unicode_escape").decode()]
    assert float(subprocess.run(command, capture_output=True, check=True).stdout) < most
