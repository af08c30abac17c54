"""Adds a backbone's vectors of the names and descriptions to a class table."""

import hashlib
import json
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tfzsl import devices
from tfzsl.backbones import cache
from tfzsl.backbones.image_text import family_of
from tfzsl.data.classes import ClassTable
from tfzsl.data.names import plain_name
from tfzsl.errors import InputError
from tfzsl.formats.presets import require_file
from tfzsl.progress import progress_bar


def tower_encoder(preset: str, prompt: str, width: int) -> dict[str, Any]:
    return {"kind": "tower", "source": preset, "prompt": prompt, "width": width}


def with_text(classes: ClassTable, encoder: dict[str, Any], known: ClassTable | None = None) -> ClassTable:
    """Returns the table with whole vectors. Texts that `known` has embedded already are taken from it."""
    groups = _text_groups(classes, encoder["prompt"])
    vectors: dict[tuple[str, ...], np.ndarray] = {(): np.zeros(encoder["width"], np.float32)}
    if known is not None:
        blocks = known.vectors[:, known.attribute_width :].reshape(-1, known.text_width)
        pairs = zip(_text_groups(known, encoder["prompt"]), blocks, strict=True)
        vectors = {group: block for group, block in pairs if block.any()} | vectors
    if new := [group for group in groups if group not in vectors]:
        embedded = _embedded(list(dict.fromkeys(text for group in new for text in group)), encoder)
        vectors |= {group: _unit(np.mean([_unit(embedded[text]) for text in group], axis=0)) for group in new}
    text = np.stack([vectors[group] for group in groups]).reshape(len(classes), -1)
    whole = np.concatenate([classes.without_text().vectors, text], axis=1, dtype=np.float32)
    return replace(classes, vectors=whole, encoder=encoder, texts=None, awaits_tower=False)


def _text_groups(classes: ClassTable, prompt: str) -> list[tuple[str, ...]]:
    """Returns the prompt and then the descriptions of each class in turn."""
    return [
        tuple(unicodedata.normalize("NFC", text) for text in group)
        for name, descriptions in zip(classes.names, classes.descriptions or [()] * len(classes), strict=True)
        for group in ((prompt.replace("{}", plain_name(name)),), descriptions)
    ]


def _embedded(texts: Sequence[str], encoder: dict[str, Any]) -> dict[str, np.ndarray]:
    """The tower is built only if the cache lacks a text."""
    preset = encoder["source"]
    if (family := family_of(preset)) is None:
        raise InputError(f"{preset}: embedded the class names, and is gone. Give its new place with --text-encoder.")
    # Hashing the weights would take as long as loading them.
    weights = require_file(preset, "model.safetensors").resolve()
    identity = [str(weights), weights.stat().st_size, weights.stat().st_mtime_ns]
    keys = {text: hashlib.sha256(json.dumps([*identity, text]).encode()).digest() for text in texts}
    found = cache.read(keys.values())
    if missing := [text for text in texts if keys[text] not in found]:
        devices.set_up()
        with progress_bar("embedding names and descriptions", len(missing), "text") as bar:
            for block in family.embed_texts(preset, missing):
                found |= (some := {keys[text]: row for text, row in zip(missing, block, strict=False)})
                cache.write(some)
                missing = missing[len(block) :]
                bar.update(len(block))
    if len(found[keys[texts[0]]]) != encoder["width"]:
        raise InputError(f"{preset}: is not the model that gave the features. Name that one.")
    return {text: found[key] for text, key in keys.items()}


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(np.linalg.norm(vector), 1e-12)
