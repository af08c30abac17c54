"""Hides the notices that TensorFlow's libraries print as they load, before they read `TF_CPP_MIN_LOG_LEVEL`."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

# Without an NVIDIA driver, the search for a GPU logs an error of four lines.
_NOTICE = re.compile(
    rb"I\d{4} |WARNING: All log messages before absl::InitializeLog"
    rb"|E\d{4} .*failed call to cuInit|=== Source Location Trace|\S*/cuda_status\.cc:\d+$|$"
)
_STDERR = 2


def hide_notices() -> None:
    """Quietens TensorFlow whenever it comes to be imported, unless the user's log level asks for notices."""
    is_quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") in ("1", "2", "3")
    if is_quiet and sys.__stderr__ is not None and "tensorflow" not in sys.modules:
        sys.meta_path.insert(0, _FilteredImport())


class _FilteredImport:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name == "tensorflow" else None
        if spec is not None and spec.loader is not None:
            spec.loader.exec_module = partial(_load, spec.loader.exec_module)  # type: ignore[method-assign]
        return spec


def _load(execute: Callable[[Any], None], module: Any) -> None:
    with _filtered_stderr():
        execute(module)
        sys.modules["tensorflow"].config.list_physical_devices()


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
