"""SigLIP (Zhai et al., 2023) and SigLIP 2 (Tschannen et al., 2025): Hugging Face's weights in KerasHub's layers."""

import string
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfzsl.errors import InputError, import_extra
from tfzsl.formats.presets import preset_json, require_file
from tfzsl.progress import log

if TYPE_CHECKING:
    from tfzsl.backbones.families.adapter import Adapted, Shape

# A preset's config lists only where it differs from these.
_DEFAULTS = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
_DEFAULTS |= {"image_size": 224, "patch_size": 16, "vocab_size": 32000, "max_position_embeddings": 64}
_TEXTS_IN_BATCH = 16
_PIECES, _GEMMA_PIECES, _GEMMA_VOCABULARY = "spiece.model", "tokenizer.model", 256_000
# The centre and scale of a logistic distribution, of the match logit of a photo with the best of the names that
# list it. Groceries give 0.2 and 1.5. These are set lower and wider, for names that fit their photos less well.
_LISTED_LOGIT = -2.0, 2.0
_STARTING_BIAS = -10.0


def image_size(preset: str) -> int:
    return int(_config(preset, "vision")["image_size"])


def temperature(preset: str) -> float:
    """What pre-training divided the cosines by."""
    with _weights(preset) as file:
        return float(np.exp(-_tensor(file, "logit_scale").item()))


def listed_cosines(preset: str, quantiles: np.ndarray) -> np.ndarray:
    """Returns the quantiles to expect of a photo's best cosine, if its class is among the names."""
    with _weights(preset) as file:
        bias = _tensor(file, "logit_bias").item() if "logit_bias" in file.keys() else _STARTING_BIAS  # noqa: SIM118
    centre, scale = _LISTED_LOGIT
    return (centre + scale * np.log(quantiles / (1 - quantiles)) - bias) * temperature(preset)


def build(preset: str, shape: "Shape", pretrained: bool) -> "Adapted":
    from tfzsl.backbones.families.adapter import stated_interpolation, stated_scaling

    config = _config(preset, "vision")
    _tokenizer_file(preset)  # Its lack would otherwise show only after every image had been read.
    if shape[0] < config["patch_size"]:
        raise InputError(f"--image-size {shape[0]}: is less than one patch of {preset}. Leave it out.")
    tower = _hub(preset).models.SigLIPVisionEncoder(config["patch_size"], **_sizes(config), image_shape=shape)
    if pretrained:
        with _weights(preset) as file:
            _load_image_tower(tower, file, shape[0] // config["patch_size"])
    return tower, stated_scaling(preset) | {"interpolation": "bicubic"} | stated_interpolation(preset)


def token_ids(preset: str, texts: Sequence[str]) -> np.ndarray:
    """Returns int32 `[texts, length]`. The tower reads the last position, so each text is padded in full."""
    pieces, path = import_extra("sentencepiece", "hub", preset).SentencePieceProcessor, _tokenizer_file(preset)
    try:
        tokenizer = pieces(model_file=str(path))
    except (OSError, RuntimeError) as error:
        raise InputError(f"{preset}: its {path.name} is damaged ({error}). Download the model again.") from error
    length = _config(preset, "text")["max_position_embeddings"]
    # The first SigLIP was trained without punctuation, and pads with its end token.
    dropped, padding = (string.punctuation, tokenizer.eos_id()) if path.name == _PIECES else ("", tokenizer.pad_id())
    encoded = tokenizer.encode(
        [" ".join(text.lower().translate(str.maketrans("", "", dropped)).split()) for text in texts]
    )
    if cut := sum(len(each) >= length for each in encoded):
        log.warning("%s reads only the first %d tokens of a text. Texts that are longer: %d.", preset, length - 1, cut)
    if foreign := [text for text, each in zip(texts, encoded, strict=True) if tokenizer.unk_id() in each]:
        log.warning("%s cannot read some letters of %d texts, such as %r.", preset, len(foreign), foreign[0][:80])
    ids = np.full((len(texts), length), padding, np.int32)
    for row, each in zip(ids, encoded, strict=True):
        row[: min(len(each) + 1, length)] = [*each[: length - 1], tokenizer.eos_id()]
    return ids


def embed_texts(preset: str, texts: Sequence[str]) -> Iterator[np.ndarray]:
    return text_embedder(preset)(texts)


def text_embedder(preset: str) -> Callable[[Sequence[str]], Iterator[np.ndarray]]:
    """Builds the tower, and returns a function that yields blocks of vectors in the image features' space."""
    import keras
    import tensorflow as tf

    from tfzsl.backbones.plain_layers import flatten_products
    from tfzsl.keras_files import without_random_weights

    config = _config(preset, "text")
    length = config["max_position_embeddings"]
    # The tower gets only one batch's tokens at a time. SigLIP 2's whole table is 0.8 GB.
    with without_random_weights():
        tower = _hub(preset).models.SigLIPTextEncoder(
            _TEXTS_IN_BATCH * length,
            config["hidden_size"],
            **_sizes(config),
            max_sequence_length=length,
            projection_dim=config.get("projection_size"),
        )
    with _weights(preset) as file:
        positions = _tensor(file, "text_model.embeddings.position_embedding.weight")
        tower.embedding.position_embedding.embeddings.assign(positions)
        _load_encoder(tower, file, "text_model", "final_layer_norm")
        _load(tower.head, file, "text_model.head")
    flatten_products(tower)
    table = tower.embedding.token_embedding.embeddings

    @tf.function(input_signature=[tf.TensorSpec((None, length), tf.int32), tf.TensorSpec(table.shape)], autograph=False)
    def embed(ids: tf.Tensor, tokens: tf.Tensor) -> tf.Tensor:
        with keras.StatelessScope([(table, tokens)]):
            return tower({"token_ids": ids})

    def blocks(texts: Sequence[str]) -> Iterator[np.ndarray]:
        for batch in np.split(token_ids(preset, texts), range(_TEXTS_IN_BATCH, len(texts), _TEXTS_IN_BATCH)):
            (used, ids), tokens = np.unique(batch, return_inverse=True), np.zeros(table.shape, np.float32)
            with _weights(preset) as file:
                stored = file.get_slice("text_model.embeddings.token_embedding.weight")
                tokens[: len(used)] = np.concatenate([stored[at : at + 1] for at in used.tolist()])
            yield embed(ids.astype(np.int32), tokens).numpy()

    return blocks


def _tokenizer_file(preset: str) -> Path:
    is_second = _config(preset, "text")["vocab_size"] == _GEMMA_VOCABULARY
    return require_file(preset, _GEMMA_PIECES if is_second else _PIECES)


def _hub(preset: str) -> Any:
    return import_extra("keras_hub", "hub", f"--backbone {preset}")


def _config(preset: str, tower: str) -> dict[str, Any]:
    return _DEFAULTS | preset_json(preset, "config.json").get(f"{tower}_config", {})


def _sizes(config: dict[str, Any]) -> dict[str, Any]:
    return {
        "hidden_dim": config["hidden_size"],
        "num_layers": config["num_hidden_layers"],
        "num_heads": config["num_attention_heads"],
        "intermediate_dim": config["intermediate_size"],
        "layer_norm_epsilon": config.get("layer_norm_eps", 1e-6),
    }


@contextmanager
def _weights(preset: str) -> Iterator[Any]:
    safetensors, path = import_extra("safetensors", "hub", preset), require_file(preset, "model.safetensors")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            yield file
    except (OSError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: damaged, or does not fit its config ({error}). Download the model again.") from error


def _tensor(file: Any, name: str) -> np.ndarray:
    return np.asarray(file.get_tensor(name), np.float32)


def _load_image_tower(tower: Any, file: Any, side: int) -> None:
    from keras import ops

    patches = [_tensor(file, f"vision_model.embeddings.patch_embedding.{part}") for part in ("weight", "bias")]
    tower.embedding.patch_embedding.set_weights([patches[0].transpose(2, 3, 1, 0), patches[1]])
    positions = _tensor(file, "vision_model.embeddings.position_embedding.weight")
    if (trained_side := round(len(positions) ** 0.5)) != side:
        grid = ops.image.resize(positions.reshape(trained_side, trained_side, -1), (side, side), "bicubic")
        positions = np.reshape(grid, (side * side, -1))
    tower.embedding.position_embedding.embeddings.assign(positions)
    _load_encoder(tower, file, "vision_model", "post_layernorm")
    head, place = tower.head, "vision_model.head"
    head.probe.assign(_tensor(file, f"{place}.probe"))
    joined = (np.split(_tensor(file, f"{place}.attention.in_proj_{part}"), 3) for part in ("weight", "bias"))
    attention = head.attention
    for layer, *values in zip(
        (attention.query_dense, attention.key_dense, attention.value_dense), *joined, strict=True
    ):
        _assign(layer, *values)
    _load(attention.output_dense, file, f"{place}.attention.out_proj")
    for layer, name in ((head.layer_norm, "layernorm"), (head.mlp.fc1, "mlp.fc1"), (head.mlp.fc2, "mlp.fc2")):
        _load(layer, file, f"{place}.{name}")


def _load_encoder(tower: Any, file: Any, place: str, last_norm: str) -> None:
    for number, block in enumerate(tower.encoder_layers):
        layers = {
            "self_attn.q_proj": block.self_attn.query_dense,
            "self_attn.k_proj": block.self_attn.key_dense,
            "self_attn.v_proj": block.self_attn.value_dense,
            "self_attn.out_proj": block.self_attn.output_dense,
            "layer_norm1": block.layer_norm1,
            "layer_norm2": block.layer_norm2,
            "mlp.fc1": block.mlp.fc1,
            "mlp.fc2": block.mlp.fc2,
        }
        for name, layer in layers.items():
            _load(layer, file, f"{place}.encoder.layers.{number}.{name}")
    _load(tower.post_layer_norm, file, f"{place}.{last_norm}")


def _load(layer: Any, file: Any, name: str) -> None:
    _assign(layer, _tensor(file, f"{name}.weight"), _tensor(file, f"{name}.bias"))


def _assign(layer: Any, weight: np.ndarray, bias: np.ndarray) -> None:
    """PyTorch stores outputs by inputs, and keeps the attention heads in one axis."""
    for variable, value in zip(layer.weights, (weight.T, bias), strict=True):
        variable.assign(value.reshape(variable.shape))
