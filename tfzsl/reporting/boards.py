"""TensorBoard's panels. Each function takes a run's log folder, and has finished writing when it returns."""

import hashlib
import io
import math
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.summary.writer.record_writer import RecordWriter

from tfzsl.files import remove
from tfzsl.reporting import plots
from tfzsl.reporting.outcome import Outcome

_MAX_IMAGES = 16
_TILE_SIZE = (192, 192)
_GAP = 4
_STARTED = int(time.time())


def log_scalars(folder: Path, step: int, values: dict[str, float]) -> None:
    """Adds one point to each named curve."""
    points = [Summary.Value(tag=tag, simple_value=float(value)) for tag, value in values.items()]
    append_events(folder, Summary(value=points), step=step)


def log_hparams(folder: Path, model: str, data: str, settings: dict[str, Any], figures: dict[str, float]) -> None:
    """Gives the run one row in the HParams tab, in place of any earlier one.

    Args:
        folder: The run's log folder.
        settings: Values other than numbers and booleans are shown as text.
        figures: Validation figures. They are all that runs can be sorted by, so pass no test figure.
    """
    # The tab makes a column of every scalar in or below the row's folder. A folder of its own keeps test figures
    # out, and unlike a declared experiment it lets runs with different settings share a table.
    own = folder / "hparams"
    for earlier in own.glob("events.out.tfevents.*.tfzsl"):
        remove(earlier)  # TensorBoard keeps the first settings that it reads.
    # Rows with the same name are averaged, hence the digest.
    place = folder.resolve()
    shown = [part for part in place.parts if not part.startswith(".")][-2:]
    name = f"{'/'.join(shown)} {hashlib.sha256(bytes(place)).hexdigest()[:6]}"
    settings = {"model": model, "data": data} | settings
    append_events(own, hparams.hparams_pb({key: _hparam(value) for key, value in settings.items()}, trial_id=name))
    log_scalars(own, 0, {f"validation/{name}": value for name, value in figures.items()})


def log_graph(folder: Path, model: Callable[[tf.Tensor], tf.Tensor], feature_width: int) -> None:
    """Adds the operations from features to scores, for the Graphs tab."""
    traced = tf.function(model, autograph=False).get_concrete_function(tf.TensorSpec((None, feature_width)))
    append_events(folder, graph=traced.graph.as_graph_def().SerializeToString())


def log_outcome(folder: Path, outcome: Outcome) -> None:
    """Adds the confusion matrix and, if seen samples were scored, the seen-unseen curve."""
    mistakes, unseen_name = outcome.mistakes, outcome.unseen_name
    group = "held_out_estimate" if outcome.rows is None else "test"
    figures = {"confusion_by_name": plots.plot_named_confusion(mistakes, outcome.classes.names, unseen_name)}
    if np.count_nonzero(mistakes.samples + mistakes.predicted) > plots.MAX_NAMED_CLASSES:
        figures["confusion_of_all_classes"] = plots.plot_whole_confusion(mistakes, unseen_name)
    if outcome.has_curve:
        curves = plots.plot_curve(outcome.scored, outcome.metrics["penalty"]).values()
        figures |= dict(zip(("seen_unseen_curve", "accuracy_by_penalty"), curves, strict=True))
    append_events(folder, *(_image(f"{group}/{tag}", plots.render(figure, "png")) for tag, figure in figures.items()))


def log_images(folder: Path, pixels: np.ndarray) -> None:
    """Adds the first images of a batch, `[images, height, width, 3]` from 0 to 255, as one grid."""
    tiles = [Image.fromarray(one) for one in np.rint(pixels[:_MAX_IMAGES]).clip(0, 255).astype(np.uint8)]
    if not tiles:
        return
    for tile in tiles:
        tile.thumbnail(_TILE_SIZE)
    columns = math.ceil(math.sqrt(len(tiles)))
    width, height = tiles[0].width + _GAP, tiles[0].height + _GAP
    grid = Image.new("RGB", (columns * width - _GAP, math.ceil(len(tiles) / columns) * height - _GAP), "white")
    for index, tile in enumerate(tiles):
        grid.paste(tile, (index % columns * width, index // columns * height))
    buffer = io.BytesIO()
    grid.save(buffer, "PNG")
    append_events(folder, _image("training/augmented_images", buffer.getvalue()))


def append_events(folder: Path, *summaries: Summary, step: int = 0, graph: bytes | None = None) -> None:
    """Adds summaries to this process's event file in `folder`. With none, it only makes the folder a run."""
    folder.mkdir(parents=True, exist_ok=True)
    # One file a process: a file for each call would number thousands, and one for all could end in a record
    # that a killed run left half written, which hides all that follows.
    with (folder / f"events.out.tfevents.{_STARTED}.{os.getpid()}.tfzsl").open("ab") as file:
        events = [] if file.tell() else [Event(wall_time=time.time(), file_version="brain.Event:2")]
        events += [Event(wall_time=time.time(), step=step, summary=summary) for summary in summaries]
        events += [Event(wall_time=time.time(), graph_def=graph)] if graph else []
        records = io.BytesIO()
        for event in events:
            RecordWriter(records).write(event.SerializeToString())
        file.write(records.getvalue())


def _hparam(value: Any) -> bool | int | float | str:
    value = value.item() if isinstance(value, np.generic) else value
    # The tab's JSON cannot carry an infinite number.
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    return str(value).encode(errors="replace").decode()


def _image(tag: str, png: bytes) -> Summary:
    with Image.open(io.BytesIO(png)) as opened:
        image = Summary.Image(height=opened.height, width=opened.width, encoded_image_string=png)
    return Summary(value=[Summary.Value(tag=tag, image=image)])
