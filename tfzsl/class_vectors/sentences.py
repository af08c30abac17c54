"""Embeds class descriptions with a sentence-transformers model, run through ONNX so that PyTorch is not needed."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl.data.fingerprint import content_digest, files_digest
from tfzsl.errors import InputError, import_extra
from tfzsl.formats.presets import HUB, preset_file
from tfzsl.formats.reading import PathLike, existing, reading
from tfzsl.progress import log

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
# The same weights, from a repository that more mirrors carry as ONNX.
_ONNX_REPOSITORIES = {DEFAULT_ENCODER: "Xenova/all-MiniLM-L6-v2"}
_PURPOSE = "Embedding class descriptions"
_BATCH_SIZE = 16
_POOLINGS = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
}


def encoder_source(text_encoder: PathLike | None) -> str:
    """Returns a Hugging Face name as it is, and a folder as an absolute path."""
    source = str(text_encoder or DEFAULT_ENCODER)
    is_hub_name = re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", source) and not Path(source).exists()
    return source if is_hub_name else str(existing(source))


def encoder_digest(source: str) -> str:
    """Returns a digest of all that decides the encoder's vectors, wherever its files are."""
    with reading(Path(source), "a sentence encoder"):
        return content_digest(json.dumps([files_digest(_model_files(source)), _settings(source)]).encode()).hex()


def _model_files(source: str) -> tuple[Path, Path]:
    tokenizer = _require(source, "tokenizer.json")
    return tokenizer, _require(_ONNX_REPOSITORIES.get(source, source), "onnx/model.onnx", "model.onnx")


def embed_sentences(sentences: Sequence[str], source: str) -> np.ndarray:
    """Returns float32 `[sentences, width]`, as `SentenceTransformer(source).encode` does."""
    runtime = import_extra("onnxruntime", "text", _PURPOSE)
    tokenizers = import_extra("tokenizers", "text", _PURPOSE)
    tokenizer_file, network_file = _model_files(source)
    with reading(Path(source), "a sentence encoder"):
        pooling, normalises, longest, lowers = _settings(source)
        tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file)).compile()
        texts = [sentence.lower() if lowers else sentence for sentence in sentences]
        encodings = tokenizer.encode_batch(texts, padding=None, truncation=tokenizers.Truncation(longest))
        session = runtime.InferenceSession(str(network_file), providers=["CPUExecutionProvider"])
        batches = (encodings[start : start + _BATCH_SIZE] for start in range(0, len(encodings), _BATCH_SIZE))
        vectors = np.stack([_POOLINGS[pooling](tokens) for batch in batches for tokens in _run(session, batch)])
    if cut := sum(len(encoding.ids) == longest for encoding in encodings):
        log.warning("%s reads only the first %d tokens of a description. Reaching that: %d.", source, longest, cut)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True) if normalises else vectors


def _run(session: Any, encodings: list[Any]) -> list[np.ndarray]:
    """Returns the vectors of each sentence's tokens, without padding."""
    lengths = [len(encoding.ids) for encoding in encodings]
    mask = np.arange(max(lengths)) < np.array(lengths)[:, None]
    ids = np.zeros(mask.shape, np.int64)
    ids[mask] = np.concatenate([encoding.ids for encoding in encodings])
    inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": np.zeros_like(ids)}
    output = session.run(None, {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()})[0]
    return [tokens[:length] for tokens, length in zip(output, lengths, strict=True)]


def _settings(source: str) -> tuple[str, bool, int, bool]:
    """Returns the pooling, whether vectors get unit length, the most tokens read, and whether text is lowered."""
    pooling, normalises = "mean", False
    for module in _read_json(source, "modules.json") or []:
        kind = module["type"].rpartition(".")[2]
        if kind == "Pooling":
            config = json.loads(_require(source, f"{module['path']}/config.json").read_bytes())
            flags = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
            modes = [re.sub(r"^pooling_mode_|_tokens?$", "", flag) for flag in flags]
            pooling = str(config.get("pooling_mode") or "+".join(modes))
        normalises |= kind == "Normalize"
        if kind not in ("Transformer", "Pooling", "Normalize") or pooling not in _POOLINGS:
            raise InputError(
                f"{source}: its {kind} module is not supported. Choose a model with only mean, CLS or max pooling "
                f"after its transformer, such as {DEFAULT_ENCODER}."
            )
    own, tokenizer = (_read_json(source, f"{part}_config.json") or {} for part in ("sentence_bert", "tokenizer"))
    longest = own.get("max_seq_length") or int(min(tokenizer.get("model_max_length", 512), 512))
    return pooling, normalises, longest, bool(own.get("do_lower_case"))


def _read_json(source: str, name: str) -> Any:
    path = _find(source, name)
    return json.loads(path.read_bytes()) if path else None


def _require(source: str, *names: str) -> Path:
    for name in names:
        if path := _find(source, name):
            return path
    raise InputError(
        f"{source}: has no {names[0]}, so it is not supported as a sentence encoder. Pass --text-encoder a "
        f"sentence-transformers model or folder with tokenizer.json and onnx/model.onnx, such as {DEFAULT_ENCODER}."
    )


def _find(source: str, name: str) -> Path | None:
    return preset_file(source if Path(source).is_absolute() else HUB + source, name, "text")
