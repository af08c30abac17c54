"""A checked run from start to end: features, the protocol, the test, and the files in its folder."""

from typing import Any

from tfzsl import devices
from tfzsl import run_layout as layout
from tfzsl.data.dataset import Dataset
from tfzsl.data.folds import training_samples
from tfzsl.files import write_json
from tfzsl.progress import log
from tfzsl.recipes.settings import Settings
from tfzsl.serving import storage
from tfzsl.serving.classifier import Classifier, load
from tfzsl.serving.storage import Parts
from tfzsl.training import protocol
from tfzsl.training.workspace import Workspace
from tfzsl.workflows import features, results
from tfzsl.workflows.replacing import found, remove_files
from tfzsl.workflows.run_folder import CHECKPOINT_FILES, CLASSIFIER_FILES


@devices.advising_on_memory()
def fit_and_score(record: dict[str, Any], dataset: Dataset, settings: Settings, workspace: Workspace) -> Classifier:
    cluster, folder = workspace.cluster, workspace.folder
    if folder is not None and workspace.resume and (folder / layout.METRICS).exists():
        log.info("%s has already finished.", folder)
        return load(folder)
    title = f"{record['model']} ({record['recipe']}) on {dataset.name}"
    log.info("Training %s. Device: %s", title, cluster.describe())
    for note in dataset.notes:
        log.info("Note: %s", note)
    dataset, backbone = features.features_and_backbone(dataset, settings, workspace)
    fitted = protocol.fit(training_samples(dataset), settings, backbone, workspace)
    final = fitted.calibrated
    parts = Parts.for_dataset(final.network, final.calibration, final.statistics, dataset, settings.train_on_seen_test)
    classifier = Classifier(parts)
    writes_to = folder if cluster.is_chief else None
    if writes_to is not None:
        remove_files(writes_to, found(writes_to, CLASSIFIER_FILES))  # A resumed run may have come this far before.
        storage.save(parts, writes_to)
    classifier.metrics, outcome = results.assess(title, record["model"], parts, fitted, dataset, settings)
    if writes_to is not None:
        if outcome is not None:
            results.publish(writes_to, outcome, parts, fitted, dataset, record["model"])
        # The metrics come last, and mark the run as finished.
        write_json(writes_to / layout.METRICS, classifier.metrics)
        remove_files(writes_to, found(writes_to, CHECKPOINT_FILES))
    cluster.wait_for_workers()
    return classifier
