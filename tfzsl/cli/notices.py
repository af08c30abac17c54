"""Hides the notices that TensorFlow's libraries print as they load, before they read `TF_CPP_MIN_LOG_LEVEL`."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_NOTICE = re.compile(rb"I\d{4} |WARNING: All log messages before absl::InitializeLog")
_STDERR = 2


def hide_notices() -> None:
    """Quietens TensorFlow whenever it comes to be imported, unless the user has chosen a log level."""
    if "TF_CPP_MIN_LOG_LEVEL" not in os.environ:
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
        if sys.__stderr__ is not None:
            sys.meta_path.insert(0, _FilteredImport())


class _FilteredImport:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "tensorflow" else None
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = _filtered_stderr()(spec.loader.exec_module)  # type: ignore[method-assign]
        return spec


@contextmanager
def _filtered_stderr() -> Iterator[None]:
    # The filter is a process, so that it still passes on the reason if TensorFlow aborts this one.
    command = [sys.executable, "-I", "-S", __file__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as relay:
        assert relay.stdin is not None
        original = os.dup(_STDERR)
        os.dup2(relay.stdin.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original, _STDERR)
            os.close(original)


if __name__ == "__main__":
    sys.stderr.buffer.writelines(line for line in sys.stdin.buffer if not _NOTICE.match(line))
