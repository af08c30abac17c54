"""The Keras objects that a user brings to `tfzsl.train`."""

import json
from dataclasses import dataclass
from typing import Any

import keras

from tfzsl.backbones.backbone import Backbone


@dataclass(frozen=True)
class OwnParts:
    """Each is optional.

    Attributes:
        callbacks: Given to every `fit`: each validation fold's, then the refit's.
        optimizer: A pattern. Every `fit` gets a fresh copy.
        backbone: Stands in for one built by name.
    """

    callbacks: tuple[keras.callbacks.Callback, ...] = ()
    optimizer: keras.optimizers.Optimizer | None = None
    backbone: Backbone | None = None

    def fresh_optimizer(self) -> keras.optimizers.Optimizer | None:
        return None if self.optimizer is None else type(self.optimizer).from_config(self.optimizer.get_config())

    def record(self) -> dict[str, Any]:
        """Returns what a resumed run must share beyond its settings."""
        if self.optimizer is None:
            return {}
        config = {key: value for key, value in self.optimizer.get_config().items() if key != "name"}
        return {"own_optimizer": json.loads(json.dumps(config, default=repr))}
