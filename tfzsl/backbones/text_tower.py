"""Adds a backbone's vectors of the names and descriptions to a class table."""

import functools
import hashlib
import json
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from tfzsl import devices
from tfzsl.backbones import cache
from tfzsl.backbones.image_text import DEFAULT_PRESET, family_of
from tfzsl.data.classes import ClassTable, Source
from tfzsl.data.fingerprint import files_digest
from tfzsl.data.names import plain_name
from tfzsl.errors import InputError
from tfzsl.formats.presets import require_file
from tfzsl.progress import progress_bar

Texts = tuple[str, ...]
_building = threading.Lock()


def describe_tower(preset: str, prompt: str, width: int) -> dict[str, Any]:
    return {"source": preset, "prompt": prompt, "width": width, "digest": _digest(*_weights_file(preset))}


def with_text(classes: ClassTable, tower: dict[str, Any], known: ClassTable | None = None) -> ClassTable:
    """Returns the table with its names and descriptions embedded. What `known` has embedded is taken from it."""
    texts = _texts(classes, tower["prompt"])
    vectors: dict[Texts, np.ndarray] = {(): np.zeros(tower["width"], np.float32)}
    for source, groups in _texts(known, tower["prompt"]).items() if known else ():
        assert known is not None
        rows = zip(groups, *known.tower_sources[source], strict=True)
        vectors |= {group: vector for group, vector, present in rows if present}
    if new := [group for groups in texts.values() for group in groups if group not in vectors]:
        embedded = _embedded(list(dict.fromkeys(text for group in new for text in group)), tower)
        vectors |= {group: _unit(np.mean([_unit(embedded[text]) for text in group], axis=0)) for group in new}
    sources = {
        source: Source(np.stack([vectors[group] for group in groups]), np.array([bool(group) for group in groups]))
        for source, groups in texts.items()
    }
    return replace(classes.without_text(), awaits_tower=False, tower=tower, tower_sources=sources)


def phrase_vectors(phrases: Sequence[str], tower: dict[str, Any] | None) -> np.ndarray:
    """Returns unit vectors `[phrases, width]`. The tower stays in memory, so that the next phrase takes a moment."""
    if tower is None:
        raise InputError(
            "--text: this classifier's backbone has no text tower. "
            f"Search with --like PHOTO, or train with --backbone {DEFAULT_PRESET}."
        )
    with _building:
        embed = _kept_embedder(*_checked(tower), tower["source"])
    return np.stack(
        [_unit(row) for block in embed([unicodedata.normalize("NFC", each) for each in phrases]) for row in block]
    )


@functools.lru_cache(maxsize=1)
def _kept_embedder(family: ModuleType, digest: str, preset: str) -> Callable[[Sequence[str]], Iterator[np.ndarray]]:
    devices.set_up()
    return family.text_embedder(preset)


def _texts(classes: ClassTable, prompt: str) -> dict[str, list[Texts]]:
    names: list[Texts] = [(prompt.replace("{}", plain_name(name)),) for name in classes.names]
    return {
        source: [tuple(unicodedata.normalize("NFC", text) for text in group) for group in groups]
        for source, groups in (("name", names), ("description", classes.descriptions or [()] * len(classes)))
    }


def _checked(tower: dict[str, Any]) -> tuple[ModuleType, str]:
    """Returns the adapter of a tower that is still the one described, and the digest of its weights."""
    preset = tower["source"]
    if (family := family_of(preset)) is None:
        raise InputError(f"{preset}: embedded the class names, and is gone. Give its new place with --text-encoder.")
    if tower.get("digest", digest := _digest(*_weights_file(preset))) != digest:
        raise _other_model(preset)
    return family, digest


def _other_model(preset: str) -> InputError:
    return InputError(
        f"{preset}: is not the model that embedded the classifier's classes, or has changed since. "
        "Give that one with --text-encoder, or train again."
    )


def _embedded(texts: Sequence[str], tower: dict[str, Any]) -> dict[str, np.ndarray]:
    """The tower is built only if the cache lacks a text."""
    preset, (family, digest) = tower["source"], _checked(tower)
    keys = {text: hashlib.sha256(json.dumps([digest, text]).encode()).digest() for text in texts}
    found = cache.read(keys.values(), tower["width"])
    if missing := [text for text in texts if keys[text] not in found]:
        devices.set_up()
        with progress_bar("embedding names and descriptions", len(missing), "text") as bar:
            for block in family.embed_texts(preset, missing):
                if block.shape[1] != tower["width"]:
                    raise _other_model(preset)
                found |= (some := {keys[text]: row for text, row in zip(missing, block, strict=False)})
                cache.write(some)
                missing = missing[len(block) :]
                bar.update(len(block))
    return {text: found[key] for text, key in keys.items()}


def _weights_file(preset: str) -> tuple[Path, int]:
    path = require_file(preset, "model.safetensors")
    return path, path.stat().st_ctime_ns


@functools.cache
def _digest(path: Path, changed_at: int) -> str:
    return files_digest([path])


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(np.linalg.norm(vector), 1e-12)
