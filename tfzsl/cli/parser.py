"""The command line's arguments."""

import argparse
from collections.abc import Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, NoReturn

from tfzsl.cli import review_command, search_command, sort_command
from tfzsl.cli.classifier_flags import add_changes, add_int8, add_new_classes, add_ranking, add_unlabelled
from tfzsl.cli.data_flags import add_data_flags
from tfzsl.errors import InputError
from tfzsl.recipes import METHODS
from tfzsl.recipes.overrides import as_model, base_type, method
from tfzsl.recipes.settings import Settings, StepSettings
from tfzsl.version import __version__
from tfzsl.workflows.tuning.plan import SEARCHES

# What `train MODEL --help` and `tune MODEL --help` show. The rest is under --help-all.
_COMMON = {"data", "unseen", "classes", "out", "export", "recipe", "resume", "overwrite", "seed", "backbone", "deep"}
_COMMON |= {
    "image_size",
    "epochs",
    "vary",
    "trials",
    "minutes",
    "unlabelled",
    "transductive",
    "help",
    "help_all",
}


class _Help(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any) -> None:  # type: ignore[override]
        for action in parser._actions:
            if self.dest == "help" and action.dest not in _COMMON | (
                {"prompt"} if parser.prog.endswith(" names") else set()
            ):
                action.help = argparse.SUPPRESS
        parser.epilog = None if self.dest == "help" else parser.epilog
        parser.print_help()
        parser.exit()


class _Parser(argparse.ArgumentParser):
    def __init__(self, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a later release adds a flag.
        super().__init__(allow_abbrev=False, **kwargs)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"tfzsl: error: {message}. See `{self.prog} --help`.\n")


def build_parser(arguments: Sequence[str] = ()) -> argparse.ArgumentParser:
    """If `arguments` name a model as `module:Class`, it is imported, since its settings become flags."""
    words = [word for word in arguments if word != "--quiet"]
    is_own = len(words) > 1 and words[0] in ("train", "tune") and ":" in words[1]
    methods = METHODS | ({words[1]: method(as_model(words[1]))} if is_own else {})
    parser = _Parser(prog="tfzsl", description="Zero-shot recognition: train, evaluate and serve.")
    parser.add_argument("--version", action="version", version=f"tfzsl {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, takes_run: bool = False) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        if takes_run:
            sub.add_argument("run", type=Path, metavar="RUN", help="a run folder, or a saved classifier")
        _add_quiet(sub, False)
        return sub

    for name, summary, add_own in (
        ("train", "Train a model and score it on the test samples.", _add_train),
        ("tune", "Search a model's settings on validation classes, then train the best.", _add_tune),
    ):
        models = command(name, summary).add_subparsers(dest="model", required=True)
        for model, settings in methods.items():
            if name == "tune" and not settings.has_model:
                continue
            sub = models.add_parser(model, description=summary, usage="%(prog)s [options]", add_help=False)
            shown: dict[str, Any] = {"action": _Help, "nargs": 0, "default": argparse.SUPPRESS}
            sub.add_argument("-h", "--help", help="show the common flags", **shown)
            sub.add_argument("--help-all", help="show every flag", **shown)
            add_data_flags(sub)
            add_own(sub)
            _add_run_options(sub, settings)
            _add_quiet(sub, argparse.SUPPRESS)

    _add_compare(command("compare", "Train several models on equal terms, and write tables of the results."))
    add_data_flags(command("inspect", "Print a dataset's counts and problems."))
    _add_extract(command("extract", "Turn a dataset's images into features."))

    evaluate = command("evaluate", "Score a run on test samples again.", takes_run=True)
    add_data_flags(evaluate, "the run's own")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    add_int8(evaluate)

    predict = command("predict", "Classify images or feature rows.", takes_run=True)
    predict.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="an image, a folder, a .npy or a .csv")
    add_ranking(predict)
    predict.add_argument("--explain", action="store_true", help="say what favours the top class over the next")
    predict.add_argument("--out", type=Path, metavar="DIR", help="with --explain: a new folder for heat maps")
    add_int8(predict, "int8_backbone")
    forms = predict.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print one JSON object a line")
    forms.add_argument("--csv", action="store_true", help="print a table with one row an input")

    extend = command("extend", "Save a classifier with other classes, more photos or another penalty.", takes_run=True)
    add_changes(extend)
    add_int8(extend, "int8_backbone")
    extend.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder for it")

    sort_command.add_flags(command("sort", "Copy photos into a folder for each class.", takes_run=True))
    search_command.add_flags(command("search", "Find the photos most like a phrase or a photo.", takes_run=True))
    review_command.add_flags(command("review", "Label the most telling photos on a page, and learn.", takes_run=True))
    _add_export(command("export", "Write a SavedModel for TF Serving, or an ONNX or LiteRT file.", takes_run=True))

    serve = command("serve", "Answer TF Serving's REST routes, and show a page to drop photos on.", takes_run=True)
    serve.add_argument("--port", type=int, default=8501, metavar="N", help="default: 8501; 0 takes a free one")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: this machine alone)")
    add_ranking(serve)

    vectors = command("vectors", "Print class vectors for an export's _with_classes signatures.", takes_run=True)
    add_new_classes(vectors, required=True)
    return parser


def _add_quiet(parser: argparse.ArgumentParser, default: Any) -> None:
    parser.add_argument("--quiet", action="store_true", default=default, help="hide progress")


def _add_train(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="RUN", help="the run folder (default: a new one under runs/)")
    add_unlabelled(parser)
    parser.add_argument("--export", type=Path, metavar="DIR", help="also write a SavedModel at the end")
    parser.add_argument(
        "--strategy", default="single", choices=("single", "mirrored", "multi-worker"), help="the devices"
    )
    parser.add_argument("--checkpoint-seconds", type=float, default=30.0, metavar="S", help="default: 30")


def _add_tune(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the folder of the search and its run")
    parser.add_argument(
        "--vary",
        nargs="+",
        action="append",
        default=[],
        metavar=("SETTING", "VALUE"),
        help="search this setting over the listed values, or over a range such as 0.1..10",
    )
    parser.add_argument("--search", choices=SEARCHES, help="default: grid for listed values, otherwise bayesian")
    parser.add_argument("--trials", type=int, metavar="N", help="the most trials (default: 20, or a whole grid)")
    parser.add_argument("--minutes", type=float, metavar="M", help="start no trial after this long")
    parser.add_argument("--no-refit", dest="refit", action="store_false", help="do not train the best settings")


def _add_compare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models",
        nargs="+",
        metavar="MODEL",
        help=f"{', '.join(METHODS)} or module:Class. MODEL=FILE takes its settings from a config file",
    )
    add_data_flags(parser, "the demo. Give several, or a benchmark's split files", nargs="+", action="extend")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder of the tables and the runs")
    parser.add_argument("--recipe", default="tuned", choices=("tuned", "paper"), help="default: tuned")
    parser.add_argument("--seeds", type=int, default=3, metavar="N", help="run seeds 0 to N - 1 (default: 3)")
    parser.add_argument("--published", type=Path, metavar="FILE", help="figures to quote: a CSV of model, data, t1, h")
    group = parser.add_argument_group("settings", "Each goes to every model that has it.")
    lengths = [each for each in fields(StepSettings) if each.name in ("epochs", "steps_per_epoch")]
    for setting in (*fields(Settings), *lengths):
        if setting.metadata["flag"] and setting.name != "seed":
            _add_setting(group, setting, setting.metadata["help"].replace("%", "%%"))


def _add_run_options(parser: argparse.ArgumentParser, settings: type[Settings]) -> None:
    parser.add_argument("--recipe", choices=settings.recipes, help="default: tuned")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="a TOML or JSON file of settings; flags win over it"
    )
    parser.add_argument("--resume", action="store_true", help="continue after a kill or Ctrl-C")
    parser.add_argument("--overwrite", action="store_true", help="replace the run in --out")
    group = parser.add_argument_group("settings", "Defaults in brackets are those of the shallow tuned recipe.")
    recipe = settings.defaults("tuned", {})
    details: list[str] = []
    for setting in fields(settings):
        default = recipe.get(setting.name, setting.default)
        shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
        description = (setting.metadata["help"] + ("" if shown in (None, "") else f" [{shown}]")).replace("%", "%%")
        if not setting.metadata["flag"]:
            details += [f"{setting.name}: {description}"] * (setting.name != "recipe")
            continue
        _add_setting(group, setting, description)
    parser.epilog = f"Further settings, for a --config file only. {'. '.join(details)}."


def _add_setting(group: Any, setting: Field, description: str) -> None:
    kind: dict[str, Any] = {"metavar": "|".join(setting.metadata["choices"]) or "X"}
    if base_type(setting) is bool:
        kind = {"action": argparse.BooleanOptionalAction}
    try:
        group.add_argument(f"--{setting.name.replace('_', '-')}", default=argparse.SUPPRESS, help=description, **kind)
    except argparse.ArgumentError:
        raise InputError(f"model: its keyword `{setting.name}` is also a flag of the command. Rename it.") from None


def _add_extract(parser: argparse.ArgumentParser) -> None:
    add_data_flags(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="PATH", help="a folder for the feature dataset")
    parser.add_argument("--backbone", metavar="NAME", help="a keras.applications name or KerasHub preset (ResNet101)")
    parser.add_argument("--weights", default="pretrained", metavar="FILE", help="pretrained, none or a file")
    parser.add_argument("--image-size", metavar="N", help="the side that images are resized to (default: 224)")
    parser.add_argument("--skip-bad-images", action="store_true", help="leave out broken and oversized images")
    parser.add_argument("--xlsa17", action="store_true", help="also write features.mat and att_splits.mat")
    parser.add_argument("--overwrite", action="store_true", help="replace the features in --out")
    add_int8(parser)


def _add_export(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("out", type=Path, metavar="DIR", help="a SavedModel is written to DIR/<next integer>")
    parser.add_argument("--format", default="savedmodel", choices=("savedmodel", "onnx", "litert"))
    parser.add_argument("--int8", action="store_true", help="quantise the backbone of an ONNX or LiteRT file")
    parser.add_argument("--photos", type=Path, metavar="DIR", help="count how many of these get another answer from it")
    parser.add_argument("--overwrite", action="store_true", help="replace the ONNX or LiteRT file in DIR")
    add_ranking(parser)
