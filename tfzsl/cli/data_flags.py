"""The flags that say where the data is and how to read it. Each is a keyword of `load_dataset`."""

import argparse

DATA_FLAGS = {
    "features": ("FILE", "a benchmark's feature file (default: res101.mat, or the only one)"),
    "splits": ("FILE", "a benchmark's split file (default: att_splits.mat)"),
    "images": ("DIR", "where a benchmark's images are"),
    "classes": ("FILE", "a class table in CSV, TSV, xlsx or JSON, or a list of names"),
    "word_vectors": ("FILE", "a word2vec or GloVe file to look class names up in"),
    "text_encoder": ("NAME", "the sentence encoder for a description column, by name or folder"),
    "encoding": ("NAME", "the encoding of tables and lists that are not Unicode, such as cp1251 or gbk"),
    "sheet": ("NAME", "the workbook's sheet to read (default: the first that holds a table)"),
}


def add_data_flags(
    parser: argparse.ArgumentParser, default: str = "the built-in demo, which is not a benchmark"
) -> None:
    group = parser.add_argument_group("data")
    group.add_argument("--data", metavar="PATH", help=f"a dataset's folder, or tfds:NAME (default: {default})")
    for name, (metavar, description) in DATA_FLAGS.items():
        group.add_argument(f"--{name.replace('_', '-')}", metavar=metavar, help=description)
    group.add_argument("--unseen", nargs="+", metavar="CLASS", help="classes to hold out, or a text file of them")
