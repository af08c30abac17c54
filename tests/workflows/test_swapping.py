"""A swap that stops at any step leaves the old contents or the new ones, whole."""

import errno
import itertools
import os
import shutil

import pytest

from tfzsl.files import OwnedFolder
from tfzsl.workflows import replacing

CONTENTS = OwnedFolder("a run", None, "start", "end", ("parts/*.bin",), ("parts/*.bin",))
OLD = {"start": "old", "parts/a.bin": "old", "parts/gone.bin": "old", "end": "old", "parts/mine.txt": "mine"}
NEW = {"start": "new", "parts/a.bin": "new", "parts/added.bin": "new", "end": "new"}


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def visible(folder):
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in files.items() if not name.startswith(".")}


def overwrite(folder, monkeypatch, before_each_rename):
    def watched(rename):
        return lambda *paths: (before_each_rename(), rename(*paths))

    put(folder, OLD)
    with monkeypatch.context() as patch, replacing.writing(folder, CONTENTS, True, False, lambda *_: None) as work:
        put(work, NEW)
        for name in ("rename", "replace"):
            patch.setattr(os, name, watched(getattr(os, name)))
        patch.delattr(shutil, "copyfile")


def resumed(folder):
    with replacing.writing(folder, CONTENTS, False, True, lambda *_: None):
        pass
    assert {path.name for path in folder.iterdir()} - {".lock"} == {"start", "parts", "end"}
    return visible(folder)


def test_a_kill_at_any_step_is_made_good_by_resuming(tmp_path, monkeypatch):
    moments = []

    def keep_this_moment():
        moments.append({str(p.relative_to(run)): p.read_text() for p in run.rglob("*") if p.is_file()})

    overwrite(run := tmp_path / "run", monkeypatch, keep_this_moment)
    assert len(moments) == 8
    for number, files in enumerate(moments):
        put(killed := tmp_path / str(number), files)
        assert "end" not in files or visible(killed) == OLD
        assert resumed(killed) == visible(run) == NEW | {"parts/mine.txt": "mine"}


@pytest.mark.parametrize("step", range(4))
def test_a_full_disk_puts_the_old_files_back_and_keeps_the_new(tmp_path, monkeypatch, step):
    steps = itertools.count()

    def fail_once():
        if next(steps) == step:
            raise OSError(errno.ENOSPC, "full")

    with pytest.raises(OSError, match="full"):
        overwrite(tmp_path, monkeypatch, fail_once)
    assert (visible(tmp_path), visible(tmp_path / replacing.STAGING)) == (OLD, NEW)
