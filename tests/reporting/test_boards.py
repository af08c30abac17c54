import io
import json
from dataclasses import replace

import numpy as np
import pytest
from outcomes import AWKWARD_NAMES, large_outcome, small_outcome
from PIL import Image
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.hparams_plugin import HParamsPlugin
from tensorboard.plugins.projector.projector_plugin import ProjectorPlugin
from toys import toy_dataset
from werkzeug.test import Client

from tfzsl.data.rows import Rows
from tfzsl.reporting import boards, score_map
from tfzsl.reporting.score_map import log_projector

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
NAMES = {"model": "ssae", "data": "CUB"}


def serve(plugin, logdir):
    """Returns a client for each route of a plugin, as `tensorboard --logdir` would serve it."""
    provider = MultiplexerDataProvider(EventMultiplexer().AddRunsFromDirectory(str(logdir)).Reload(), str(logdir))
    routes = plugin(TBContext(logdir=str(logdir), data_provider=provider)).get_plugin_apps()
    return {route: Client(app) for route, app in routes.items()}


def hparams_rows(logdir):
    query = {"sliceSize": 99, "allowedStatuses": ["STATUS_UNKNOWN"]}
    groups = serve(HParamsPlugin, logdir)["/session_groups"].post(data=json.dumps(query)).json["sessionGroups"]
    return [(row["hparams"], {one["name"]["tag"]: one["value"] for one in row["metricValues"]}) for row in groups]


def images(folder):
    events = EventAccumulator(str(folder)).Reload()
    return {tag: Image.open(io.BytesIO(events.Images(tag)[0].encoded_image_string)) for tag in events.Tags()["images"]}


def projected(logdir):
    routes = serve(ProjectorPlugin, logdir)
    (run,) = routes["/runs"].get().json
    (embedding,) = routes["/info"].get(query_string={"run": run}).json["embeddings"]
    query = {"run": run, "name": embedding["tensorName"]}
    points = np.frombuffer(routes["/tensor"].get(query_string=query).data, np.float32)
    rows = [line.split("\t") for line in routes["/metadata"].get(query_string=query).text.splitlines()]
    assert rows[0] == ["name", "seen/unseen", "prototype/sample"]
    return points.reshape(embedding["tensorShape"]), rows[1:]


def test_scalars_from_many_calls_share_one_file(tmp_path):
    for step in range(3):
        boards.log_scalars(tmp_path / "logs", step, {"loss": np.float32(4 - step), "validation/h": step})
    events = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert [(event.step, event.value) for event in events.Scalars("loss")] == [(0, 4), (1, 3), (2, 2)]
    assert events.Tags()["scalars"] == ["loss", "validation/h"]
    assert len(list((tmp_path / "logs").iterdir())) == 1


def test_hparams_show_any_setting_and_no_test_figure(tmp_path):
    settings = {"rate": np.float32(0.5), "layers": (8, 4), "backbone": None, "deep": True, "clip": float("inf")}
    boards.log_scalars(tmp_path, 0, {"test/h": 99})
    boards.log_hparams(tmp_path, "ssae", "CUB", settings, {"h": 40})
    shown = {"rate": 0.5, "layers": "(8, 4)", "backbone": "None", "deep": True, "clip": "inf"} | NAMES
    assert hparams_rows(tmp_path) == [(shown, {"validation/h": 40})]


def test_each_run_below_a_folder_has_one_row_with_its_latest_values(tmp_path):
    for parent, settings, h in [("a", {"old": 1}, 9), ("a", {"rate": 1}, 1), ("b", {"rate": 1}, 2), ("c", {"k": 3}, 3)]:
        boards.log_hparams(tmp_path / parent / "run" / "logs", "ssae", "CUB", settings, {"h": h})
    rows = sorted((figures["validation/h"], settings) for settings, figures in hparams_rows(tmp_path))
    assert rows == [(1, {"rate": 1} | NAMES), (2, {"rate": 1} | NAMES), (3, {"k": 3} | NAMES)]


def test_outcome_with_awkward_names_is_drawn_without_warnings(tmp_path):
    boards.log_outcome(tmp_path, small_outcome(AWKWARD_NAMES))
    assert set(images(tmp_path)) == {"test/confusion_by_name", "test/seen_unseen_curve", "test/accuracy_by_penalty"}


def test_held_out_outcome_without_seen_samples_has_no_curve_and_is_not_called_a_test(tmp_path):
    outcome = replace(small_outcome(keep=slice(4, None)), seen=np.ones(6, bool), held_out=np.arange(6) >= 3, rows=None)
    boards.log_outcome(tmp_path, outcome)
    assert set(images(tmp_path)) == {"held_out_estimate/confusion_by_name"}


def test_outcome_of_20000_classes_stays_small(tmp_path):
    boards.log_outcome(tmp_path, large_outcome())
    assert "test/confusion_of_all_classes" in images(tmp_path)
    assert sum(file.stat().st_size for file in tmp_path.iterdir()) < 1e6


def test_images_form_a_grid_in_order_and_are_clipped(tmp_path):
    boards.log_images(tmp_path, np.array([-20.0, 100.0, 300.0])[:, None, None, None] * np.ones((3, 6, 10, 3)))
    grid = np.asarray(images(tmp_path)["training/augmented_images"])
    assert grid.shape == (16, 24, 3)
    assert [grid[0, 0, 0], grid[0, -1, 0], grid[-1, 0, 0]] == [0, 100, 255]


@pytest.mark.parametrize("logdir", ["moved", "moved/logs"])
def test_projector_shows_from_the_run_or_its_logs_after_a_move(tmp_path, logdir):
    outcome, prototypes = small_outcome(AWKWARD_NAMES), np.arange(18.0).reshape(6, 3)
    samples = np.array([[0.5, 1, 2], [np.nan, 0, 0], [7, 8, 9]])
    log_projector(tmp_path / "run/logs", samples, np.array([3, 0, 1]), prototypes, outcome.classes, outcome.seen)
    (tmp_path / "run").rename(tmp_path / "moved")
    points, rows = projected(tmp_path / logdir)
    np.testing.assert_array_equal(points, [*prototypes, samples[0], samples[2]])
    assert rows[5:] == [
        ["tab and line", "unseen", "prototype"],
        [AWKWARD_NAMES[3], "unseen", "sample"],
        [AWKWARD_NAMES[1], "seen", "sample"],
    ]


def test_projector_narrows_but_keeps_samples_at_their_prototypes(tmp_path):
    outcome = large_outcome(classes=1_000, samples=2_000)
    labels = outcome.scored.labels
    prototypes = outcome.classes.vectors @ np.random.default_rng(0).standard_normal((16, 200), np.float32)
    log_projector(tmp_path, prototypes[labels], labels, prototypes, outcome.classes, outcome.seen)
    points, rows = projected(tmp_path)
    assert points.shape == (3_000, 64)
    original = prototypes[[int(name.split()[1]) for name, _, _ in rows]]
    np.testing.assert_allclose(points[::20] @ points.T, original[::20] @ original.T, atol=1)


def test_a_thinned_projector_keeps_the_few_unseen_classes(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(score_map, "_PROJECTED_CLASSES", 12)
    monkeypatch.setattr(score_map, "_PROJECTED_SAMPLES", 40)
    data = toy_dataset()
    score_map.log_score_map(tmp_path, trained("eszsl"), Rows(data.features), data.labels)
    _, rows = projected(tmp_path)
    groups = {name: group for name, group, kind in rows if kind == "prototype"}
    assert sorted(groups.values()) == ["seen"] * 6 + ["unseen"] * 6
    assert len(rows) == 12 + 40 and {name for name, _, _ in rows} == set(groups)
