"""The subcommands that use a trained classifier. Each imports late, as in `commands`."""

import json
import socket
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tfzsl
from tfzsl import run_layout
from tfzsl.cli import printing
from tfzsl.cli.terminal import show
from tfzsl.errors import InputError, import_extra

if TYPE_CHECKING:
    from tfzsl.serving.exportable import ExportableClassifier as Classifier


def predict(options: Namespace) -> None:
    run_layout.require_classifier(options.run)
    if options.csv and options.explain:
        raise InputError("--csv has no place for --explain. Use --json, or leave one out.")
    from tfzsl.formats.prediction_inputs import find_inputs

    groups = find_inputs(options.inputs)
    classifier = _changed(_loaded(options), options)
    # Everything is read and checked before the first line is printed.
    batches = [classifier.input_format.read_group(group, options.encoding) for group in groups]
    for group, (names, inputs) in zip(groups, batches, strict=True):
        try:
            names, inputs, prediction = _answers(classifier, names, inputs, options)
        except InputError as error:
            raise InputError(str(error).replace("inputs:", f"{group.paths[0]}:", 1)) from error
        if options.csv:
            printing.print_table(names, prediction, with_header=group is groups[0])
            continue
        explanations = classifier.explain(inputs, unseen_only=options.unseen_only) if options.explain else None
        printing.print_predictions(names, prediction, explanations, options.json)
    _note_missing_probabilities(classifier)


def _answers(classifier: "Classifier", names: list[str], inputs: Any, options: Namespace) -> tuple[list[str], Any, Any]:
    """A broken photo among good ones is named and passed over."""
    from tfzsl.workflows.image_checks import bad_images

    try:
        return names, inputs, classifier.predict(inputs, **_ranking(options))
    except InputError:
        problems = bad_images(tuple(map(str, inputs))) if classifier.takes_images and isinstance(inputs, list) else {}
        if len(problems) in (0, len(names)):
            raise
    for problem in problems.values():
        printing.note(f"No answer for {problem}")
    names, inputs = ([each for at, each in enumerate(part) if at not in problems] for part in (names, inputs))
    return names, inputs, classifier.predict(inputs, **_ranking(options))


def extend(options: Namespace) -> None:
    is_adding = options.classes or options.examples
    if not (is_adding or options.unlabelled or options.only or options.remove) and options.penalty is None:
        raise InputError(
            "extend: nothing to change. Pass --classes, --examples, --unlabelled, --only, --remove or --penalty."
        )
    if (options.out / run_layout.CLASSIFIER).exists() and any((options.out / run_layout.CLASSIFIER).glob("*")):
        raise InputError(f"{options.out}: already holds a classifier. Choose another folder.")
    before = _loaded(options)
    after = _changed(before, options)
    after.save(options.out)
    show(f"Saved a classifier of {len(after.classes)} classes to {options.out}")
    if set(after.classes.names) - set(before.classes.names):
        show(f"New classes can take photos from old ones. To check, run `tfzsl evaluate {options.out} --data PHOTOS`.")


def export(options: Namespace) -> None:
    show(f"Exported to {_exported(options, options.out)}")


def vectors(options: Namespace) -> None:
    print(json.dumps(_loaded(options).class_vectors(options.classes, **_reading(options))))


def serve(options: Namespace) -> None:
    run_layout.require_classifier(options.run)
    for module in ("starlette", "uvicorn"):
        import_extra(module, "serve", "tfzsl serve")
    try:
        family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
        listener = socket.create_server((options.host, options.port), family=family)
    except (OSError, OverflowError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(
            f"{options.host}:{options.port}: cannot listen there ({cause}). Choose another --port or --host."
        ) from error
    from tfzsl.serving.server.app import server_for
    from tfzsl.serving.server.servable import NAME, Servable

    with listener:
        with tempfile.TemporaryDirectory() as scratch:
            servable = Servable(_exported(options, Path(scratch)))
        host = f"[{options.host}]" if ":" in options.host else options.host
        address = f"http://{host}:{listener.getsockname()[1]}"
        print(f"Serving {address}/ and {address}/v1/models/{NAME}. Ctrl-C stops it.", flush=True)
        server_for(servable, listener).run([listener])


def _exported(options: Namespace, folder: Path) -> Path:
    classifier = _changed(_loaded(options), options)
    version = classifier.export(folder, **_ranking(options))
    _note_missing_probabilities(classifier)
    return version


def _ranking(options: Namespace) -> dict[str, Any]:
    return {"top_k": options.top_k, "unseen_only": options.unseen_only, "reject": options.reject}


def _reading(options: Namespace) -> dict[str, Any]:
    return {name: getattr(options, name) for name in ("word_vectors", "text_encoder", "encoding", "sheet")}


def _loaded(options: Namespace) -> "Classifier":
    run_layout.require_classifier(options.run)
    for path in filter(None, options.classes if isinstance(options.classes, list) else [options.classes]):
        if not path.is_file():
            raise InputError(f"{path}: no such file. Check the path given to --classes.")
    classifier = tfzsl.load(options.run)
    if classifier.is_demo:
        printing.note("This classifier was trained on the built-in demo, which is not a benchmark.")
    return classifier


def _note_missing_probabilities(classifier: "Classifier") -> None:
    from tfzsl.evaluation.calibration import NEEDS_VALIDATION

    if not classifier.has_probabilities:
        printing.note(f"There are no probabilities: {NEEDS_VALIDATION}")


def _changed(classifier: "Classifier", options: Namespace) -> "Classifier":
    for table in options.classes or ():
        classifier = classifier.with_classes(table, **_reading(options))
    for folder in options.examples or ():
        classifier = classifier.with_examples(folder, encoding=options.encoding)
    if options.remove:
        classifier = classifier.without(options.remove)
    if options.only:
        classifier = classifier.only(options.only)
    if options.penalty is not None:
        classifier = classifier.with_penalty(options.penalty)
    if options.unlabelled:
        classifier = classifier.with_unlabelled(options.unlabelled, encoding=options.encoding)
    return classifier
