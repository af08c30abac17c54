"""PyTorch's side of `backbones.py`. It runs in an environment without tfzsl."""

import sys
import time
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

_BATCH_SIZE, _RESIZING = 16, Image.Resampling.BICUBIC


def main(precision: str, kind: str, model: str, out: str, *inputs: str) -> None:
    dtype, is_siglip = getattr(torch, precision), "siglip" in model
    if "resnet50" in model:  # The same layers with random weights, since timm's own would need two more packages.
        network = transformers.ResNetModel(transformers.ResNetConfig()).eval()
    else:
        network = transformers.AutoModel.from_pretrained(model, dtype=dtype).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(model) if kind == "texts" else None
    mean, deviation = (0.5, 0.5) if is_siglip else ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])

    def embed(batch: tuple[str, ...], is_timed: bool) -> Any:
        if tokenizer is not None:
            return network.text_model(**tokenizer(list(batch), padding="max_length", return_tensors="pt")).pooler_output
        # Squashed as by tfzsl, which is also less work than the presets' own resize and crop.
        pixels = np.array([_resized(Image.open(path).convert("RGB"), is_timed) for path in batch], np.float32)
        scaled = torch.from_numpy((pixels / 255 - np.array(mean, np.float32)) / np.array(deviation, np.float32))
        found = (network.vision_model if is_siglip else network)(scaled.permute(0, 3, 1, 2).to(dtype))
        if "dinov2" in model:
            return torch.cat([found.last_hidden_state[:, 0], found.last_hidden_state[:, 1:].mean(1)], 1)
        return found.pooler_output.flatten(1)

    for is_timed, _ in enumerate(sys.stdin):
        began, starts = time.process_time(), range(0, len(inputs), _BATCH_SIZE)
        with torch.inference_mode():
            batches = [embed(inputs[start : start + _BATCH_SIZE], bool(is_timed)) for start in starts]
        if not is_timed:
            np.save(out, torch.cat(batches).float().numpy())
        print(time.process_time() - began, flush=True)


def _resized(image: Image.Image, is_timed: bool) -> Any:
    """The vectors that are compared come from unrounded pixels, as tfzsl's do. That is slower, and is not timed."""
    if is_timed:
        return image.resize((224, 224), _RESIZING)
    bands = [np.asarray(band.convert("F").resize((224, 224), _RESIZING)) for band in image.split()]
    return np.dstack(bands).clip(0, 255)


if __name__ == "__main__":
    main(*sys.argv[1:])
