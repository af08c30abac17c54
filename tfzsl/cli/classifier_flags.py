"""The flags that several commands share to change a classifier or ask it."""

import argparse
from pathlib import Path

from tfzsl.cli.data_flags import DATA_FLAGS


def add_int8(parser: argparse.ArgumentParser, name: str = "int8") -> None:
    parser.add_argument("--int8", dest=name, action="store_true", help="run the backbone in 8 bits: faster on a CPU")


def add_new_classes(parser: argparse.ArgumentParser, required: bool = False) -> None:
    parser.add_argument(
        "--classes",
        type=Path,
        required=required,
        metavar="FILE",
        action="store" if required else "append",
        help="a table of classes to add, or a list of names",
    )
    parser.add_argument("--word-vectors", metavar="FILE", help="the word vectors used in training, if they moved")
    parser.add_argument("--text-encoder", metavar="NAME", help="the sentence encoder or text tower, if it moved")
    for name in ("encoding", "sheet"):
        parser.add_argument(f"--{name}", metavar=DATA_FLAGS[name][0], help=DATA_FLAGS[name][1])


def add_unlabelled(parser: argparse.ArgumentParser) -> None:
    description = "photos or feature rows without labels, to learn from"
    parser.add_argument("--unlabelled", type=Path, action="append", metavar="DIR", help=description)


def add_changes(parser: argparse.ArgumentParser, takes_pool: bool = True) -> None:
    add_new_classes(parser)
    parser.add_argument(
        "--examples",
        type=Path,
        action="append",
        metavar="DIR",
        help="class folders of photos, or a review's labels.csv",
    )
    if takes_pool:
        add_unlabelled(parser)
    parser.add_argument("--only", nargs="+", action="extend", metavar="CLASS", help="keep only these classes")
    parser.add_argument("--remove", nargs="+", action="extend", metavar="CLASS", help="leave these classes out")
    parser.add_argument("--penalty", type=float, metavar="X", help="on the seen classes' scores; lower favours them")


def add_ranking(parser: argparse.ArgumentParser) -> None:
    add_changes(parser)
    parser.add_argument(
        "--reject", type=float, metavar="RATE", help="mark unknowns, and lose about this share of known inputs"
    )
    parser.add_argument("--top-k", type=int, default=5, metavar="K", help="classes for each input (default: 5)")
    parser.add_argument("--unseen-only", action="store_true", help="leave out the seen classes")
