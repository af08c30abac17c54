"""Reads JSON, JSON Lines and YAML, and lays their objects out as rows."""

import json
from pathlib import Path
from typing import Any

from tfzsl.errors import InputError
from tfzsl.formats.reading import reading
from tfzsl.tables.cells import NEXT_TEXT, Row, cell_of, trimmed

RECORD_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml")


def parse_records(path: Path, text: str) -> Any:
    """Returns the content, as lists and dicts. A file that is not named as JSON is read as YAML."""
    import yaml

    def as_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key.strip() in found:
                raise InputError(f"{path}: has the key {key!r} twice in one object. Rename or remove one.")
            found[key.strip()] = value
        return found

    class TextLoader(yaml.BaseLoader):
        """Builds nothing but text, lists and dicts, so no code runs, and a class named "no" keeps its name."""

        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            return as_dict(self.construct_pairs(node, deep))

    with reading(path, "JSON or YAML"):
        try:
            if path.suffix.lower() == ".jsonl":
                lines = (line + "," * bool(line.strip()) for line in text.split("\n"))
                text = "[" + "\n".join(lines).rstrip(", \n") + "]"
            is_json = path.suffix.lower().startswith(".json")
            return json.loads(text, object_pairs_hook=as_dict) if is_json else yaml.load(text, TextLoader)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: is not JSON ({error.msg}). Correct it.") from error
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise InputError(f"{path}, line {line}: is not YAML ({error.problem}). Correct it.") from error


def record_rows(path: Path, records: Any) -> list[Row]:
    """Returns the keys as row 0, and then a row for each object."""
    if not (isinstance(records, list) and all(isinstance(record, dict) for record in records) and any(records)):
        raise InputError(f"{path}: is not a list of objects. Give one object for each entry.")
    keys = list(dict.fromkeys(key for record in records for key in record))
    rows = (trimmed([_cell(record.get(key)) for key in keys]) for record in records)
    return [(0, keys), *enumerate(rows, 1)]


def _cell(value: Any) -> str:
    return NEXT_TEXT.join(filter(None, map(cell_of, value))) if isinstance(value, list) else cell_of(value)
