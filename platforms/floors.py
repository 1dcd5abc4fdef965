"""Print the oldest version that lrcore allows of each dependency, as constraints for pip."""

import re
from pathlib import Path

settings = (Path(__file__).resolve().parents[1] / "pyproject.toml").read_text(encoding="utf-8")
for_users = settings[settings.index("\ndependencies") : settings.index("[dependency-groups]")]
for name, version in re.findall(r'"([\w.-]+)(?:\[.*?\])?>=([\d.]+)', for_users):
    print(f"{name}=={version}")
