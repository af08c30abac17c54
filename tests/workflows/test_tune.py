import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import keras_tuner
import numpy as np
import pytest
from own_method import Bilinear
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import QUICK, toy_dataset

import tfzsl
from tfzsl.recipes.overrides import resolve
from tfzsl.training import protocol
from tfzsl.workflows import results

DATA = toy_dataset(noise=2.0)


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr(results, "publish", lambda *_: None)


def trials_of(folder):
    return json.loads((folder / "search.json").read_text())["trials"]


@pytest.fixture
def tried(monkeypatch):
    """Records each trial's settings. To save time, all share the first one's scores, with fewer right at high noise."""
    select, settings_seen, first = protocol.select, [], []

    def quick_select(folds, settings, *rest):
        settings_seen.append(settings)
        first.extend([] if first else [select(folds, settings, *rest)])
        result = first[0].results[0]
        guesses = result.scored.unseen_class.copy()
        guesses[: int(len(guesses) * getattr(settings, "class_noise", 0))] = -1
        return replace(first[0], results=[replace(result, scored=replace(result.scored, unseen_class=guesses))])

    monkeypatch.setattr(protocol, "select", quick_select)
    return settings_seen


def test_the_best_trial_is_refitted_and_its_config_trains_the_same_model(tmp_path):
    tuned = tfzsl.tune("prototypes", DATA, tmp_path, search="random", trials=3, folds=2, objective="t1", photos=False)
    trials = trials_of(tmp_path)
    assert len(trials) == 3 and trials[0]["drawn"] == {}
    assert tuned.metrics["validation"]["t1"] == max(trial["figure"] for trial in trials)
    assert tfzsl.train("prototypes", DATA, config=tmp_path / "best.toml").metrics == tuned.metrics
    assert len(list((tmp_path / "trials").glob("*/hparams/*"))) == 3


@pytest.mark.parametrize("search", ["bayesian", "hyperband"])
def test_a_killed_search_resumes_without_repeating_a_trial(search, tried, tmp_path, monkeypatch):
    options = QUICK["ssae"] | {"search": search, "trials": 7}
    tfzsl.tune("ssae", DATA, tmp_path / "whole", **options)
    whole, select = list(tried), protocol.select
    tried.clear()
    monkeypatch.setattr(protocol, "select", lambda *a: select(*a) if len(tried) < 3 else signal_ctrl_c())
    with pytest.raises(KeyboardInterrupt):
        tfzsl.tune("ssae", DATA, tmp_path / "killed", **options)
    monkeypatch.setattr(protocol, "select", select)
    with pytest.raises(tfzsl.InputError, match="--resume"):
        tfzsl.tune("ssae", DATA, tmp_path / "killed", **options)
    tfzsl.tune("ssae", DATA, tmp_path / "killed", resume=True, **options)
    assert tried == whole
    assert {settings.learning_rate for settings in tried} == {options["learning_rate"]}
    assert ({settings.epochs for settings in tried} == {3}) == (search == "bayesian")
    best = tomllib.loads((tmp_path / "killed" / "best.toml").read_text())
    assert best.get("class_noise", tried[0].class_noise) == pytest.approx(min(s.class_noise for s in tried), abs=0.1)


def signal_ctrl_c():
    raise KeyboardInterrupt


def test_a_time_budget_ends_the_search(tried, tmp_path):
    tfzsl.tune("iciness", DATA, tmp_path, minutes=1e-9, **QUICK["iciness"])
    assert len(trials_of(tmp_path)) == 1


def test_failed_trials_are_reported_and_all_failing_is_an_error(tmp_path, caplog):
    with pytest.raises(tfzsl.TrainingError, match=r"All 2 trials failed.*diverged"):
        tfzsl.tune("ssae", DATA, tmp_path, trials=2, **QUICK["ssae"] | {"optimizer": "sgd", "learning_rate": 1e6})
    assert "Trial 2 failed" in caplog.text and not (tmp_path / "best.toml").exists()


@pytest.mark.parametrize("stored", ["unfinished-search", "search"])
def test_a_search_of_format_1_goes_on(stored, tmp_path):
    released = Path(__file__).parents[1] / "released" / "format-1"
    folder, data = shutil.copytree(released / stored, tmp_path / "search"), tfzsl.load_dataset(released / "features")
    before = trials_of(folder)
    tuned = tfzsl.tune("ssae", data, folder, search="random", trials=3, hidden_units=8, epochs=1, resume=True)
    assert trials_of(folder)[: len(before)] == before and len(trials_of(folder)) == 3
    expected = json.loads((released / "search" / "expected.json").read_text())
    if stored == "search":
        np.testing.assert_allclose(tuned.predict(data.features[::10]).scores, expected["scores"], atol=1e-3)


def test_a_deep_search_from_scratch_draws_nothing_that_needs_features():
    base, space = resolve("iciness", "tuned", {"deep": True, "weights": "none"}), keras_tuner.HyperParameters()
    drawn = base.search_space(space)
    assert not base.needs_features and set(drawn) == {"backbone_rate", "crop"}


def test_an_own_class_is_searched_over_a_grid_and_a_finished_search_takes_more_trials(tmp_path):
    options = {"vary": {"width": [1, 5], "learning_rate": [0.05, 0.1]}, "epochs": 1, "deviation": False, "folds": 1}
    tfzsl.tune(Bilinear, DATA, tmp_path, trials=2, refit=False, **options)
    first = trials_of(tmp_path)
    best = tfzsl.tune(Bilinear, DATA, tmp_path, trials=3, resume=True, **options)
    assert trials_of(tmp_path)[:2] == first and best.scorer.terms["model"].model.width == 5
    assert [list(trial["drawn"].values()) for trial in trials_of(tmp_path)] == [[1, 0.05], [1, 0.1], [5, 0.05]]
    (events,) = {path.parent for path in (tmp_path / "trials" / "003").rglob("events*") if "hparams" not in path.parts}
    assert {"validation/t1", "learning_rate"} <= set(EventAccumulator(str(events)).Reload().Tags()["scalars"])


def test_an_ablation_changes_one_setting_at_a_time_and_a_range_is_kept_to(tried, tmp_path):
    vary = {"temperature": [25, 125], "classification_weight": [0]}
    tfzsl.tune("ssae", DATA, tmp_path / "a", search="ablation", vary=vary, refit=False, **QUICK["ssae"])
    assert [(each.temperature, each.classification_weight) for each in tried] == [(125, 10), (25, 10), (125, 0)]
    tfzsl.tune("ssae", DATA, tmp_path / "b", vary={"temperature": (2.0, 3.0)}, trials=4, refit=False, **QUICK["ssae"])
    assert sum(2 <= each.temperature <= 3 for each in tried) >= 3
