"""A checked run from start to end: features, the protocol, the test, and the files in its folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tfzsl import devices
from tfzsl import run_layout as layout
from tfzsl.backbones.features import Extractor
from tfzsl.classifier import storage
from tfzsl.classifier.classifier import Classifier
from tfzsl.classifier.examples import Examples, TrainingDigests, read_unlabelled
from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.keras_model import ScoreModel
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import sample_digests
from tfzsl.data.folds import training_samples
from tfzsl.data.rows import subsample
from tfzsl.files import write_json
from tfzsl.progress import log
from tfzsl.recipes.settings import Settings
from tfzsl.reporting import boards
from tfzsl.training import protocol
from tfzsl.training.cross_validation import objective
from tfzsl.training.workspace import Workspace
from tfzsl.workflows import features, results
from tfzsl.workflows.replacing import found, remove_files
from tfzsl.workflows.run_folder import CHECKPOINT_FILES, CLASSIFIER_FILES

# Explanations show a class's most similar photos from among this many of its training photos.
_PHOTOS_TO_SHOW = 32


@devices.advising_on_memory()
def fit_and_score(
    record: dict[str, Any], dataset: Dataset, settings: Settings, workspace: Workspace, unlabelled: Any = None
) -> Classifier:
    cluster, folder = workspace.cluster, workspace.folder
    if folder is not None and workspace.resume and (folder / layout.METRICS).exists():
        log.info("%s has already finished.", folder)
        return Classifier.load(folder)
    title = f"{record['model']} ({record['recipe']}) on {dataset.name}"
    log.info("Training %s. Device: %s", title, cluster.describe())
    for note in dataset.notes:
        log.warning("Note: %s", note)
    dataset, backbone = features.features_and_backbone(dataset, settings, workspace)
    trained = protocol.fit(training_samples(dataset), settings, backbone, workspace, len(dataset.split.tested) > 0)
    classifier = classifier_of(trained, dataset, settings)
    if unlabelled is not None:
        classifier = _with_unlabelled(classifier, unlabelled, dataset)
    writes_to = folder if cluster.is_chief else None
    if writes_to is not None:
        remove_files(writes_to, found(writes_to, CLASSIFIER_FILES))  # A resumed run may have come this far before.
        storage.save(classifier, writes_to)
    classifier.metrics, outcome = results.assess(title, classifier, trained, dataset, settings)
    if writes_to is not None:
        if outcome is not None:
            results.publish(writes_to, outcome, classifier, trained)
        validation, shown = classifier.metrics["validation"], outcome.settings if outcome else asdict(settings)
        aim = {"objective": objective(validation, settings)} if "t1" in validation else {}
        boards.log_hparams(writes_to / layout.LOGS, record["model"], dataset.name, shown, validation | aim)
        boards.log_graph(writes_to / layout.LOGS, ScoreModel.of(classifier.scorer), classifier.feature_width)
        # The metrics come last, and mark the run as finished.
        write_json(writes_to / layout.METRICS, classifier.metrics)
        remove_files(writes_to, found(writes_to, CHECKPOINT_FILES))
    cluster.wait_for_workers()
    return classifier


def classifier_of(trained: protocol.Trained, dataset: Dataset, settings: Settings) -> Classifier:
    final, train = trained.calibrated, dataset.split.train
    digests, labels = sample_digests(dataset, train), dataset.labels[train]
    extractor = trained.backbone and Extractor(trained.backbone, int8=settings.int8)
    form, paths = InputFormat.of(trained.samples.rows, dataset, extractor), {}
    if dataset.images and extractor and not dataset.is_demo:
        shown = subsample(labels, _PHOTOS_TO_SHOW * int(dataset.seen.sum()))
        paths = {int(digests[0, at]): str(Path(dataset.images[train[at]]).absolute()) for at in shown}
    return Classifier(
        final.description,
        dataset.classes,
        dataset.seen,
        form,
        Examples.none(form.width),
        final.penalty,
        final.start,
        final.scaling,
        photo_paths=paths,
        trained_on=TrainingDigests(digests.ravel(), np.tile(labels, len(digests))),
        trained_on_seen_test=settings.train_on_seen_test,
        is_demo=dataset.is_demo,
    )


def _with_unlabelled(classifier: Classifier, inputs: Any, dataset: Dataset) -> Classifier:
    """The test samples stay out, so that the run's figures are inductive."""
    rows, digests = read_unlabelled(inputs, classifier.input_format, None)
    if (is_tested := np.isin(digests, sample_digests(dataset, dataset.split.tested))).any():
        log.warning("Test samples left out of the heap: %s. --transductive adapts to those.", f"{is_tested.sum():,}")
    return classifier.with_heap(rows.take(np.flatnonzero(~is_tested)), digests[~is_tested], says=True)
