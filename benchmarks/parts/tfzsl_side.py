"""tfzsl's side of `backbones.py`. It embeds as `extract` and `train` do, without the cache."""

import sys
import time

import numpy as np

from tfzsl.backbones.building import build_backbone
from tfzsl.backbones.features import Extractor
from tfzsl.backbones.image_text import siglip


def main(precision: str, kind: str, model: str, out: str, *inputs: str) -> None:
    if kind == "texts":
        embed = siglip.text_embedder(f"hf://{model}")
    else:
        extractor = Extractor(build_backbone(f"hf://{model}", "pretrained", 224), int8=precision == "int8")
    for _ in sys.stdin:
        began = time.process_time()
        # A round stands for part of a long job, for which batch norm is folded.
        np.save(out, np.concatenate(list(embed(inputs) if kind == "texts" else extractor.computed(inputs, 10_000))))
        print(time.process_time() - began, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
