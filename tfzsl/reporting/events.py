"""Appends to TensorBoard event files, keeping no file or thread open between calls."""

import io
import os
import time
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

_STARTED = int(time.time())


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
