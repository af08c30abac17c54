"""The subcommands that use a trained classifier. Each imports late, as in `commands`."""

import json
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfzsl import run_layout
from tfzsl.cli import printing
from tfzsl.cli.opening import changed, loaded, note_missing_probabilities, reading
from tfzsl.cli.terminal import show
from tfzsl.errors import InputError, import_extra
from tfzsl.progress import clear_of_bars
from tfzsl.serving.export.portable_folder import check_available

if TYPE_CHECKING:
    from tfzsl.formats.prediction_inputs import InputGroup
    from tfzsl.serving.exportable import ExportableClassifier as Classifier


def predict(options: Namespace) -> None:
    run_layout.require_classifier(options.run)
    if options.csv and options.explain:
        raise InputError("--csv has no place for --explain. Use --json, or leave one out.")
    from tfzsl.formats.prediction_inputs import find_inputs

    groups = find_inputs(options.inputs)
    classifier = loaded(options)
    classifier = changed(replace(classifier, input_format=replace(classifier.input_format, once=True)), options)
    ranking, is_first = _ranking(options), True
    classifier.ranker(options.top_k, options.unseen_only)  # Refuses bad flags before any photo is read.
    for place, names, rows in _blocks(classifier, groups, options.encoding):
        try:
            prediction = classifier.predict(rows, **ranking)
        except InputError as error:
            raise InputError(str(error).replace("inputs:", f"{place}:", 1)) from error
        explanations = classifier.explain(rows, unseen_only=options.unseen_only) if options.explain else None
        with clear_of_bars():
            if options.csv:
                printing.print_table(names, prediction, with_header=is_first)
            else:
                printing.print_predictions(names, prediction, explanations, options.json)
        is_first = False
    note_missing_probabilities(classifier)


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
    if set(after.classes.names) - set(before.classes.names):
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
    from tfzsl.serving.server import local

    with local.listen(options.host, options.port) as listener:
        from tfzsl.serving.server.app import server_for
        from tfzsl.serving.server.servable import NAME, Servable

        classifier, ranking, address = changed(loaded(options), options), _ranking(options), local.address_of(listener)
        with tempfile.TemporaryDirectory() as scratch:
            servable = Servable(classifier.export(scratch, **ranking))
        note_missing_probabilities(classifier)
        greeting = f"Serving {address}/ and {address}/v1/models/{NAME}. Ctrl-C stops it."
        local.run_until_stopped(server_for(servable, classifier, ranking, listener), listener, greeting)


def _ranking(options: Namespace) -> dict[str, Any]:
    return {"top_k": options.top_k, "unseen_only": options.unseen_only, "reject": options.reject}
