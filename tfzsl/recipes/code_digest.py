"""Digests of code, which tell whether a stored result came from the model as it is now."""

import hashlib
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from tfzsl.data.fingerprint import files_digest

_PACKAGE = Path(__file__).parents[1]
_INSTALLED = (_PACKAGE, *(Path(sysconfig.get_path(kind)) for kind in ("stdlib", "purelib", "platlib")))
_PLAIN = (bool, int, float, complex, str, bytes, type(None))


def package_digest() -> str:
    return files_digest(sorted(_PACKAGE.rglob("*.py")))


def class_digest(model_class: type) -> str:
    """Covers the class, and the user's own classes, functions and constants that it refers to.

    It reads the code in memory, since a notebook's has no file, and a file may have changed since its import.
    """
    walker = _Walker(model_class.__module__.partition(".")[0])
    return hashlib.sha256(repr(list(walker.parts(model_class))).encode()).hexdigest()


class _Walker:
    def __init__(self, home: str) -> None:
        self._home, self._visited = home, dict[int, Any]()

    def parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, _PLAIN):
            yield value
        elif isinstance(value, np.ndarray | np.generic):
            yield hashlib.sha256(value.tobytes()).hexdigest()
        elif isinstance(value, set | frozenset):
            yield sorted(map(repr, value))
        elif id(value) not in self._visited:
            self._visited[id(value)] = value
            for inner in self._inside(value):
                yield from self.parts(inner)

    def _inside(self, value: Any) -> list[Any]:
        if isinstance(value, dict):
            return [*value, *value.values()]
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, CodeType):
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, staticmethod | classmethod | property):
            return [getattr(value, "fget", None) or getattr(value, "__func__", None)]
        if not isinstance(value, type | FunctionType):
            return [type(value), getattr(value, "__dict__", None)] if self._is_own(type(value).__module__) else []
        if not self._is_own(value.__module__):
            return [value.__module__, value.__qualname__]
        if isinstance(value, type):
            members = {name: each for name, each in vars(value).items() if callable(each) or not name.startswith("__")}
            return [members, value.__bases__]
        return self._of_function(inspect.unwrap(value))

    def _of_function(self, function: FunctionType) -> list[Any]:
        names, closure = (
            sorted(_names_in(function.__code__)),
            [cell.cell_contents for cell in function.__closure__ or ()],
        )
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        for each in used:  # The list grows, so that `package.module.function` is followed to its end.
            if isinstance(each, ModuleType) and self._is_own(each.__name__):
                members = (vars(each)[name] for name in names if name in vars(each))
                used += [member for member in members if not any(member is other for other in used)]
        # A module that the function imports itself may not be loaded yet.
        beside = (Path(function.__code__.co_filename).with_name(f"{name}.py") for name in names)
        files = [path.read_bytes() for path in beside if path.stem not in function.__globals__ and path.is_file()]
        return [function.__code__, function.__defaults__, function.__kwdefaults__, closure, used, files]

    def _is_own(self, module: str | None) -> bool:
        if (module or "").partition(".")[0] in (self._home, "__main__"):
            return True
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        return file is not None and not any(Path(file).is_relative_to(place) for place in _INSTALLED)


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(each) for each in code.co_consts if isinstance(each, CodeType)))
