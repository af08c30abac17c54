"""`tfzsl.prepare`: the steps on either side of `fit`, for those who write it themselves."""

import os
from functools import cached_property
from typing import Any

import numpy as np

from tfzsl.backbones.backbone import Backbone
from tfzsl.data.dataset import Dataset
from tfzsl.data.folds import Fold, Samples, make_folds, training_samples
from tfzsl.errors import InputError
from tfzsl.keras_files import copy_of
from tfzsl.models import ZeroShotModel
from tfzsl.recipes import overrides, preparing
from tfzsl.recipes.settings import Settings
from tfzsl.serving.classifier import Classifier
from tfzsl.serving.network import Network
from tfzsl.serving.storage import Parts
from tfzsl.training import deviation, protocol
from tfzsl.training.rehearsal import sources, text_score
from tfzsl.training.rehearsal.calibration import calibrate
from tfzsl.training.rehearsal.stage import Rehearsal
from tfzsl.training.validation import Selection, Validator, spread_probe
from tfzsl.training.workspace import Workspace
from tfzsl.workflows import features, own_arguments, preflight


class FittingData:
    """Samples and class vectors after a preparation that was fitted on them alone.

    Attributes:
        labels: `[samples]`, rows of `class_vectors`.
        class_vectors: `[classes, width]`, the table to build the model with.
    """

    def __init__(self, samples: Samples, settings: Settings) -> None:
        self._samples, self._settings = samples, settings
        self._prepared = preparing.prepare(samples, settings)
        self.labels: np.ndarray = self._prepared.samples.labels
        self.class_vectors = self._prepared.vectors

    @cached_property
    def features(self) -> np.ndarray:
        """`[samples, width]`."""
        return self._prepared.samples.rows.read(slice(None))

    def _network(self, model: Any, argument: str) -> Network:
        if not isinstance(model, ZeroShotModel) or not model.built:
            raise InputError(f"{argument}: is not a fitted ZeroShotModel. Call its `fit` first.")
        own_table = model.class_vectors.numpy()
        same = own_table.shape == self.class_vectors.shape and np.allclose(own_table, self.class_vectors, atol=1e-6)
        if not same or model.feature_width != self._prepared.feature_width:
            source = "prepared.validation" if argument == "validation_model" else "prepared"
            raise InputError(f"{argument}: was fitted on other data. Use {source}.class_vectors and {source}.features.")
        return self._prepared.network(copy_of(model))


class PreparedData(FittingData):
    """A dataset's training samples, prepared. It holds the test samples back."""

    def __init__(self, dataset: Dataset, settings: Settings, backbone: Backbone | None) -> None:
        super().__init__(sources.weighted(training_samples(dataset), settings)[0], settings)
        self._dataset, self._backbone = dataset, backbone

    @cached_property
    def validation(self) -> FittingData:
        """The same for a fold that leaves some classes out. A model fitted on it gives the penalty."""
        return FittingData(self._fold.fitting, self._settings)

    @cached_property
    def _fold(self) -> Fold:
        return make_folds(self._samples, 1, self._settings.validation_share, self._settings.seed)[0]

    def classifier(self, model: ZeroShotModel, validation_model: ZeroShotModel | None = None) -> Classifier:
        """Joins a model to this preparation, the backbone and the named classes.

        Args:
            model: Fitted on `features`, `labels` and `class_vectors`.
            validation_model: Fitted likewise on `validation`. Without it the penalty is the `penalty` setting,
                or 0, and there are no probabilities.
        """
        network, settings, selection = self._network(model, "model"), self._settings, Selection({}, [], [])
        if validation_model is not None:
            rehearsed, fold = self.validation._network(validation_model, "validation_model"), self._fold
            spread = spread_probe(rehearsed, fold.fitting, settings).score_spread()
            scored = Validator(rehearsed, fold.held_out, settings).score()
            selection = Selection({}, [scored], [spread], rehearsals=[Rehearsal(fold, rehearsed)])
            if self._samples.text_width:
                selection = text_score.with_chosen_text(selection, settings)
                network = text_score.with_text_score(network, self._samples, selection, settings)
        final = calibrate(network.with_parts(backbone=self._backbone), self._samples, selection, settings)
        described = (self._dataset, settings.train_on_seen_test)
        return Classifier(Parts.for_dataset(final.network, final.calibration, final.statistics, *described))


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
    dataset, backbone = features.features_and_backbone(dataset, resolved, Workspace(own=own))
    resolved = deviation.settled(resolved, protocol.folds_for(training_samples(dataset), resolved))
    return PreparedData(dataset, resolved, backbone)
