import numpy as np
import pytest
from toys import QUICK, toy_dataset

import tfzsl
from tfzsl.data import rows
from tfzsl.data.spilled import SpilledRows


@pytest.mark.parametrize("seed", range(5))
def test_any_selection_reads_as_from_the_array(seed):
    random = np.random.default_rng(seed)
    array = random.normal(size=(50, random.integers(1, 9))).astype(np.float32)
    spilled = SpilledRows(np.split(array, [7, 30]), array.shape[1])
    assert spilled.shape == array.shape
    scattered = random.integers(50, size=(3, 20))
    for indices in (scattered, np.sort(scattered), np.arange(50), np.arange(50)[::-1], np.arange(0)):
        np.testing.assert_array_equal(spilled[indices], array[indices])


def test_a_row_past_the_end_is_refused():
    with pytest.raises(IndexError, match="last of 3"):
        SpilledRows([np.ones((3, 2))], 2)[np.array([2, 3])]


def test_training_from_the_file_gives_the_result_from_memory(monkeypatch, trained):
    expected = trained("iciness").metrics
    monkeypatch.setattr(rows, "_IN_MEMORY_BYTES", 0)
    assert tfzsl.train("iciness", toy_dataset(), **QUICK["iciness"]).metrics == expected
