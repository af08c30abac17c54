"""Backbones that have a text tower: one adapter a family, named as the `model_type` in its presets' config.

An adapter has `image_size(preset)`, `build(preset, shape, pretrained)`, `embed_texts(preset, texts)`,
`text_embedder(preset)`, `temperature(preset)` and `listed_cosines(preset, quantiles)`.
It loads Keras only inside these.
"""

import importlib
import pkgutil
from types import ModuleType

from tfzsl.formats.presets import is_preset, preset_json

DEFAULT_PRESET = "hf://google/siglip-base-patch16-224"


def family_of(name: str | None) -> ModuleType | None:
    """Returns the adapter of a backbone that has a text tower, and None for any other."""
    kind = preset_json(name, "config.json").get("model_type") if name and is_preset(name) else None
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    return importlib.import_module(f"{__name__}.{kind}") if kind in known else None
