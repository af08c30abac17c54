"""Digests of contents, which tell changed data from data that only moved."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from tfzsl.data.dataset import Dataset
from tfzsl.data.rows import Rows
from tfzsl.settings_migration import fingerprinted_forms


def as_table(digests: Iterable[bytes]) -> np.ndarray:
    return np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 32)


def files_digest(paths: Iterable[str | Path]) -> str:
    return hashlib.sha256(b"".join(map(content_digest, paths))).hexdigest()


def images_digest(dataset: Dataset) -> str:
    if dataset.image_digests is None:
        return files_digest(dataset.images or ())
    return hashlib.sha256(dataset.image_digests.tobytes()).hexdigest()


def sample_digests(dataset: Dataset, samples: np.ndarray) -> np.ndarray:
    """Returns uint64 `[forms, samples]`: short digests of the samples' images and of their features, where there."""
    forms = []
    if dataset.image_digests is not None:
        forms.append(dataset.image_digests[samples, :8].tobytes())
    elif dataset.images is not None:
        with suppress(OSError):  # Beside features, images are optional and may be gone.
            forms.append(b"".join(content_digest(dataset.images[sample])[:8] for sample in samples))
    if dataset.features is not None:
        forms.append(row_digests(Rows(dataset.features, samples)))
    return np.frombuffer(b"".join(forms), "<u8").reshape(len(forms), len(samples))


def row_digests(rows: Rows) -> bytes:
    """Returns eight bytes for each row."""
    return b"".join(
        hashlib.sha256(row.data).digest()[:8] for block in rows.blocks() for row in np.ascontiguousarray(block)
    )


def has_fingerprint(dataset: Dataset, stored: str) -> bool:
    return any(fingerprint(form) == stored for form in fingerprinted_forms(dataset))


def content_digest(source: str | Path | bytes) -> bytes:
    """Returns the SHA-256 of a file, or of its bytes."""
    if isinstance(source, bytes):
        return hashlib.sha256(source).digest()
    with Path(source).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def fingerprint(dataset: Dataset) -> str:
    """Returns a digest of the samples, labels, split and classes, as the user gave them."""
    classes = dataset.classes
    digest = hashlib.sha256("\0".join(classes.names).encode(errors="surrogateescape"))
    if classes.texts is None or classes.encoder is None:
        digest.update(np.ascontiguousarray(classes.vectors, np.float32).data)
    else:  # Their embeddings round differently on another processor.
        digest.update(json.dumps([classes.texts, Path(classes.encoder["source"]).name]).encode())
    if classes.awaits_tower:
        digest.update(json.dumps(classes.descriptions).encode())
    for indices in (dataset.labels, dataset.split.train, dataset.split.test_seen, dataset.split.test_unseen):
        digest.update(np.append(indices, -1).astype(np.int64).data)
    if dataset.features is None:
        digest.update(images_digest(dataset).encode())
    else:
        for block in Rows(dataset.features).blocks():
            digest.update(np.ascontiguousarray(block).data)
    return digest.hexdigest()
