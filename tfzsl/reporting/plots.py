"""The charts that the report and TensorBoard share. None touches pyplot's global state."""

import io
import unicodedata
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, font_manager
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tfzsl.evaluation.metrics import ScoredSamples, seen_unseen_curve
from tfzsl.evaluation.mistakes import Mistakes
from tfzsl.evaluation.reliability import RATES, Reliability, binned

MAX_NAMED_CLASSES = 20
# A phone and TensorBoard both show a chart about 350 pixels wide, so each is a small figure of its own.
_CARD_INCHES = 4.2
_MAX_CELLS = 200
_CURVE_POINTS = 400
_LABEL_LENGTH = 22
_SEEN, _UNSEEN, _INK, _GREY = "#2166ac", "#d95f02", "#1c2430", "#77808c"


def render(figure: Figure, kind: str) -> bytes:
    """Returns a figure as the bytes of a "png" or "svg" file."""
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=152)
    return buffer.getvalue()


def plot_curve(scored: ScoredSamples, penalty: float) -> dict[str, Figure]:
    """Draws seen against unseen accuracy, and both against the penalty. The scored has samples of each."""
    trade, sweep = _card(), _card()
    curve, margins = seen_unseen_curve(scored), np.unique(scored.margin).astype(np.float64)
    h = curve.h
    best, chosen = h.argmax(), np.searchsorted(margins, penalty)
    # Even steps along the curve's length keep its shape with few points.
    length = curve.u - curve.s
    steps = np.searchsorted(length, np.linspace(length[0], length[-1], _CURVE_POINTS))
    kept = np.union1d(steps.clip(max=len(h) - 1), [best, chosen])
    trade.fill_between(curve.u[kept], curve.s[kept], color=_GREY, alpha=0.12, linewidth=0)
    trade.plot(curve.u[kept], curve.s[kept], color=_INK)
    trade.plot(
        curve.u[chosen], curve.s[chosen], "o", color="#c2185b", markersize=9, clip_on=False, label="chosen penalty"
    )
    label = f"best H, {h[best]:.1f} (diagnostic)"
    trade.plot(curve.u[best], curve.s[best], "D", color=_GREY, fillstyle="none", clip_on=False, label=label)
    trade.set(xlabel="unseen accuracy u (%)", ylabel="seen accuracy s (%)", xlim=(0, 102), ylim=(0, 102))
    # Accuracy is flat between margins, and joining only the curve's points would draw a wide gap as a slope.
    penalties = np.union1d(curve.penalties[kept], np.linspace(curve.penalties[0], curve.penalties[-1], _CURVE_POINTS))
    for values, colour, name in ((curve.s, _SEEN, "s"), (curve.u, _UNSEEN, "u"), (h, _INK, "H")):
        sweep.plot(penalties, values[np.searchsorted(margins, penalties)], color=colour, label=name)
    sweep.axvline(penalty, color="#c2185b", linestyle="--", label=f"chosen, {penalty:.3g}")
    sweep.set(xlabel="penalty on seen classes' scores", ylabel="accuracy (%)", ylim=(0, 102))
    return {"seen against unseen accuracy": _finished(trade), "accuracy against the penalty": _finished(sweep)}


def plot_reliability(measured: Reliability, unseen_name: str | None) -> dict[str, Figure]:
    """Draws accuracy against stated probability, and what each rate of rejection loses and catches.

    `unseen_name` is None, here and below, if the classes are all of one kind.
    """
    diagram, trade = _card(), _card()
    counts, stated, right = binned(measured.confidence, measured.is_right)
    diagram.plot([0, 100], [0, 100], color=_GREY, linestyle=":", label="perfect")
    diagram.plot(100 * stated, 100 * right, color=_INK, linewidth=1)
    areas = 8 + 400 * counts / counts.sum()
    diagram.scatter(100 * stated, 100 * right, areas, _INK, clip_on=False, label="measured; area shows samples")
    diagram.set(xlabel="top probability (%)", ylabel="right answers (%)", xlim=(0, 102), ylim=(0, 102))
    for values, colour, style, name in (
        (measured.right_when_kept, _INK, "-", "right, of kept"),
        (measured.caught, _GREY, "--", "caught, of unlisted"),
        (measured.lost_seen, _SEEN, "-", "lost, of seen" if unseen_name else "lost"),
        (measured.lost_unseen, _UNSEEN, "-", f"lost, of {unseen_name}" if unseen_name else "lost"),
    ):
        if np.isfinite(values).any():
            trade.plot(RATES, values, style, marker=".", color=colour, label=name)
    trade.set(xlabel="--reject RATE", ylabel="samples (%)", ylim=(0, 102), xlim=(0, None))
    return {"right answers against probability": _finished(diagram), "the effects of rejecting": _finished(trade)}


def plot_accuracies(mistakes: Mistakes, unseen_name: str | None) -> dict[str, Figure]:
    """Draws how many classes reach each level of accuracy, which reads the same for any number of classes."""
    figures = {}
    for seen, colour, kind in ((False, _UNSEEN, unseen_name), (True, _SEEN, "seen")):
        name = f"{kind} classes" if unseen_name else "classes"
        if len(classes := mistakes.worst_first(seen)):
            axes = _card(height=2.4)
            axes.hist(mistakes.accuracy[classes], range(0, 101, 10), color=colour, rwidth=0.92, label=name)
            axes.set(xlabel="accuracy (%)", ylabel="classes", xlim=(0, 100))
            axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
            figures[f"how many {name} reach each accuracy"] = _finished(axes)
    return figures


def plot_named_confusion(mistakes: Mistakes, names: Sequence[str], unseen_name: str) -> Figure:
    """Draws the confusion matrix of all classes if their names fit, and otherwise of the most confused ones."""
    shown, title = np.flatnonzero(mistakes.samples + mistakes.predicted), "Confusion matrix"
    if len(shown) > MAX_NAMED_CLASSES:
        confused = [index for pair in mistakes.confusions() for index in (pair.true, pair.predicted)]
        shown = np.array(list(dict.fromkeys(confused + shown.tolist()))[:MAX_NAMED_CLASSES])
        title = "The most confused classes"
    shown = shown[np.argsort(~mistakes.as_seen[shown], kind="stable")]
    cells = np.full(len(names), -1)
    cells[shown] = np.arange(len(shown))
    figure, axes = _matrix(mistakes.shares(cells), f"{title}\nseen in blue, {unseen_name} in orange")
    labels = [drawable_name(names[index], index) for index in shown.tolist()]
    axes.set_xticks(range(len(shown)), labels, rotation=90, fontsize=8, parse_math=False, usetex=False)
    axes.set_yticks(range(len(shown)), labels, fontsize=8, parse_math=False, usetex=False)
    for index, *texts in zip(shown, axes.get_xticklabels(), axes.get_yticklabels(), strict=True):
        for text in texts:
            text.set_color(_SEEN if mistakes.as_seen[index] else _UNSEEN)
    return figure


def plot_whole_confusion(mistakes: Mistakes, unseen_name: str) -> Figure:
    """Draws the confusion matrix without names, seen classes first. Neighbours share a cell if they must."""
    present = mistakes.samples + mistakes.predicted > 0
    per_cell = -(-int(present.sum()) // _MAX_CELLS)
    cells = np.full(len(present), -1)
    edges, labels = [0], []
    for part, name in ((mistakes.as_seen, "seen"), (~mistakes.as_seen, unseen_name)):
        if count := int((present & part).sum()):
            cells[present & part] = edges[-1] + np.arange(count) // per_cell
            edges.append(cells.max() + 1)
            labels.append(f"{count:,}\n{name}")
    title = "Confusion matrix" + (f", {per_cell} classes a cell" if per_cell > 1 else "")
    figure, axes = _matrix(mistakes.shares(cells), title)
    middles = (np.array(edges[:-1]) + edges[1:] - 1) / 2
    axes.set_xticks(middles, labels)
    axes.set_yticks(middles, labels, rotation=90, va="center", multialignment="center")
    for edge in edges[1:-1]:
        axes.axhline(edge - 0.5, color=_UNSEEN, linewidth=1.2)
        axes.axvline(edge - 0.5, color=_UNSEEN, linewidth=1.2)
    return figure


def drawable_name(name: str, index: int) -> str:
    """Returns a short label for a class: its number, if the font would draw its name as empty boxes."""
    label = " ".join(unicodedata.normalize("NFC", name).split())
    if len(label) > _LABEL_LENGTH:
        # Related classes often differ only at the end.
        label = f"{label[: _LABEL_LENGTH // 2 - 1]}…{label[-_LABEL_LENGTH // 2 :]}"
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return label if all(font.get_char_index(ord(letter)) for letter in label) else f"class {index + 1}"


def _matrix(shares: np.ndarray, title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(_CARD_INCHES, 5.6), layout="constrained")
    axes = figure.subplots()
    colours = colormaps["Purples"].with_extremes(bad="#dddddd")
    # The square root keeps rare mistakes visible beside the diagonal.
    image = axes.imshow(shares, cmap=colours, norm=PowerNorm(0.5, 0, 100), interpolation="nearest", aspect="auto")
    figure.colorbar(image, label="% of the row (grey: no samples)", location="bottom", aspect=40)
    figure.suptitle(title, fontsize=11)
    axes.set(xlabel="predicted class", ylabel="true class")
    return figure, axes


def _card(height: float = 3.6) -> Axes:
    return Figure(figsize=(_CARD_INCHES, height), layout="constrained").subplots()


def _finished(axes: Axes) -> Figure:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)
    axes.legend(
        loc="lower left", bbox_to_anchor=(-0.08, 1), ncols=2, frameon=False, columnspacing=0.8, handlelength=1.4
    )
    assert isinstance(axes.figure, Figure)
    return axes.figure
