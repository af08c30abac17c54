import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tfzsl.evaluation.reliability import auroc, calibration_error
from tfzsl.evaluation.softmax_fit import FREE, POSITIVE, Choices, fit_weights


def test_the_calibration_error_of_four_answers():
    # Two at 0.95 and 1.0 of which one is right, and two at 0.3 that are both wrong.
    error = calibration_error(np.array([0.95, 1.0, 0.3, 0.3]), np.array([True, False, False, False]))
    assert error == pytest.approx((0.475 + 0.3) / 2)


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=30))
def test_auroc_is_scikit_learns(pairs):
    values, positive = map(np.array, zip(*pairs, strict=True))
    expected = pytest.approx(roc_auc_score(positive, values)) if len(set(positive)) == 2 else None
    assert auroc(values, positive) == expected


def test_two_classes_give_logistic_regression_and_a_harmful_term_gets_zero():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(500, 2)) * [1, 30]
    labels = (inputs @ [2, -0.05] + random.logistic(size=500) > 0).astype(int)
    choices = Choices([np.outer(column, [0, 1]) for column in inputs.T], labels, np.full(500, 1 / 500))
    expected = LogisticRegression(C=1e9, fit_intercept=False).fit(inputs, labels).coef_[0]
    np.testing.assert_allclose(fit_weights([choices], [FREE, FREE]), expected, rtol=0.01)
    assert fit_weights([choices], [POSITIVE, POSITIVE])[1] == 0
