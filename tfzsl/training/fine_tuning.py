"""Fine-tunes a backbone as a step before any method: it trains with a head, which is then dropped."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tfzsl.backbones.backbone import Backbone
from tfzsl.classifier.terms.model import ModelTerm
from tfzsl.data.folds import Samples
from tfzsl.models import ICINESS
from tfzsl.models.linear_start import start_as_linear
from tfzsl.recipes.linear_network import MEASURED_SAMPLES, solved
from tfzsl.recipes.preparing import Prepared
from tfzsl.recipes.settings import DeepSettings, GradientSettings, ModelSettings, Settings, StepSettings
from tfzsl.training.trainer import trainer_for
from tfzsl.training.workspace import Workspace

_UNITS = 512
_COSINE_SCALE = 20.0
_HEAD: dict[str, Any] = {
    "fusion_units": (_UNITS,),
    "activation": "square",
    "first_layer_deviation": 0.02,
    "first_layer_bias": 0.0,
    "output_deviation": None,
    "hard_negatives": True,
    "softmax_weight": 1.0,
}


@dataclass(frozen=True, kw_only=True)
class HeadSettings(GradientSettings):
    """An ICINESS network that starts as a multiple of the cosine with each predicted prototype."""

    @classmethod
    def of(cls, run: ModelSettings) -> Self:
        return cls(
            **run.values_of(Settings) | run.values_of(StepSettings) | run.values_of(DeepSettings), class_length=None
        )

    @property
    def reads_unseen_vectors(self) -> bool:
        return False

    def build(self, prepared: Prepared) -> ModelTerm:
        projection, _, prototypes = solved(prepared, _UNITS // 2)
        prototypes /= np.maximum(np.linalg.norm(prototypes, axis=1, keepdims=True), 1e-12)
        some = prepared.samples.at_most(MEASURED_SAMPLES)
        own_cosine = float(np.mean(np.sum(some.rows.read(slice(None)) @ projection * prototypes[some.labels], axis=1)))
        model = ICINESS(prototypes, prepared.feature_width, **_HEAD)
        start_as_linear(model, projection, _COSINE_SCALE, -_COSINE_SCALE * own_cosine)
        return prepared.term(model)


def fine_tuned(samples: Samples, settings: ModelSettings, start: Backbone, workspace: Workspace, name: str) -> Backbone:
    trainer = trainer_for(samples, HeadSettings.of(settings), workspace, start)
    trainer.run(name, settings.epochs)
    assert trainer.backbone is not None
    return trainer.backbone
