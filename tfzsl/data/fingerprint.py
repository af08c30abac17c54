"""Digests of contents, which tell changed data from data that only moved."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows


def files_digest(paths: Iterable[str | Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with Path(path).open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def fingerprint(dataset: Dataset) -> str:
    """Returns a digest of the samples, labels, split and classes."""
    digest = hashlib.sha256("\0".join(dataset.classes.names).encode())
    digest.update(np.ascontiguousarray(dataset.classes.vectors, np.float32).data)
    for indices in (dataset.labels, dataset.split.train, dataset.split.test_seen, dataset.split.test_unseen):
        digest.update(np.append(indices, -1).astype(np.int64).data)
    if dataset.features is None:
        digest.update(files_digest(dataset.images or ()).encode())
    else:
        for block in Rows(dataset.features).blocks():
            digest.update(np.ascontiguousarray(block).data)
    return digest.hexdigest()
