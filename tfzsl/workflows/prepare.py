"""`tfzsl.prepare`: the steps on either side of `fit`, for those who write it themselves."""

import os
from functools import cached_property
from typing import Any

import numpy as np

from tfzsl.backbones.backbone import Backbone
from tfzsl.classifier.classifier import Classifier
from tfzsl.classifier.scorer import Scorer
from tfzsl.data.dataset import Dataset
from tfzsl.data.folds import Fold, Samples, split_by_class, training_samples
from tfzsl.errors import InputError
from tfzsl.keras_files import copy_of
from tfzsl.models import ZeroShotModel
from tfzsl.recipes import overrides, preparing
from tfzsl.recipes.settings import ModelSettings
from tfzsl.training import protocol, sources, text_score
from tfzsl.training.calibration import calibrate
from tfzsl.training.cross_validation import Selection, cross_validate
from tfzsl.training.fitter import model_scorer
from tfzsl.training.workspace import Workspace
from tfzsl.workflows import features, own_arguments, preflight
from tfzsl.workflows.run import classifier_of


class FittingData:
    """Samples and class vectors after a preparation that was fitted on them alone.

    Attributes:
        labels: `[samples]`, rows of `class_vectors`.
        class_vectors: `[classes, width]`, the table to build the model with.
    """

    def __init__(self, samples: Samples, settings: ModelSettings) -> None:
        self._samples, self._settings = samples, settings
        self._prepared = preparing.prepare(samples, settings)
        self.labels: np.ndarray = self._prepared.samples.labels
        self.class_vectors = self._prepared.vectors

    @cached_property
    def features(self) -> np.ndarray:
        """`[samples, width]`."""
        return self._prepared.samples.rows.read(slice(None))

    def _scorer(self, model: Any, argument: str) -> Scorer:
        if not isinstance(model, ZeroShotModel) or not model.built:
            raise InputError(f"{argument}: is not a fitted ZeroShotModel. Call its `fit` first.")
        own_table = model.class_vectors.numpy()
        same = own_table.shape == self.class_vectors.shape and np.allclose(own_table, self.class_vectors, atol=1e-6)
        if not same or model.feature_width != self._prepared.feature_width:
            source = "prepared.validation" if argument == "validation_model" else "prepared"
            raise InputError(f"{argument}: was fitted on other data. Use {source}.class_vectors and {source}.features.")
        return model_scorer(self._prepared.term(copy_of(model)), self._samples, self._settings)


class PreparedData(FittingData):
    """A dataset's training samples, prepared. It holds the test samples back."""

    def __init__(self, dataset: Dataset, settings: ModelSettings, backbone: Backbone | None) -> None:
        super().__init__(sources.weighted(training_samples(dataset), settings)[0], settings)
        self._dataset, self._backbone = dataset, backbone

    @cached_property
    def validation(self) -> FittingData:
        """The same for a fold that leaves some classes out. A model fitted on it gives the penalty."""
        return FittingData(self._fold.fitting, self._settings)

    @cached_property
    def _fold(self) -> Fold:
        return split_by_class(self._samples, 1, self._settings.validation_share, self._settings.seed)[0]

    def classifier(self, model: ZeroShotModel, validation_model: ZeroShotModel | None = None) -> Classifier:
        """Joins a model to this preparation, the backbone and the named classes.

        Args:
            model: Fitted on `features`, `labels` and `class_vectors`.
            validation_model: Fitted likewise on `validation`. Without it the penalty is the `penalty` setting,
                or 0, and there are no probabilities.
        """
        scorer, settings, selection = self._scorer(model, "model"), self._settings, Selection()
        if validation_model is not None:
            fitted = self.validation._scorer(validation_model, "validation_model")
            selection = Selection(results=cross_validate(lambda _: (fitted, None), [self._fold]))
            selection = text_score.with_chosen_text(selection, settings)
        final = calibrate(scorer, self._samples, selection, settings)
        return classifier_of(protocol.Trained(final, selection, self._samples, self._backbone), self._dataset, settings)


def prepare(
    model: str | type,
    data: Dataset | str | os.PathLike[str] | None = None,
    *,
    recipe: str | None = None,
    **settings: Any,
) -> PreparedData:
    """Prepares a dataset's training samples as `tfzsl.train` would for this model. The arguments are `train`'s.

    Example:
        >>> prepared = tfzsl.prepare("ssae", data)
        >>> model = tfzsl.models.SSAE(prepared.class_vectors)
        >>> model.compile(optimizer="adam")
        >>> model.fit(prepared.features, prepared.labels, epochs=5)
        >>> prepared.classifier(model).evaluate(data)
    """
    objects = own_arguments.take_objects(settings)
    recipe, given = overrides.gather(model, recipe, None, settings)
    own = own_arguments.checked_parts(objects, overrides.method(model), given)
    given |= own_arguments.backbone_settings(own)
    if given.get("deep"):
        raise InputError("deep: prepare gives fixed features. To fine-tune a backbone, use tfzsl.train.")
    dataset, resolved = preflight.load_and_check(model, data, recipe, given)
    if not isinstance(resolved, ModelSettings):
        raise InputError("model: names has no model to fit. Use tfzsl.train.")
    dataset, backbone = features.features_and_backbone(dataset, resolved, Workspace(own=own))
    return PreparedData(dataset, resolved, backbone)
