import numpy as np
import pytest
from scipy.spatial.distance import cdist

from tfzsl.data.classes import ClassTable
from tfzsl.reporting import diagnosis
from tfzsl.reporting.diagnosis import Finding, diagnose, largest_differences

SEEN = np.arange(60) < 45


def table(vectors, attributes=None):
    return ClassTable(tuple(map(str, range(len(vectors)))), np.asarray(vectors, np.float32), attributes)


def ordinary(width=40):
    return np.random.default_rng(0).random((60, width))


def planted(width=40):
    """Class 50 copies the seen class 3, 52 nearly copies the unseen 51, and 55 is like nothing."""
    vectors = ordinary(width)
    vectors[50] = vectors[3]
    vectors[52] = vectors[51] + 0.05 * vectors[0]
    vectors[55] = np.eye(width)[0]
    return vectors


def pairs(findings):
    return [(finding.index, finding.neighbour) for finding in findings]


def test_an_ordinary_table_has_no_findings():
    found = diagnose(table(ordinary()), SEEN)
    assert (found.blank, found.twins, found.strangers) == ([], [], [])


@pytest.mark.parametrize("scale", [1, 1e30, 1e-30])
def test_twins_and_strangers_are_found_at_any_scale(scale):
    found = diagnose(table(scale * planted()), SEEN)
    assert pairs(found.twins) == [(50, 3), (51, 52)]
    assert [finding.index for finding in found.strangers] == [55]


def test_thresholds_follow_a_table_whose_classes_are_all_alike():
    assert pairs(diagnose(table(planted() + 20), SEEN).twins) == [(50, 3), (51, 52)]


def test_the_search_gives_the_same_as_all_distances_at_once():
    distances = np.sqrt(2 * cdist(planted(), planted(), "cosine")) + np.diag(np.full(60, np.inf))
    found = diagnose(table(planted()), SEEN)
    assert found.usual_gap == pytest.approx(np.median(distances.min(axis=1)), abs=1e-5)
    assert found.usual_seen_gap == pytest.approx(np.median(distances[:45, :45].min(axis=1)), abs=1e-5)
    assert found.strangers == [Finding(55, distances[55, :45].argmin(), pytest.approx(distances[55, :45].min()))]


def test_the_approximate_search_for_huge_tables_finds_the_same(monkeypatch):
    exact = diagnose(table(planted(500)), SEEN)
    monkeypatch.setattr(diagnosis, "_EXACT_SEARCH_PRODUCTS", 0)
    approximate = diagnose(table(planted(500)), SEEN)
    assert approximate.usual_gap > exact.usual_gap
    assert approximate.twins == exact.twins
    assert [finding.index for finding in approximate.strangers] == [55]


def test_twins_are_found_when_every_class_has_one():
    vectors = np.concatenate([np.eye(4), np.eye(4) + 0.01])
    assert sorted(pairs(diagnose(table(vectors), np.arange(8) < 4).twins)) == [(4, 0), (5, 1), (6, 2), (7, 3)]


def test_seen_twins_are_not_reported():
    vectors = ordinary()
    vectors[1] = vectors[0]
    assert diagnose(table(vectors), SEEN).twins == []


def test_strangers_are_not_excused_by_each_other():
    vectors = ordinary()
    vectors[[55, 56]] = np.eye(40)[0]
    assert {finding.index for finding in diagnose(table(vectors), SEEN).strangers} == {55, 56}


def test_blank_descriptions_are_reported_as_such():
    vectors = ordinary()
    vectors[[2, 58, 59]] = 0
    found = diagnose(table(vectors), SEEN)
    assert (found.blank, found.twins, found.strangers) == ([58, 59], [], [])


@pytest.mark.parametrize("seen", [[True, True], [True, False], [False, False]])
def test_two_distinct_classes_have_no_findings(seen):
    found = diagnose(table(np.eye(2)), np.array(seen))
    assert (found.twins, found.strangers) == ([], [])


def test_differences_name_only_attributes_that_differ():
    classes = table([[0, 3, 4, 5], [4, 3, 0, 5]], ("furry", "big", "wet", "fast"))
    assert largest_differences(classes, Finding(0, 1, 0.8)) == ["furry", "wet"]
