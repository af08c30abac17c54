import numpy as np
import scipy.linalg
from toys import toy_arrays

from tfzsl.data import rows
from tfzsl.data.rows import BLOCK_ROWS, Rows
from tfzsl.data.spilled import SpilledRows
from tfzsl.models import statistics
from tfzsl.models.preparation.fitter import PreparationFitter

# Two blocks and part of a third, each with other classes.
FEATURES, LABELS, _ = toy_arrays(per_class=BLOCK_ROWS // 10)


def unit(values):
    return values / np.linalg.norm(values, axis=1, keepdims=True)


def test_root_and_whitening_match_a_direct_computation(monkeypatch):
    monkeypatch.setattr(statistics, "BLOCK_ROWS", 5)  # Of classes.
    features = np.abs(FEATURES) + 0.5
    layer = PreparationFitter(Rows(features), LABELS, None, None, narrow=0).layer(True, 2.0, 8.0)
    rooted = unit(np.sqrt(features.astype(np.float64)))
    within = np.concatenate([rooted[label == LABELS] - rooted[label == LABELS].mean(0) for label in range(24)])
    covariance = within.T @ within / len(within)
    whitener = np.linalg.inv(scipy.linalg.sqrtm(covariance + 2 * np.trace(covariance) / 12 * np.eye(12)))
    np.testing.assert_allclose(layer.apply(features), 8 * unit((rooted - rooted.mean(0)) @ whitener), atol=0.01)


def test_one_negative_value_in_any_block_rules_out_the_root():
    for row in (0, BLOCK_ROWS, -1):
        features = np.abs(FEATURES)
        features[row, 3] = -0.1
        assert PreparationFitter(Rows(features), LABELS, None, None, narrow=0).power == 1


def test_standardising_counts_every_block():
    layer = PreparationFitter(Rows(FEATURES), LABELS, True, None, narrow=0).layer(False, None, None)
    np.testing.assert_allclose(layer.apply(FEATURES), (FEATURES - FEATURES.mean(0)) / FEATURES.std(0), atol=1e-4)


def test_the_units_of_uneven_columns_do_not_matter():
    rescaled = (FEATURES * np.logspace(-3, 4, 12) + np.logspace(-2, 5, 12)).astype(np.float32)
    automatic = PreparationFitter(Rows(rescaled), LABELS, None, None, narrow=0).layer(True, 1.0, 1.0)
    reference = PreparationFitter(Rows(FEATURES), LABELS, True, None, narrow=0).layer(True, 1.0, 1.0)
    np.testing.assert_allclose(automatic.apply(rescaled), reference.apply(FEATURES), atol=1e-3)


def test_narrow_rows_keep_their_size_and_constant_columns_are_harmless():
    sizes = np.array([[1.0, 7], [2, 7], [3, 7], [10, 7]], np.float32)
    prepared = PreparationFitter(Rows(sizes), np.arange(4), None, None, narrow=16).layer(True, 1.0, 1.0).apply(sizes)
    assert (np.diff(prepared[:, 0]) > 0.05).all()


def test_large_results_go_to_disk_with_the_same_values(monkeypatch):
    monkeypatch.setattr(rows, "_IN_MEMORY_BYTES", 100)
    picked = np.arange(len(FEATURES) - 1, 0, -2)
    doubled = Rows(FEATURES, picked).mapped(lambda block: 2 * block)
    assert isinstance(doubled._array, SpilledRows) and len(list(doubled.blocks())) == 2
    np.testing.assert_array_equal(np.concatenate(list(doubled.blocks())), 2 * FEATURES[picked])


def test_the_centre_is_the_mean_of_the_classes_however_many_samples_each_has():
    features, labels = np.array([[1, 0]] * 9 + [[0, 1]], np.float32), np.array([0] * 9 + [2])
    layer = PreparationFitter(Rows(features), labels, False, 1.0, narrow=0).layer(True, None, None)
    np.testing.assert_allclose(layer.apply(features[-2:]), [[0.5, -0.5], [-0.5, 0.5]], atol=1e-6)
