"""Digests of contents, which tell changed data from data that only moved."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows


def files_digest(paths: Iterable[str | Path]) -> str:
    return joined_digest(hashlib.sha256(Path(path).read_bytes()).digest() for path in paths)


def joined_digest(digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(digests)).hexdigest()


def images_digest(dataset: Dataset) -> str:
    return dataset.images_digest or files_digest(dataset.images or ())


def fingerprint(dataset: Dataset) -> str:
    """Returns a digest of the samples, labels, split and classes."""
    digest = hashlib.sha256("\0".join(dataset.classes.names).encode())
    digest.update(np.ascontiguousarray(dataset.classes.vectors, np.float32).data)
    for indices in (dataset.labels, dataset.split.train, dataset.split.test_seen, dataset.split.test_unseen):
        digest.update(np.append(indices, -1).astype(np.int64).data)
    if dataset.features is None:
        digest.update(images_digest(dataset).encode())
    else:
        for block in Rows(dataset.features).blocks():
            digest.update(np.ascontiguousarray(block).data)
    return digest.hexdigest()
