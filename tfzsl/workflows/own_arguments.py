"""Checks the Keras objects among `tfzsl.train`'s arguments. Only a caller who has Keras loaded can give any."""

import os
from typing import TYPE_CHECKING, Any

from tfzsl.errors import InputError
from tfzsl.recipes.settings import Settings

if TYPE_CHECKING:
    from tfzsl.training.own_parts import OwnParts

_IN_OPTIMIZER = ("learning_rate", "momentum", "weight_decay", "schedule", "backbone_rate")


def take_objects(settings: dict[str, Any]) -> dict[str, Any]:
    """Moves out of `settings` an optimizer and a backbone that are not names."""
    names = [name for name in ("optimizer", "backbone") if not isinstance(settings.get(name), str | os.PathLike | None)]
    return {name: settings.pop(name) for name in names}


def checked_parts(objects: dict[str, Any], kind: type[Settings], given: dict[str, Any]) -> "OwnParts":
    import keras

    from tfzsl.backbones.own import adapt
    from tfzsl.training.own_parts import OwnParts

    callbacks, optimizer, backbone = (objects.get(name) for name in ("callbacks", "optimizer", "backbone"))
    callbacks = tuple(callbacks) if isinstance(callbacks, list | tuple) else () if callbacks is None else (callbacks,)
    for name, values, expected, advice in (
        ("callbacks", callbacks, keras.callbacks.Callback, "a list of keras.callbacks.Callback objects"),
        (
            "optimizer",
            [optimizer],
            keras.optimizers.Optimizer | None,
            "a name, or one such as keras.optimizers.AdamW()",
        ),
        ("backbone", [backbone], keras.Model | None, "a name, or a keras.Model"),
    ):
        if wrong := [value for value in values if not isinstance(value, expected)]:
            raise InputError(f"{name}: a {type(wrong[0]).__name__} cannot be used. Give {advice}.")
    if (callbacks or optimizer is not None) and not kind.takes_steps(given):
        raise InputError(
            f"{'callbacks' if callbacks else 'optimizer'}: this model is solved without steps. Leave it out."
        )
    overruled = (_IN_OPTIMIZER if optimizer is not None else ()) + (("weights",) if backbone is not None else ())
    if clash := [name for name in overruled if name in given]:
        owner = "backbone" if clash[0] == "weights" else "optimizer"
        raise InputError(f"{clash[0]}: does not apply to your own {owner}. Set it there, and leave it out here.")
    parts = OwnParts(callbacks, optimizer, None if backbone is None else adapt(backbone, given.get("image_size")))
    try:
        parts.fresh_optimizer()
    except Exception as error:  # A user's `get_config` may raise anything.
        raise InputError(f"optimizer: cannot be copied for each fit ({error}). Give it a `get_config`.") from error
    return parts


def backbone_settings(parts: "OwnParts") -> dict[str, Any]:
    """Returns the settings that stand for the user's backbone in the run's record."""
    record = None if parts.backbone is None else parts.backbone.record
    return (
        {"backbone": record["name"], "weights": record["weights"], "image_size": record["image_size"]} if record else {}
    )
