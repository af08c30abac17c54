"""Labelled samples that are added after training, and reading them and unlabelled ones."""

import os
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from tfzsl.classifier.inputs import InputFormat, digests_of
from tfzsl.data.checks import some
from tfzsl.data.rows import Rows
from tfzsl.datasets.originals import original_photos
from tfzsl.datasets.own.prediction_inputs import as_paths, find_examples, find_inputs
from tfzsl.errors import InputError
from tfzsl.progress import log


class TrainingDigests(NamedTuple):
    """The `sample_digests` of the training samples, by which they are known again, and each one's class or -1."""

    digests: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True, eq=False)
class Examples:
    """Their features, classes and `sample_digests`. Copies of one photo share one of those as their `original`."""

    features: np.ndarray
    labels: np.ndarray
    digests: np.ndarray
    originals: np.ndarray | None = None

    @classmethod
    def none(cls, width: int) -> Self:
        return cls(np.empty((0, width), np.float32), np.empty(0, int), np.empty(0, np.uint64))

    @property
    def groups(self) -> np.ndarray:
        return self.digests if self.originals is None else self.originals

    def take(self, places: np.ndarray) -> Self:
        return type(self)(self.features[places], self.labels[places], self.digests[places], self.groups[places])

    def updated(self, new: Self, names: tuple[str, ...]) -> Self:
        """A sample that is given again counts once, under its later label. They are kept in the order of digests."""
        columns = ((each.features, each.labels, each.digests, each.groups) for each in (self, new))
        both = type(self)(*map(np.concatenate, zip(*columns, strict=True)))
        _, from_end, sample = np.unique(both.digests[::-1], return_index=True, return_inverse=True)
        latest = both.take(len(both.labels) - 1 - from_end)
        pairs = zip(both.labels, latest.labels[sample[::-1]], strict=True)
        if moved := [f"{names[was]!r} to {names[now]!r}" for was, now in pairs if was != now]:
            log.warning("Examples given again under another class, whose later label counts: %s.", some(moved))
        return latest


def read_examples(source: Any, form: InputFormat, encoding: str | None) -> tuple[list[str], Examples, dict[int, str]]:
    """Returns the classes' names, the examples, and the files' paths by digest."""
    if isinstance(source, str | os.PathLike):
        columns = None if form.extractor else (form.names, form.width)
        source = find_examples(Path(source), columns, encoding, schema=form.schema)
    if not isinstance(source, Mapping) or not source or not all(isinstance(n, str) and n.strip() for n in source):
        raise InputError("examples: cannot be used. Give a folder of class folders, or a dict from names to samples.")
    given: list[Any] = [form.read(inputs, f"examples[{name!r}]") for name, inputs in source.items()]
    images = [image for each in given if not isinstance(each, Rows) for image in each]
    if images and any(isinstance(each, Rows) for each in given):
        raise InputError("examples: mixes images and feature rows. Give one kind at a time.")
    features = np.concatenate([form.features(each).read(slice(None)) for each in ([images] if images else given)])
    labels, digests = (
        np.repeat(np.arange(len(given)), list(map(len, given))),
        np.concatenate(list(map(digests_of, given))),
    )
    files, originals = np.flatnonzero([isinstance(image, Path) for image in images]), digests.copy()
    if len(files):
        groups = original_photos([str(images[at]) for at in files])
        least = np.full(groups.max() + 1, digests.max())
        np.minimum.at(least, groups, digests[files])
        originals[files] = least[groups]
    paths = {int(digests[at]): str(images[at].resolve()) for at in files}
    names = [unicodedata.normalize("NFC", name) for name in source]
    return names, Examples(features, labels, digests, originals), paths


def read_unlabelled(inputs: Any, form: InputFormat, encoding: str | None) -> tuple[Rows, np.ndarray]:
    """Returns the features and the digests. A photo that cannot be read is named and left out."""
    groups = [form.read_group(group, encoding)[1] for group in find_inputs(as_paths(inputs))] or [inputs]
    given = [form.read(group, "unlabelled") for group in groups]
    read = [(each, digests_of(each)) if isinstance(each, Rows) else form.all_readable(each)[1:] for each in given]
    parts, digests = [rows for rows, _ in read], np.concatenate([digests for _, digests in read])
    blocks = (block for part in parts for block in part.blocks())
    return parts[0] if len(parts) == 1 else Rows.collected(blocks, len(digests), form.width), digests
