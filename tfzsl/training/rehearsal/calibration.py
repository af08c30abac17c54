"""Takes a refitted network's penalty, temperature and statistics from the validation folds."""

from dataclasses import dataclass, replace

import numpy as np

from tfzsl.backbones.image_text import family_of
from tfzsl.data.folds import Samples
from tfzsl.evaluation.reliability import ScoreTable
from tfzsl.evaluation.softmax_fit import POSITIVE, Episode, even_groups, fit_weights
from tfzsl.recipes.preparing import sample_preparation
from tfzsl.recipes.settings import Settings
from tfzsl.serving.network import Network
from tfzsl.serving.ranking import Calibration
from tfzsl.serving.statistics import Statistics
from tfzsl.training.rehearsal.examples import rehearse_examples
from tfzsl.training.rehearsal.stage import embedded_classes, score_table, thinned
from tfzsl.training.validation import Selection, final_penalty, spread_probe

_PROBES = 600


@dataclass(frozen=True, eq=False)
class Calibrated:
    """`held_out` is the first fold's samples, scored on the scale of `network`."""

    network: Network
    calibration: Calibration
    statistics: Statistics | None = None
    held_out: ScoreTable | None = None


def calibrate(network: Network, samples: Samples, selection: Selection, settings: Settings) -> Calibrated:
    if not selection.rehearsals:
        calibration = Calibration(final_penalty(selection, network, samples, settings), settings.sigmoid_scores)
        return Calibrated(network, calibration) if settings.learns else _as_pretrained(network, samples, calibration)
    spread = spread_probe(network, samples, settings).score_spread()
    calibration = Calibration(final_penalty(selection, network, samples, settings, spread), settings.sigmoid_scores)
    folds, gaps = [], []
    for rehearsal, fold_spread in zip(selection.rehearsals, selection.spreads, strict=False):
        # A refitted network has seen more classes and steps, and its scores may be larger.
        is_rescaled = settings.learns and not settings.sigmoid_scores and spread and fold_spread
        ratio = spread / fold_spread if is_rescaled else 1.0
        fitting, held_out = rehearsal.fold.fitting, thinned(rehearsal.fold.held_out)
        rehearsed = _with_photo_space(rehearsal.network, fitting, settings)
        table, trained = (score_table(rehearsed, calibration, each) for each in (held_out, _probes(fitting)))
        gaps.append(ratio * _optimism(trained, table, calibration.penalty / ratio) if table.is_seen.any() else 0.0)
        scaled = replace(table, scores=table.scores * ratio, baseline=table.baseline * ratio)
        folds.append((scaled, np.asarray(rehearsed.photo_points(held_out.rows.read(slice(None))))))
    tables = [table for table, _ in folds]
    temperature = _temperature(tables, calibration.penalty)
    probes, trained_ids = _probes(samples), np.flatnonzero(samples.seen)
    statistics = Statistics(
        embedded_classes(network, samples.vectors[samples.seen]).mean(axis=0, keepdims=True),
        *rehearse_examples(folds, calibration.penalty, temperature),
        evidence=np.concatenate([_evidence(table) for table in tables]),
        trained_names=np.array(samples.names)[trained_ids],
        trained_counts=np.bincount(samples.labels)[trained_ids] * settings.learns,
        probes=probes.rows.read(slice(None)),
        probe_classes=np.searchsorted(trained_ids, probes.labels),
        optimism=np.array(max(float(np.mean(gaps)), 0.0) * settings.learns),
    )
    network = _with_photo_space(network, samples, settings)
    return Calibrated(network, replace(calibration, temperature=temperature), statistics, tables[0])


def _as_pretrained(network: Network, samples: Samples, calibration: Calibration) -> Calibrated:
    """With nothing to validate on, the backbone's family has to speak for it."""
    assert network.backbone is not None
    if (family := family_of(name := network.backbone.record["name"])) is None:
        return Calibrated(network, calibration)
    average = embedded_classes(network, samples.vectors).mean(axis=0, keepdims=True)
    statistics = Statistics(
        average, np.array(list(family.EXAMPLE_WEIGHTS)), np.array(list(family.EXAMPLE_WEIGHTS.values()))
    )
    return Calibrated(network, replace(calibration, temperature=family.temperature(name)), statistics)


def _with_photo_space(network: Network, samples: Samples, settings: Settings) -> Network:
    own = network.sample_preparation
    if own.whiten and own.rank is None:
        return network
    return network.with_parts(photo_space=sample_preparation(samples, Settings(deviation=settings.deviation)))


def _temperature(tables: list[ScoreTable], penalty: float) -> float:
    episodes = [
        Episode([table.scores - penalty * table.seen], table.labels, even_groups(table.labels, table.is_seen))
        for table in tables
    ]
    # A model that is no better than chance gets nearly even probabilities.
    widest = 100 * max(float(np.ptp(table.scores)) for table in tables) or 1.0
    return float(1 / max(fit_weights(episodes, [POSITIVE])[0], 1 / widest))


def _evidence(table: ScoreTable) -> np.ndarray:
    best = [table.scores[:, group].max(axis=1) for group in (table.seen, ~table.seen)]
    return np.stack([*best, table.is_seen, even_groups(table.labels, table.is_seen)], axis=1)


def _optimism(trained: ScoreTable, held_out: ScoreTable, penalty: float) -> float:
    """Returns the margin that training samples have to win by to be right as often as held-out ones."""
    known, new = _margins(trained, penalty), _margins(held_out, penalty)
    # Where nothing is missed, any smaller margin would do as well, and the means settle it.
    return float(min(np.quantile(known, np.mean(new < 0)), known.mean() - new.mean()))


def _margins(table: ScoreTable, penalty: float) -> np.ndarray:
    scores, is_own = table.scores - penalty * table.seen, table.labels[:, None] == np.arange(len(table.seen))
    return (scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1))[table.is_seen]


def _probes(samples: Samples) -> Samples:
    return thinned(samples, _PROBES, together=1)
