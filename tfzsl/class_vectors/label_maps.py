"""Reads classes from JSON or YAML, as the table that says the same."""

import re
from pathlib import Path
from typing import Any

from tfzsl.data.classes import name_key
from tfzsl.errors import InputError
from tfzsl.tables.cells import Row, cell_of, is_code, is_number, is_numeral, is_prose, is_whole
from tfzsl.tables.records import record_rows

# The heading of the first number of a vector, whose numbers have no names.
FIRST_NUMBER = "number 1"
_CLASSES_KEYS = ("classes", "names", "class names", "id2label", "labels", "categories", "label2id", "label map")
_SECTION = re.compile(
    r"((un)?seen|train(ing|val)?|val(id(ation)?)?|test(ing)?|base|novel)( ?(class(es)?|names|labels))?"
)
_FORMS = "Map each class's name to a list of numbers, a text, a list of texts or an object of attributes."


def label_map_rows(path: Path, content: Any, wants_descriptions: bool, is_later: bool) -> list[Row]:
    """Returns a header and a row for each class.

    With `wants_descriptions` a sentence encoder is to embed the texts, so none is a name. Only a file that `is_later`
    than training may be about a single class.
    """
    content = _unwrapped(path, content, wants_descriptions, is_later)
    if not content or not isinstance(content, list | dict):
        raise InputError(f"{path}: names no classes. {_FORMS}")
    entries = list(content.items()) if isinstance(content, dict) else [(None, entry) for entry in content]
    records = [] if wants_descriptions else [_name_with_identifiers(key, value) for key, value in entries]
    is_label_map = bool(records) and all(records) and len({record["id 1"] for record in records}) == len(records)
    if not is_label_map or (isinstance(content, dict) and 2 * sum(is_prose(r["name"]) for r in records) > len(records)):
        _refuse_mixed(path, entries, records)
        records = [_described(path, key, value) for key, value in entries]
    elif isinstance(content, dict) and all(is_whole(record["id 1"]) for record in records):
        # Writers sort keys as text, which puts 10 before 2.
        return record_rows(path, sorted(records, key=lambda record: int(record["id 1"])))
    for record, (_, value) in zip(records, entries, strict=True):
        if any(isinstance(cell, dict) or (isinstance(cell, list) and not _is_texts(cell)) for cell in record.values()):
            raise InputError(f"{path}: has {str(value)[:40]} for a class. {_FORMS}")
        if FIRST_NUMBER in {*record, *records[0]} and record.keys() != records[0].keys():
            names = record.get("name"), records[0].get("name")
            raise InputError(f"{path}: {names[0]!r} is not described by as many numbers as {names[1]!r}. Correct one.")
    return record_rows(path, records)


def _refuse_mixed(path: Path, entries: list[tuple[Any, Any]], records: list[dict[str, Any]]) -> None:
    """One stray entry must not turn a label map's numbers into the names of classes."""
    numbered = {key for (key, _), record in zip(entries, records, strict=False) if record.get("id 1", "") == key}
    others = [key for key, value in entries if key not in numbered and isinstance(value, str) and value]
    if others and 2 * sum(is_whole(key) or is_code(key) for key in numbered) > len(entries):
        raise InputError(f"{path}: maps numbers to class names, but also has {others[0]!r}. Remove it, or number it.")


def _unwrapped(path: Path, content: Any, wants_descriptions: bool, is_later: bool) -> Any:
    """Takes the classes out of a file that has more, such as YOLO's data.yaml or a model's config.json."""
    if not isinstance(content, dict):
        return content
    parts = {name_key(key): part for key, part in content.items() if isinstance(part, list | dict)}
    if key := next((key for key in _CLASSES_KEYS if key in parts and not _is_vector(parts[key])), None):
        return parts[key]
    if len(parts) > 1 and (sections := _sections(parts)):
        if all(isinstance(part, dict) for part in sections):
            entries = [(key, value) for part in sections for key, value in part.items()]
            if len(merged := dict(entries)) == len(entries):
                return merged
            # Each section numbers its own classes.
            return [value if is_whole(key) else key for key, value in entries]
        return [entry for part in sections for entry in part]
    if len(content) != 1 or not parts or wants_descriptions:
        return content
    ((key, part),) = content.items()
    if _is_texts(part) and not any(map(is_prose, part)) and is_later:
        raise InputError(
            f'{path}: could list several classes, or describe the one class {key!r}. Write {{"classes": [...]}}, '
            f'or {{"{key}": {{"description": [...]}}}}.'
        )
    # A label map starts at 0, or has numbers for keys. Other plain values are the attributes of one class.
    has_attributes = isinstance(part, dict) and not any(
        is_whole(key) or value in (0, "0") or isinstance(value, list | dict) for key, value in list(part.items())[:1]
    )
    is_one_class = is_later or has_attributes or _is_vector(part) or (_is_texts(part) and any(map(is_prose, part)))
    return content if is_one_class else part


def _sections(parts: dict[str, Any]) -> list[Any]:
    """Returns the parts that each hold several classes, as those named "seen" and "unseen" do, or label maps."""
    if len(named := [part for key, part in parts.items() if _SECTION.fullmatch(key)]) > 1:
        return named
    entries = [entry for part in parts.values() for entry in (part.items() if isinstance(part, dict) else [("", "")])]
    are_maps = all((is_whole(key) or is_code(key)) and not is_number(str(name)) for key, name in entries)
    return list(parts.values()) if are_maps else []


def _name_with_identifiers(key: str | None, value: Any) -> dict[str, Any]:
    """Reads an entry of a label map, in which numbers and codes are identifiers on either side. Others give {}."""
    items = [item for item in (key, *(value if isinstance(value, list) else [value])) if item is not None]
    if _is_vector(value) or not all(type(item) in (str, int) for item in items):
        return {}
    identifiers = [str(item) for item in items if is_whole(str(item)) or is_code(str(item))]
    if key and is_whole(key) and isinstance(value, str | int) and (is_number(str(value)) or len(identifiers) == 2):
        return {"name": str(value), "id 1": key}  # The classes are numbers too, as in {"0": "7"}.
    words = [str(item) for item in items if str(item) not in identifiers]
    if not identifiers or not words or any(map(is_numeral, words)):
        return {}
    return {"name": ", ".join(words)} | {f"id {count}": text for count, text in enumerate(identifiers, 1)}


def _described(path: Path, key: str | None, value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        if key is None:
            return value
        is_numbered = (is_whole(key) or is_code(key)) and "name" in value
        return {"id": key, **value} if is_numbered else {"name": key, **value} | {"name": key}
    if key is None and not isinstance(value, list):
        return {"name": "n/a" if value is None else value}
    if key is not None and _is_vector(value):
        return {"name": key} | {f"number {count}": number for count, number in enumerate(value, 1)}
    if key is not None and ((isinstance(value, str) and not is_number(value)) or _is_texts(value)):
        return {"name": key, "description": value}
    raise InputError(f"{path}: has {str(value)[:40]} for {'a class' if key is None else repr(key)}. {_FORMS}")


def _is_vector(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(type(n) is float or is_number(cell_of(n)) for n in value)


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
