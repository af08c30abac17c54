"""The measures of `photos.py`. Every classifier has its defaults, and test photos choose nothing."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

import tfzsl
from tfzsl.backbones.image_text import family_of
from tfzsl.data.dataset import Split
from tfzsl.evaluation.metrics import harmonic_mean, per_class_accuracy
from tfzsl.evaluation.reliability import auroc, calibration_error
from tfzsl.formats.images import find_images

Figures = dict[str, str]


class Trial:
    def __init__(self, folder: Path, backbone: str, model: str, strangers: Path | None) -> None:
        self._folder, self._backbone, self._model, self._strangers = folder, backbone, model, strangers
        self._data = tfzsl.load_dataset(folder, unseen=folder / "unseen.txt", text_tower=bool(family_of(backbone)))
        self._names, tested = np.array(self._data.classes.names), self._data.split.tested
        self._truth, self._is_seen = self._names[self._data.labels[tested]], self._data.seen[self._data.labels[tested]]
        self._unseen = self._names[~self._data.seen].tolist()

    def names(self) -> Figures:
        return {"T1 / H": self._t1_and_h(self._classifier)}

    def codes(self) -> Figures:
        """Names that say nothing, against the same features and attributes without a text tower."""
        classes, random = self._data.classes, np.random.default_rng(0)
        codes = tuple(f"SKU-{number}" for number in 1000 + random.permutation(9000)[: len(classes)])
        coded = self._trained(replace(self._data, classes=replace(classes, names=codes)))
        features = coded.features(self._data.images)
        plain = replace(self._data, classes=replace(classes, awaits_tower=False), features=features)
        alone = tfzsl.train(self._model, plain, standardise=False)
        found = {"codes for names": coded.metrics or {}, "attributes alone": alone.metrics or {}}
        return {name: f"{metrics['t1']:.1f} / {metrics['h']:.1f}" for name, metrics in found.items()}

    def examples(self) -> Figures:
        photos = {name: find_images(self._folder / "train" / name)[:3] for name in self._unseen}
        figures, undescribed = {"description": self._t1_and_h(self._classifier)}, self._classifier.without(self._unseen)
        for count in (1, 3):
            given = {name: paths[:count] for name, paths in photos.items()}
            figures[f"{count} alone"] = self._t1_and_h(undescribed.with_examples(given))
            figures[f"{count} and description"] = self._t1_and_h(self._classifier.with_examples(given))
        data, added = self._data, [(str(path), name) for name, paths in photos.items() for path in paths]
        labels = np.append(data.labels, [data.classes.names.index(name) for _, name in added])
        train = np.append(data.split.train, np.arange(len(data.labels), len(labels)))
        images = (*(data.images or ()), *(path for path, _ in added))
        retrained = replace(
            data, labels=labels, images=images, groups=None, split=Split(train, data.split.tested, train[:0])
        )
        return figures | {"retrained with 3": self._t1_and_h(self._trained(retrained))}

    def unknowns(self) -> Figures:
        assert self._strangers is not None, "unknowns needs --strangers"
        answer = self._classifier.predict(self._features, 1, reject=0.05)
        assert answer.probabilities is not None and answer.unknown is not None
        confidence, is_right = answer.probabilities[:, 0], np.ravel(answer.classes) == self._truth
        caught = self._classifier.predict(self._features_of(find_images(self._strangers)), 1, reject=0.05).unknown
        unlisted = self._unseen[::2]
        fewer = self._classifier.without(unlisted)
        # How many rates a photo outlasts ranks it as --reject does.
        kept = sum(~np.array(fewer.predict(self._features, 1, reject=rate).unknown) for rate in np.arange(1, 100) / 100)
        lost = " / ".join(
            f"{100 * answer.unknown[part].mean():.1f}" for part in (slice(None), self._is_seen, ~self._is_seen)
        )
        return {
            "calibration error": f"{calibration_error(confidence, is_right):.3f}",
            "AUROC, right from wrong": f"{auroc(confidence, is_right):.2f}",
            "lost: all / seen / unseen": lost,
            "unrelated caught": f"{100 * np.mean(np.array(caught)):.1f}",
            "AUROC, unlisted classes": f"{auroc(np.array(kept), ~np.isin(self._truth, unlisted)):.2f}",
        }

    @cached_property
    def _classifier(self) -> tfzsl.Classifier:
        return self._trained(self._data)

    @cached_property
    def _features(self) -> np.ndarray:
        return self._features_of([(self._data.images or ())[sample] for sample in self._data.split.tested])

    def _features_of(self, images: list[Any]) -> np.ndarray:
        return self._classifier.features(images)

    def _trained(self, data: tfzsl.Dataset) -> tfzsl.Classifier:
        return tfzsl.train(self._model, data, backbone=self._backbone)

    def _t1_and_h(self, classifier: tfzsl.Classifier) -> str:
        """The classes count as seen or unseen as they were in the first training."""
        among_all, among_unseen = (
            np.ravel(each.predict(self._features, 1).classes) for each in (classifier, classifier.only(self._unseen))
        )
        s, u = (per_class_accuracy(self._truth[part], among_all[part]) for part in (self._is_seen, ~self._is_seen))
        t1 = per_class_accuracy(self._truth[~self._is_seen], among_unseen[~self._is_seen])
        return f"{t1:.1f} / {harmonic_mean(u, s):.1f}"
