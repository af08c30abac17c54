"""The subcommands that use a trained classifier. Each imports late, as in `commands`."""

import json
from argparse import Namespace
from collections.abc import Iterator
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfzsl import run_layout
from tfzsl.cli import printing
from tfzsl.cli.opening import changed, loaded, note_missing_probabilities, reading
from tfzsl.cli.terminal import show
from tfzsl.errors import InputError, import_extra
from tfzsl.files import atomic
from tfzsl.progress import clear_of_bars
from tfzsl.serving.export.portable_folder import check_available

if TYPE_CHECKING:
    from tfzsl.classifier.classifier import Classifier
    from tfzsl.datasets.own.prediction_inputs import InputGroup

_MAP_SIDE = 1024


def predict(options: Namespace) -> None:
    run_layout.require_classifier(options.run)
    if options.csv and options.explain:
        raise InputError("--csv has no place for --explain. Use --json, or leave one out.")
    if options.out and (not options.explain or options.out.is_file() or any(options.out.glob("*"))):
        raise InputError(
            f"--out {options.out}: takes the heat maps of --explain. Give that, and a new or empty folder."
        )
    from tfzsl.datasets.own.prediction_inputs import find_inputs

    groups = find_inputs(options.inputs)
    if options.out and (tables := [group.paths[0] for group in groups if group.has_rows]):
        raise InputError(f"{tables[0]}: has feature rows, and heat maps need photos. Leave out --out.")
    classifier, ranking = changed(loaded(options), options), _ranking(options)
    from tfzsl.classifier.assessment import Sampled

    classifier.ranker(**ranking)  # Refuses bad flags before any photo is read.
    sampled = Sampled(classifier.feature_width)
    for place, names, rows in _blocks(classifier, groups, options.encoding):
        try:
            prediction = classifier.predict(rows := classifier.features(rows), **ranking)
        except InputError as error:
            raise InputError(str(error).replace("inputs:", f"{place}:", 1)) from error
        explanations = classifier.explain(rows, unseen_only=options.unseen_only) if options.explain else None
        if options.out:
            _draw_maps(classifier, list(map(Path, names)), [top for top, *_ in prediction.classes], options.out)
        with clear_of_bars():
            if options.csv:
                printing.print_table(names, prediction, with_header=not sampled.count)
            else:
                printing.print_predictions(names, prediction, explanations, options.json)
        sampled.add(rows)
    if notice := classifier.strangeness(sampled.rows):
        printing.note(notice)
    if options.out:
        printing.note(f"The heat maps are in {options.out}. Each photo is dimmed, except where its top class was seen.")
    note_missing_probabilities(classifier)


def _draw_maps(classifier: "Classifier", photos: list[Path], classes: list[str], out: Path) -> None:
    from tfzsl.backbones.heat_maps import drawn_over

    for photo, heat_map in zip(photos, classifier.heat_maps(photos, classes), strict=True):
        names = chain([f"{photo.stem}.jpg"], (f"{photo.stem} ({number}).jpg" for number in count(2)))
        with atomic(next(out / name for name in names if not (out / name).exists()), flush=False) as partial:
            drawn_over(photo, heat_map, _MAP_SIDE).save(partial, quality=90)


def _blocks(
    classifier: "Classifier", groups: "list[InputGroup]", encoding: str | None
) -> Iterator[tuple[Path, list[str], Any]]:
    """Yields a file to blame, the inputs' names and their features. All tables are checked before the first."""
    form = classifier.input_format
    for group, (names, inputs) in [(group, form.read_group(group, encoding)) for group in groups]:
        if group.has_rows:
            yield group.paths[0], names, inputs
            continue
        for part in form.readable(inputs):
            yield group.paths[part.places[0]], [names[place] for place in part.places], part.features


def extend(options: Namespace) -> None:
    is_adding = options.classes or options.examples
    if not (is_adding or options.unlabelled or options.only or options.remove) and options.penalty is None:
        raise InputError(
            "extend: nothing to change. Pass --classes, --examples, --unlabelled, --only, --remove or --penalty."
        )
    if (options.out / run_layout.CLASSIFIER).exists() and any((options.out / run_layout.CLASSIFIER).glob("*")):
        raise InputError(f"{options.out}: already holds a classifier. Choose another folder.")
    before = loaded(options)
    after = changed(before, options)
    after.save(options.out)
    show(f"Saved a classifier of {len(after.classes)} classes to {options.out}")
    from tfzsl.classifier.assessment import cross_validated

    if options.examples:
        show(cross_validated(after))
    if before.seen.any() and set(after.classes.names) - set(before.classes.names) or options.classes:
        show(f"New classes can take photos from old ones. To check, run `tfzsl evaluate {options.out} --data PHOTOS`.")


def export(options: Namespace) -> None:
    if options.format != "savedmodel":
        check_available(options.out, options.format, options.overwrite)
    classifier = changed(loaded(options), options)
    chosen = {name: getattr(options, name) for name in ("format", "int8", "photos", "overwrite")}
    written = classifier.export(options.out, **_ranking(options), **chosen)
    note_missing_probabilities(classifier)
    show(f"Exported to {written}")


def vectors(options: Namespace) -> None:
    print(json.dumps(loaded(options).class_vectors(options.classes, **reading(options))))


def serve(options: Namespace) -> None:
    run_layout.require_classifier(options.run)
    for module in ("starlette", "uvicorn"):
        import_extra(module, "serve", "tfzsl serve")
    from tfzsl.serving.server import app, local

    def load() -> "Classifier":
        classifier = changed(loaded(options), options)
        note_missing_probabilities(classifier)
        return classifier

    with local.listen(options.host, options.port) as listener:
        app.serve(load, _ranking(options), listener)


def _ranking(options: Namespace) -> dict[str, Any]:
    return {"top_k": options.top_k, "unseen_only": options.unseen_only, "reject": options.reject}
