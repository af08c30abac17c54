"""Makes class vectors from names and descriptions, and remembers how, so that new classes get the same treatment."""

import unicodedata
from collections.abc import Sequence

import numpy as np

from tfzsl.class_vectors.sentences import embed_sentences, encoder_digest, encoder_source
from tfzsl.data.classes import ClassTable
from tfzsl.data.fingerprint import files_digest
from tfzsl.errors import InputError
from tfzsl.formats.reading import PathLike, existing, reading
from tfzsl.formats.word_vectors import embed_names

_FLAGS = {"words": "--word-vectors", "sentences": "--text-encoder"}


def word_encoder(word_vectors: PathLike) -> dict[str, str]:
    with reading(path := existing(word_vectors), "word2vec or GloVe vectors"):
        return {"kind": "words", "source": str(path), "digest": files_digest([path])}


def sentence_encoder(text_encoder: PathLike | None) -> dict[str, str]:
    source = encoder_source(text_encoder)
    return {"kind": "sentences", "source": source, "digest": encoder_digest(source)}


def encoder_of(like: ClassTable, word_vectors: PathLike | None, text_encoder: PathLike | None) -> dict[str, str] | None:
    """Returns the encoder that made the vectors of `like`, at its new place if one is given. It must be unchanged."""
    for kind, place in (("words", word_vectors), ("sentences", text_encoder)):
        if place and (like.encoder or {}).get("kind") != kind:
            raise InputError(f"{_FLAGS[kind]}: the classifier's class vectors were not made that way. Leave it out.")
    if not like.encoder:
        return None
    source, flag, is_words = like.encoder["source"], _FLAGS[like.encoder["kind"]], like.encoder["kind"] == "words"
    try:
        place = word_vectors or text_encoder or (existing(source) if is_words else encoder_source(source))
    except InputError:
        raise InputError(f"{source}: made the class vectors, and is gone. Give its new place with {flag}.") from None
    encoder = word_encoder(place) if is_words else sentence_encoder(place)
    require_unchanged(encoder, like)
    return encoder


def require_unchanged(encoder: dict[str, str], like: ClassTable) -> None:
    # Only encoders whose digests are known can be compared.
    if len({each["digest"] for each in (encoder, like.encoder or {}) if "digest" in each}) > 1:
        raise InputError(
            f"{encoder['source']}: has changed since it made the classifier's class vectors, so new ones would not "
            f"be comparable. Give the original with {_FLAGS[encoder['kind']]}, or train again."
        )


def embed_classes(names: Sequence[str], texts: Sequence[Sequence[str]], encoder: dict[str, str]) -> ClassTable:
    """Returns classes whose vectors are the means of their texts' vectors."""
    flat = [unicodedata.normalize("NFC", text) for group in texts for text in group]
    is_words = encoder["kind"] == "words"
    vectors = embed_names(flat, existing(encoder["source"])) if is_words else embed_sentences(flat, encoder["source"])
    groups = np.split(vectors, np.cumsum([len(group) for group in texts])[:-1])
    # Word vectors are read, not computed, so they are the same everywhere and speak for themselves.
    given = None if is_words else tuple(map(tuple, texts))
    return ClassTable(tuple(names), np.stack([_mean(group) for group in groups]), encoder=encoder, texts=given)


def _mean(vectors: np.ndarray) -> np.ndarray:
    """Keeps the vectors' length, which a plain mean would shrink for the classes that have more texts."""
    mean = vectors.mean(axis=0)
    if len(vectors) == 1 or not mean.any():
        return mean
    return mean * (np.linalg.norm(vectors, axis=1).mean() / np.linalg.norm(mean))
