import json
from pathlib import Path

import keras
import numpy as np
import pytest

from tfzsl import models

RELEASED = Path(__file__).parents[1] / "released" / "models"


@pytest.mark.parametrize("kind", [models.SSAE, models.CNZSL, models.ALE])
def test_a_model_that_a_release_saved_scores_as_it_did(kind):
    """Since then SSAE has another default slope, CN-ZSL another parameter, and ALE another module."""
    name, expected = kind.__name__.lower(), json.loads((RELEASED / "expected.json").read_text())
    model = keras.saving.load_model(RELEASED / f"{name}.keras")
    assert type(model) is kind
    np.testing.assert_allclose(model(np.array(expected["inputs"])), expected[name], atol=1e-4)
