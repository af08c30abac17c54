"""Writes a SigLIP preset with random weights, in Hugging Face's layout."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import sentencepiece
from safetensors.numpy import save_file

WIDTH, INNER, SIZE, PATCH, LENGTH, VOCABULARY = 32, 8, 16, 8, 24, 40


def write_preset(folder):
    folder.mkdir(parents=True)
    random, tensors = np.random.default_rng(0), {"logit_scale": np.log([50.0])}

    def add(name, *shape):
        is_norm = "norm" in name
        tensors[f"{name}.weight"] = np.ones(shape) if is_norm else random.normal(0, shape[-1] ** -0.5, shape)
        tensors[f"{name}.bias"] = random.normal(0, 0.01, shape[0])

    def add_mlp(place):
        add(f"{place}.mlp.fc1", INNER, WIDTH)
        add(f"{place}.mlp.fc2", WIDTH, INNER)

    for tower, positions in (("vision_model", (SIZE // PATCH) ** 2), ("text_model", LENGTH)):
        add(f"{tower}.embeddings.position_embedding", positions, WIDTH)
        for part in ("q", "k", "v", "out"):
            add(f"{tower}.encoder.layers.0.self_attn.{part}_proj", WIDTH, WIDTH)
        for norm in (
            "encoder.layers.0.layer_norm1",
            "encoder.layers.0.layer_norm2",
            "post_layernorm",
            "final_layer_norm",
        ):
            add(f"{tower}.{norm}", WIDTH)
        add_mlp(f"{tower}.encoder.layers.0")
    add("vision_model.embeddings.patch_embedding", WIDTH, 3, PATCH, PATCH)
    add("text_model.embeddings.token_embedding", VOCABULARY, WIDTH)
    add("text_model.head", WIDTH, WIDTH)
    add("vision_model.head.attention.out_proj", WIDTH, WIDTH)
    add("vision_model.head.layernorm", WIDTH)
    add_mlp("vision_model.head")
    for name, shape in (
        ("probe", (1, 1, WIDTH)),
        ("attention.in_proj_weight", (3 * WIDTH, WIDTH)),
        ("attention.in_proj_bias", 3 * WIDTH),
    ):
        tensors[f"vision_model.head.{name}"] = random.normal(0, WIDTH**-0.5, shape)
    save_file({name: value.astype(np.float32) for name, value in tensors.items()}, folder / "model.safetensors")
    sizes = {"hidden_size": WIDTH, "intermediate_size": INNER, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = {
        "model_type": "siglip",
        "vision_config": sizes | {"image_size": SIZE, "patch_size": PATCH},
        "text_config": sizes | {"vocab_size": VOCABULARY, "max_position_embeddings": LENGTH},
    }
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "preprocessor_config.json").write_text(json.dumps({"image_mean": [0.5] * 3, "image_std": [0.5] * 3}))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox jumps over a lazy dog 0123456789"]),
        model_writer=(model := io.BytesIO()),
        model_type="char", vocab_size=VOCABULARY, pad_id=0, eos_id=1, unk_id=2, bos_id=-1, minloglevel=2,
    )  # fmt: skip
    (folder / "spiece.model").write_bytes(model.getvalue())
    return str(folder)


if __name__ == "__main__":
    write_preset(Path(sys.argv[1]))
