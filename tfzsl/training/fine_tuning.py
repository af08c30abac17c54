"""Fine-tunes a backbone, as a step before any method."""

import keras

from tfzsl.backbones.backbone import Backbone
from tfzsl.data.folds import Samples
from tfzsl.models.preparation.layer import Preparation
from tfzsl.recipes.fine_tuning import HeadSettings, like_batch_norm
from tfzsl.recipes.settings import ModelSettings
from tfzsl.training.trainer import Trainer
from tfzsl.training.workspace import Workspace


def fine_tuned(samples: Samples, settings: ModelSettings, start: Backbone, workspace: Workspace, name: str) -> Backbone:
    """Each batch's features are normalised by their own statistics.

    A preparation that was fitted beforehand goes stale as soon as the backbone moves, and whitening magnifies that.
    """
    layer, epsilon = like_batch_norm(samples)

    def normalising() -> list[keras.layers.Layer]:
        batch_norm = keras.layers.BatchNormalization(center=False, scale=False, epsilon=epsilon)
        batch_norm.build((None, start.width))
        return [batch_norm, Preparation(start.width, length=1.0)]

    trainer = Trainer(samples, HeadSettings.of(settings), workspace, layer).on_images(start, normalising)
    trainer.run(name, settings.epochs)
    assert trainer.backbone is not None
    return trainer.backbone
