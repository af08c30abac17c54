"""Reads classes from JSON, as the table that says the same."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfzsl.class_vectors.class_rows import DESCRIPTION_HEADINGS, ClassRows, find_class_rows
from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.formats.cells import is_number, trimmed, typed_cell
from tfzsl.formats.reading import decode, without_fence
from tfzsl.formats.tables import Table

_FORMS = "Map each class's name to a list of numbers, a text, a list of texts or an object of attributes."


class _JsonTable(Table):
    """Messages name an entry and a key, since the file has no rows."""

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, entry {row}, {self.heading(column)}"


def read_class_json(path: Path, encoding: str | None, names_only: bool) -> tuple[ClassRows, bool]:
    """Returns the classes, and whether their attributes have names. With `names_only`, numbers may map to names."""
    text, notes = decode(path, encoding)
    try:
        content = json.loads(without_fence(text), object_pairs_hook=lambda pairs: _without_repeats(pairs, path))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: is not JSON ({error.msg}). Correct it.") from error
    except (RecursionError, ValueError) as error:
        raise error if isinstance(error, InputError) else InputError(f"{path}: is not usable JSON. {_FORMS}") from None
    records = _records(content, path, names_only)
    is_vectors = isinstance(content, dict) and all(map(_is_vector, content.values()))
    keys = list(dict.fromkeys(key for record in records for key in record))
    rows = [
        (number, trimmed([_cell(record.get(key), path, key) for key in keys]))
        for number, record in enumerate(records, 1)
    ]
    if empty := [number for number, cells in rows if not cells]:
        raise InputError(f"{path}, entry {empty[0]}: is empty. Fill it in, or remove it.")
    classes = find_class_rows(_JsonTable(path, [(0, keys), *rows], notes, has_titles=False))
    if classes.description is not None:
        texts = [record.get(keys[classes.description]) for record in records]
        groups = [text if isinstance(text, list) else [] if text is None else [str(text)] for text in texts]
        classes = replace(classes, texts=[[text.strip() for text in group if text.strip()] for group in groups])
    return classes, not is_vectors


def _without_repeats(pairs: list[tuple[str, Any]], path: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"{path}: has the key {key!r} twice in one object. Rename or remove one.")
        found[key.strip()] = value
    return found


def _records(content: Any, path: Path, names_only: bool) -> list[dict[str, Any]]:
    if isinstance(content, dict) and [name_key(key) for key in content] == ["classes"]:
        (content,) = content.values()
    if isinstance(content, list) and content and all(isinstance(entry, str | dict) for entry in content):
        return [entry if isinstance(entry, dict) else {"name": entry} for entry in content]
    if not isinstance(content, dict) or not content:
        raise InputError(f"{path}: names no classes. {_FORMS}")
    if names_only and all(key.isdigit() and isinstance(value, str) for key, value in content.items()):
        return [{"id": key, "name": value} for key, value in content.items()]
    records = [_record(name, value, path) for name, value in content.items()]
    first = next(iter(content))
    for (name, value), record in zip(content.items(), records, strict=True):
        if not (isinstance(value, dict) and isinstance(content[first], dict)) and record.keys() != records[0].keys():
            raise InputError(
                f"{path}: {name!r} has {_kind(value)}, and {first!r} has {_kind(content[first])}. "
                "Describe every class in the same way."
            )
    return records


def _record(name: str, value: Any, path: Path) -> dict[str, Any]:
    if isinstance(value, dict):
        is_numbered = name.isdigit() and "name" in value
        return (
            {"id": name, **value} if is_numbered else {"name": name, **{k: v for k, v in value.items() if k != "name"}}
        )
    if _is_vector(value):
        return {"name": name, **{f"number {index}": number for index, number in enumerate(value, 1)}}
    if isinstance(value, str) or (value and _is_texts(value)):
        return {"name": name, DESCRIPTION_HEADINGS[0]: value}
    raise InputError(f"{path}: {name!r} has {json.dumps(value)[:40]}. {_FORMS}")


def _cell(value: Any, path: Path, key: str) -> str:
    if _is_texts(value):
        return "; ".join(text.strip() for text in value if text.strip())
    if isinstance(value, list | dict):
        raise InputError(f"{path}: {key!r} holds {json.dumps(value)[:40]}. {_FORMS}")
    return typed_cell(value)


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(_is_numeric, value))


def _is_numeric(item: Any) -> bool:
    return isinstance(item, int | float) or (isinstance(item, str) and is_number(item.strip()))


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _kind(value: Any) -> str:
    return f"{len(value)} numbers" if _is_vector(value) else "an object" if isinstance(value, dict) else "text"
