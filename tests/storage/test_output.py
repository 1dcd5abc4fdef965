import errno
import os

import pytest

from lrcore.storage.output import atomic_folder, atomic_write


def test_a_failed_write_keeps_the_earlier_file_and_names_it(tmp_path):
    path = tmp_path / "out"
    path.write_text("earlier")

    def fill_the_disk():
        with atomic_write(path) as file:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space") as caught:
        fill_the_disk()
    assert caught.value.filename == str(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out", "earlier")]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_links_modes_and_devices_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    for path in (link, os.devnull):
        with atomic_write(path) as file:
            file.write(b"new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o600)
    assert not os.path.isfile(os.devnull)


def test_a_folder_changes_only_when_every_file_is_whole(tmp_path):
    def write(folder, fail):
        with atomic_folder(folder, "cv") as scratch:
            (scratch / "a").write_text(str(fail))
            if fail:
                raise KeyboardInterrupt

    write(tmp_path / "old", fail=False)
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt):
            write(tmp_path / name, fail=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == [".lrcore.json", "a", "old"]
    assert (tmp_path / "old" / "a").read_text() == "False"
