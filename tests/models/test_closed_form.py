import keras
import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist, pdist
from sklearn.kernel_ridge import KernelRidge
from toys import toy_arrays

from tfzsl.data.rows import BLOCK_ROWS
from tfzsl.models import ESZSL, Prototypes

# The seen classes fill two blocks and part of a third, and two of them lie across an edge.
FEATURES, LABELS, VECTORS = toy_arrays(classes=14, per_class=BLOCK_ROWS // 4 - 3)
X, Y, SEEN = FEATURES[LABELS >= 4].astype(np.float64), LABELS[LABELS >= 4], VECTORS[4:].astype(np.float64)


def test_eszsl_matches_its_formula():
    model = ESZSL(VECTORS, feature_ridge=0.5, class_ridge=0.2)
    model.fit(X, Y)
    gamma, lam = 0.5 * np.trace(X.T @ X) / 12, 0.2 * np.trace(SEEN.T @ SEEN) / 5
    v = np.linalg.inv(X.T @ X + gamma * np.eye(12)) @ X.T @ np.eye(10)[Y - 4] @ SEEN
    v = v @ np.linalg.inv(SEEN.T @ SEEN + lam * np.eye(5))
    np.testing.assert_allclose(model(FEATURES), FEATURES @ v @ VECTORS.T, atol=1e-5)


def test_prototypes_match_scikit_learn_with_each_class_really_left_out():
    model = Prototypes(VECTORS, kernel_width=2.0, kernel_ridge=0.1)
    model.fit(X, Y)
    means = np.array([X[label == Y].mean(axis=0) for label in range(4, 14)])
    kernel = np.exp(-cdist(VECTORS, SEEN, "sqeuclidean") / np.median(pdist(SEEN, "sqeuclidean")) / 2)

    def predicted(classes, kept):
        return (
            KernelRidge(alpha=0.1, kernel="precomputed")
            .fit(kernel[4:][kept][:, kept], means[kept])
            .predict(classes[:, kept])
        )

    errors = np.array([means[i] - predicted(kernel[4 + i][None], np.arange(10) != i)[0] for i in range(10)])
    trust = np.linalg.inv(scipy.linalg.sqrtm(np.eye(12) + 0.3 * errors.T @ errors / (np.sum(errors**2) / 10)))
    prototypes = predicted(kernel, np.ones(10, bool)) @ trust
    expected = FEATURES @ trust @ (prototypes / np.linalg.norm(prototypes, axis=1, keepdims=True) ** 1.25).T
    np.testing.assert_allclose(model(FEATURES), expected, atol=2e-4)


@pytest.mark.parametrize("kind", [ESZSL, Prototypes])
def test_saved_model_scores_the_same_and_an_unfitted_one_says_so(kind, tmp_path):
    model = kind(VECTORS)
    with pytest.raises(ValueError, match="Call `fit` first"):
        model(FEATURES)
    model.fit(X, Y)
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")(FEATURES), model(FEATURES))


@pytest.mark.parametrize("kind", [ESZSL, Prototypes])
def test_a_sample_weight_counts_as_so_many_repeats(kind):
    features, labels, vectors = toy_arrays(classes=6, per_class=BLOCK_ROWS // 2 - 3, noise=2.0)
    repeats = np.random.default_rng(0).integers(0, 4, len(labels)) * (labels > 0)
    weighted, repeated = kind(vectors), kind(vectors)
    with pytest.warns(UserWarning, match="without validation_split"):
        weighted.fit(features, labels, sample_weight=repeats, epochs=3, validation_split=0.5)
    repeated.fit(features.repeat(repeats, axis=0), labels.repeat(repeats))
    expected = np.asarray(repeated(features))
    np.testing.assert_allclose(weighted(features), expected, atol=1e-3 * np.abs(expected).max())
    with pytest.raises(ValueError, match="none negative"):
        kind(vectors).fit(features, labels, sample_weight=-repeats)
