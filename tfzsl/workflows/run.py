"""A checked run from start to end: features, the protocol, the test, and the files in its folder."""

from dataclasses import asdict
from typing import Any

import numpy as np

from tfzsl import devices
from tfzsl import run_layout as layout
from tfzsl.classifier import storage
from tfzsl.classifier.inputs import InputFormat
from tfzsl.classifier.keras_model import ScoreModel
from tfzsl.classifier.state import TrainingDigests
from tfzsl.classifier.unlabelled import with_unlabelled
from tfzsl.data.dataset import Dataset
from tfzsl.data.fingerprint import sample_digests
from tfzsl.data.folds import training_samples
from tfzsl.files import write_json
from tfzsl.progress import log
from tfzsl.recipes.settings import Settings
from tfzsl.reporting import boards
from tfzsl.serving.exportable import ExportableClassifier
from tfzsl.training import protocol
from tfzsl.training.cross_validation import objective
from tfzsl.training.workspace import Workspace
from tfzsl.workflows import features, results
from tfzsl.workflows.replacing import found, remove_files
from tfzsl.workflows.run_folder import CHECKPOINT_FILES, CLASSIFIER_FILES


@devices.advising_on_memory()
def fit_and_score(
    record: dict[str, Any], dataset: Dataset, settings: Settings, workspace: Workspace, unlabelled: Any = None
) -> ExportableClassifier:
    cluster, folder = workspace.cluster, workspace.folder
    if folder is not None and workspace.resume and (folder / layout.METRICS).exists():
        log.info("%s has already finished.", folder)
        return ExportableClassifier.load(folder)
    title = f"{record['model']} ({record['recipe']}) on {dataset.name}"
    log.info("Training %s. Device: %s", title, cluster.describe())
    for note in dataset.notes:
        log.warning("Note: %s", note)
    dataset, backbone = features.features_and_backbone(dataset, settings, workspace)
    trained = protocol.fit(training_samples(dataset), settings, backbone, workspace, len(dataset.split.tested) > 0)
    classifier = classifier_of(trained, dataset, settings)
    if unlabelled is not None:
        classifier = with_unlabelled(classifier, unlabelled, None, sample_digests(dataset, dataset.split.tested))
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


def classifier_of(trained: protocol.Trained, dataset: Dataset, settings: Settings) -> ExportableClassifier:
    final, digests = trained.calibrated, sample_digests(dataset, dataset.split.train)
    return ExportableClassifier(
        final.scorer,
        dataset.classes,
        dataset.seen,
        InputFormat.of(trained.samples.rows, dataset, trained.backbone),
        final.calibration,
        final.photos,
        TrainingDigests(digests.ravel(), np.tile(dataset.labels[dataset.split.train], len(digests))),
        settings.train_on_seen_test,
        dataset.is_demo,
    )
