"""Writes a run's report as one self-contained HTML page."""

import base64
import io
from functools import partial
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from tfzsl.errors import InputError
from tfzsl.evaluation.metrics import seen_unseen_curve
from tfzsl.evaluation.mistakes import Confusion, Mistakes
from tfzsl.files import write_text
from tfzsl.formats.images import read_image
from tfzsl.reporting import plots
from tfzsl.reporting.diagnosis import as_described, diagnose, largest_differences
from tfzsl.reporting.outcome import Outcome

_SHORT_LIST = 10
_LONG_LIST = 1_000
_IMAGES = 3
_THUMBNAIL_SIZE = (128, 128)


def write_report(outcome: Outcome, path: Path) -> None:
    """Writes a page that needs no network, scripts or other files. Its lists are capped, so it stays small."""
    mistakes, unseen_name, described = outcome.mistakes, outcome.unseen_name, as_described(outcome.classes)
    pairs, reliability = mistakes.confusions(), outcome.reliability
    page = _template().render(
        outcome=outcome,
        names=outcome.classes.names,
        unseen_name=unseen_name,
        mistakes=mistakes,
        diagnosis=diagnose(described, outcome.seen),
        differences=partial(largest_differences, described),
        curve=_curve(outcome),
        metrics=outcome.metrics,
        reliability_charts=reliability and _charts(plots.plot_reliability(reliability, unseen_name)),
        histograms=_charts(plots.plot_accuracies(mistakes, unseen_name)),
        pairs=pairs,
        confusions=[(pair, *_examples(outcome, mistakes, pair)) for pair in pairs[:_SHORT_LIST]],
        short_list=_SHORT_LIST,
        long_list=_LONG_LIST,
    )
    # A name taken from a folder may hold bytes that are not UTF-8.
    write_text(path, page.encode(errors="replace").decode())


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(commas="{:,}".format, tenths="{:.1f}".format, brief="{:.3g}".format)
    return environment.from_string(resources.files("tfzsl.reporting").joinpath("report.html").read_text("utf-8"))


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


def _examples(outcome: Outcome, mistakes: Mistakes, pair: Confusion) -> tuple[list[dict], list[dict]]:
    """Returns thumbnails of the mistaken samples, and of the class that they were taken for."""
    if outcome.images is None:
        return [], []
    mistaken = np.flatnonzero((mistakes.labels == pair.true) & (mistakes.predictions == pair.predicted))
    genuine = np.flatnonzero(mistakes.labels == pair.predicted)
    return _thumbnails(outcome.images, mistaken), _thumbnails(outcome.images, genuine)


def _thumbnails(images: tuple[str, ...], samples: np.ndarray) -> list[dict]:
    thumbnails: list[dict] = []
    for sample in samples[: 3 * _IMAGES]:
        try:
            image = Image.fromarray(read_image(images[sample]))
        except InputError:
            continue  # An image that has moved since training is no reason to lose the report.
        buffer = io.BytesIO()
        image.thumbnail(_THUMBNAIL_SIZE)
        image.save(buffer, "JPEG", quality=80)
        thumbnails.append({"file": Path(images[sample]).name, "uri": _data_uri("jpeg", buffer.getvalue())})
        if len(thumbnails) == _IMAGES:
            break
    return thumbnails


def _charts(figures: dict[str, Figure]) -> dict[str, str]:
    return {caption: _data_uri("svg+xml", plots.render(figure, "svg")) for caption, figure in figures.items()}


def _data_uri(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
