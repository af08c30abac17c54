"""The flags that say where the data is and how to read it. Each is a keyword of `load_dataset`."""

import argparse
from typing import Any

DATA_FLAGS = {
    "features": ("FILE", "a benchmark's feature file (default: res101.mat, or the only one)"),
    "splits": ("FILE", "a benchmark's split file (default: att_splits.mat)"),
    "images": ("DIR", "where a benchmark's images are"),
    "classes": ("FILE", "a class table in CSV, TSV, xlsx, JSON or YAML, or a list of names"),
    "word_vectors": ("FILE", "a word2vec or GloVe file to look class names up in"),
    "text_encoder": ("NAME", "the sentence encoder for a description column, by name or folder"),
    "encoding": ("NAME", "the encoding of tables and lists that are not Unicode, such as cp1251 or gbk"),
    "sheet": ("NAME", "the workbook's sheet to read (default: the first that holds a table)"),
    "name_column": ("COLUMN", "the class table's column of names, by heading or by number from 1"),
    "label_column": ("COLUMN", "the sample table's column of classes"),
    "group_column": ("COLUMN", "the column, such as a patient, whose samples stay on one side of every split"),
    "ignore_columns": ("COLUMN", "columns of either table to leave out"),
    "keep_columns": ("COLUMN", "columns that are attributes or features, although they look like something else"),
    "copies": ("near|exact", "which photos stay on one side of every split (default: near)"),
}
_LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}


def add_data_flags(
    parser: argparse.ArgumentParser, default: str = "the built-in demo, which is not a benchmark", **several: Any
) -> None:
    group = parser.add_argument_group("data")
    group.add_argument(
        "--data", metavar="PATH", help=f"a dataset's folder, or tfds:NAME (default: {default})", **several
    )
    for name, (metavar, description) in DATA_FLAGS.items():
        kind = _LIST if name.endswith("_columns") else {}
        group.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=description, **kind)
    group.add_argument("--unseen", metavar="CLASS", help="classes to hold out, or a text file of them", **_LIST)
