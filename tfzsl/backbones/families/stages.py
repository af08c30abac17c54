"""Divides a network's layers into the stages that `--freeze-until` names."""

import re
from collections.abc import Iterator

import keras

Staged = Iterator[tuple[str, keras.layers.Layer]]
# Most networks begin each layer's name with its stage. In these families only some layers tell it.
_NUMBERED = {
    "mobilenet": r"(?:block|conv_dw|expanded_conv)_(\d+)",
    "xception": r"block(\d+)_",
    "nasnet": r"normal_concat_(\d+)",
}
_INCEPTION_END = re.compile(r"mixed_?\d+[a-z]?")


def staged_layers(network: keras.Model) -> Staged:
    """Yields each layer that has weights with the name of its stage, from input to output."""
    name = network.name.lower()
    if name.startswith("inception"):
        return _by_their_ends(network)
    pattern = next((pattern for family, pattern in _NUMBERED.items() if name.startswith(family)), None)
    return _by_number(network, pattern) if pattern else _by_name(network)


def _by_their_ends(network: keras.Model) -> Staged:
    stage, staged = "top", []
    for layer in reversed(network.layers):
        stage = layer.name if _INCEPTION_END.fullmatch(layer.name) else stage
        staged += [(stage, layer)] if layer.weights else []
    return reversed(staged)


def _by_number(network: keras.Model, pattern: str) -> Staged:
    stage = "stem"
    for layer in network.layers:
        stage = f"block{numbered[1]}" if (numbered := re.match(pattern, layer.name)) else stage
        if layer.weights:
            yield stage, layer


def _by_name(network: keras.Model) -> Staged:
    stage = "stem"
    for layer in network.layers:
        # Transformers nest their blocks in an encoder.
        blocks = getattr(layer, "encoder_layers", None) or getattr(layer, "layers", None)
        if network.name.startswith("convnext"):
            numbered = re.search(r"_stage_(\d+)|_downsampling_block_(\d+)", layer.name)
            stage = f"stage{numbered[1] or int(numbered[2]) + 1}" if numbered else stage
            if layer.weights:
                yield stage, layer
        elif blocks:
            yield from ((f"block{i}", inner) for i, inner in enumerate(blocks) if inner.weights)
        elif block := re.fullmatch(r"encoder_block_(\d+)", layer.name):
            yield f"block{block[1]}", layer
        elif layer.weights:
            yield "embeddings" if layer.name.endswith("embedding") else layer.name.split("_")[0], layer
