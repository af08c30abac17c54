"""The flags that say where the data is and how to read it. Each is a keyword of `load_dataset`."""

import argparse
from typing import Any

DATA_FLAGS = {
    "features": ("FILE", "a benchmark's feature file (default: res101.mat, or the only one)"),
    "splits": ("FILE", "a benchmark's split file (default: att_splits.mat)"),
    "images": ("DIR", "where the images of a benchmark or a table are"),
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
    "labels_in_names": ("", "take each photo's class from the start of its file name, as in cat.12.jpg"),
}
_LIST: dict[str, Any] = {"nargs": "+", "action": "extend"}
_SWITCH: dict[str, Any] = {"action": "store_true", "default": None}


def add_data_flags(
    parser: argparse.ArgumentParser, default: str = "the built-in demo, which is not a benchmark", **several: Any
) -> None:
    group = parser.add_argument_group("data")
    group.add_argument(
        "--data",
        metavar="PATH",
        help=f"a dataset's folder, a table of samples, or tfds:NAME (default: {default})",
        **several,
    )
    for name, (metavar, description) in DATA_FLAGS.items():
        kind = {"metavar": metavar, **(_LIST if name.endswith("_columns") else {})} if metavar else _SWITCH
        group.add_argument(f"--{name.replace('_', '-')}", help=description, **kind)
    group.add_argument("--unseen", metavar="CLASS", help="classes to hold out, or a text file of them", **_LIST)
