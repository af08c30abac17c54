"""Writes a run's report as one self-contained HTML page."""

import shlex
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure

from tfzsl.errors import InputError, TrainingError
from tfzsl.evaluation.metrics import seen_unseen_curve
from tfzsl.evaluation.mistakes import Confusion
from tfzsl.files import write_text
from tfzsl.formats.images import preview
from tfzsl.progress import log
from tfzsl.reporting import plots
from tfzsl.reporting.diagnosis import as_described, diagnose, largest_differences
from tfzsl.reporting.outcome import Outcome
from tfzsl.serving.server.why import data_uri, why

_FEW, _SHORT_LIST, _LONG_LIST = 3, 10, 1_000
_SUSPECTS = 48
_THUMBNAIL_SIDE = 168


def write_report(outcome: Outcome, path: Path) -> None:
    """Writes a page that needs no network, scripts or other files. Its lists are capped, so it stays small."""
    mistakes, described = outcome.mistakes, as_described(outcome.classes)
    pairs, reliability, kind = mistakes.confusions(), outcome.reliability, outcome.is_mixed and outcome.unseen_name
    # A class that stood in for an unseen one has its samples back in the classifier.
    weakest = [pair for pair in mistakes.weakest() if not outcome.held_out[pair.true]][:_FEW]
    has_many_classes = np.count_nonzero(mistakes.samples) > 2 * _SHORT_LIST
    page = _template().render(
        outcome=outcome,
        metrics=outcome.metrics,
        names=outcome.classes.names,
        is_mixed=outcome.is_mixed,
        unseen_name=outcome.unseen_name,
        mistakes=mistakes,
        weakest=weakest,
        steps=_steps(outcome, bool(pairs), path),
        suspects=[(*_shown(outcome, place, parts=2), *labels) for place, *labels in outcome.suspects[:_SUSPECTS]],
        explained=list(islice(_explained(outcome, pairs[:_SHORT_LIST]), _FEW)),
        diagnosis=None if outcome.seen.all() else diagnose(described, outcome.seen),
        differences=partial(largest_differences, described),
        curve=_curve(outcome),
        reliability_charts=reliability and _charts(plots.plot_reliability(reliability, kind or None)),
        histograms=has_many_classes and _charts(plots.plot_accuracies(mistakes, kind or None)),
        pairs=pairs,
        confusions=[(pair, *_examples(outcome, pair)) for pair in pairs[:_SHORT_LIST]],
        short_list=_SHORT_LIST,
        long_list=_LONG_LIST,
    )
    # A name taken from a folder may hold bytes that are not UTF-8.
    write_text(path, page.encode(errors="replace").decode())


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tfzsl", "reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(commas="{:,}".format, tenths="{:.1f}".format, brief="{:.3g}".format)
    environment.filters["shortened"] = lambda name: name if len(name) <= 100 else f"{name[:99]}…"
    return environment.get_template("report.html")


def _steps(outcome: Outcome, has_mistakes: bool, report: Path) -> list[tuple[str, str]]:
    """Returns the purpose and the command of each next step: one that improves the classifier, and one that uses it."""
    run, better = _folders(report)
    if outcome.images is None:
        use = ("To use it:", f"tfzsl predict {run} ROWS.csv")
        purpose = "To improve it, give it more samples of those classes, in a folder for each:"
        improve = (purpose, f"tfzsl extend {run} --examples SAMPLES --out {better}")
    else:
        use = ("To use it on a folder of photos:", f"tfzsl sort {run} PHOTOS --out sorted")
        purpose = "To improve it, label the most telling of some new photos:"
        improve = (purpose, f"tfzsl review {run} PHOTOS --out {better}")
    if count := len(outcome.suspects):  # Only training again takes a wrong label out of the model.
        doubted = "1 label looks" if count == 1 else f"{count:,} labels look"
        purpose = f"{doubted} wrong: see below. Correct your data, then repeat your command with --overwrite:"
        return [(purpose, f"tfzsl train … --out {run} --overwrite"), use]
    return [improve, use] if has_mistakes else [use]


def _folders(report: Path) -> tuple[str, str]:
    """Returns the run's folder as a shell takes it, and a new one beside it. A report holds no absolute path."""
    run = report.absolute().parent
    run = run.parent if run.name == ".replacement" else run
    if Path.cwd() not in run.parents:
        return "RUN", "RUN-2"
    name = run.relative_to(Path.cwd()).as_posix()
    return shlex.quote(name), shlex.quote(f"{name}-2")


def _curve(outcome: Outcome) -> dict[str, Any] | None:
    if not outcome.has_curve:
        return None
    curve = seen_unseen_curve(outcome.scored)
    best = curve.h.argmax()
    return {
        "charts": _charts(plots.plot_curve(outcome.scored, outcome.metrics["penalty"])),
        "best_h": curve.h[best],
        "best_penalty": curve.penalties[best],
    }


def _explained(outcome: Outcome, pairs: list[Confusion]) -> Iterator[dict[str, Any]]:
    """Yields one mistaken photo of each pair, with its heat map and what it resembles."""
    if outcome.classifier is None or not outcome.classifier.takes_images:
        return
    for pair in pairs:
        for image in _images(outcome, pair.true, pair.predicted):
            if (shown := _shown(outcome, image))[0]:
                answer = outcome.classes.names[pair.predicted]
                try:
                    reasons = why(outcome.classifier, Path(image).read_bytes(), with_similar=True, mapped=answer)
                except (
                    LookupError,
                    TrainingError,
                ) as error:  # No gradient, or no memory for one. The run still stands.
                    log.warning("The report has no heat maps: %s", error)
                    return
                yield {"pair": pair, "photo": shown, **reasons}
                break


def _examples(outcome: Outcome, pair: Confusion) -> tuple[list[tuple[str, str]], ...]:
    """Returns thumbnails of the mistaken samples, and of rightly answered ones of the class they were taken for."""

    def readable(true: int) -> list[tuple[str, str]]:
        shown = (_shown(outcome, image) for image in _images(outcome, true, pair.predicted))
        return list(islice((each for each in shown if each[0]), _FEW))

    return readable(pair.true), readable(pair.predicted)


def _images(outcome: Outcome, true: int, predicted: int) -> Iterable[str]:
    """Returns a few images of one class that got one answer. Those that may be misfiled are examples of nothing."""
    mistakes, doubted = outcome.mistakes, {place for place, *_ in outcome.suspects}
    samples = np.flatnonzero((mistakes.labels == true) & (mistakes.predictions == predicted))
    images = (outcome.images[sample] for sample in samples) if outcome.images else ()
    return islice((image for image in images if image not in doubted), _SHORT_LIST)


def _shown(outcome: Outcome, place: str | None, parts: int = 1) -> tuple[str, str]:
    """Returns a sample's thumbnail, if it has one, and the last `parts` of its path."""
    if place is None or outcome.images is None:
        return "", place or ""
    name = "/".join(Path(place).parts[-parts:])
    try:
        return data_uri("jpeg", preview(Path(place), _THUMBNAIL_SIDE)), name
    except InputError:
        return "", name  # An image that has moved since training is no reason to lose the report.


def _charts(figures: dict[str, Figure]) -> dict[str, str]:
    return {caption: data_uri("svg+xml", plots.render(figure, "svg")) for caption, figure in figures.items()}
