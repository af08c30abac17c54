import json
from pathlib import Path

import numpy as np
import pytest
from toys import COLOURS, coloured_image, toy_dataset, write_image_data

import tfzsl
from tfzsl.data.rows import Rows
from tfzsl.pipelines.images import image_batches


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Plain class folders, with one red photo among the blue."""
    images = write_image_data(folder := tmp_path_factory.mktemp("plain"), per_class=12) / "images"
    (folder / "classes.csv").unlink()
    (images / "red" / "0.jpg").rename(images / "blue" / "stray.jpg")
    tfzsl.train("ssae", images, folder / "run", backbone="small", image_size=16)
    return folder / "run"


def test_plain_class_folders_train_with_any_backbone_and_the_report_names_a_misfiled_photo(run):
    metrics = tfzsl.load(run).metrics
    assert metrics["plain_accuracy"] == pytest.approx(100 * 83 / 84) and "no model was fitted" in metrics["remarks"][0]
    assert "stray.jpg" in (run / "report.html").read_text()
    assert str(run.parent) not in "".join(path.read_text(errors="ignore") for path in (run / "classifier").iterdir())


def test_explain_names_similar_photos_and_draws_maps_into_a_new_folder(run, cli, tmp_path):
    coloured_image(COLOURS["red"], np.random.default_rng(9)).save(photo := tmp_path / "photo.png")
    answer = json.loads(
        cli("predict", run, photo, photo, "--explain", "--json", "--out", tmp_path / "maps")[1].split("\n")[0]
    )
    why, (top, second, *_) = answer["explanation"], answer["scores"]
    assert why["top"] == "red" and why["shares"] == {"photos": pytest.approx(top - second)}
    features = tfzsl.load(run).features([photo, *(reds := sorted((run.parent / "images" / "red").iterdir()))])
    cosines = features[1:] @ features[0] / np.linalg.norm(features[1:], axis=1) / np.linalg.norm(features[0])
    assert [Path(each["path"]) for each in why["similar"]["red"]] == [reds[at] for at in np.argsort(-cosines)[:3]]
    assert sorted(path.name for path in (tmp_path / "maps").iterdir()) == ["photo (2).jpg", "photo.jpg"]
    assert cli("predict", run, photo, "--explain", "--out", tmp_path / "maps")[0] == 2


def test_a_map_is_strong_where_its_class_is_and_features_are_the_backbones(run):
    classifier, random = tfzsl.load(run), np.random.default_rng(1)
    both = np.hstack([coloured_image(COLOURS[name], random) for name in ("green", "blue")])
    for half, heat in enumerate(classifier.heat_maps([both, both], ["green", "blue"])):
        assert np.argmax([each.mean() for each in np.array_split(heat, 2, axis=1)]) == half
    backbone, photo = classifier.input_format.backbone, run.parent / "images" / "red" / "1.png"
    np.testing.assert_allclose(
        classifier.features(photo), backbone(next(image_batches([photo], backbone.resize, 1))), atol=1e-5
    )


def test_the_shares_of_a_margin_are_those_of_the_terms(trained):
    classifier, row = trained("prototypes"), toy_dataset().features[200:201]
    (why,), answer = classifier.explain(row), classifier.predict(row, 2)
    pair = np.array([classifier.classes.names.index(name) for name in answer.classes[0]])
    described, baseline, _ = next(classifier.description.take(pair).subtotals(Rows(row)))
    above = (described - baseline - classifier.start.penalty * classifier.seen[pair])[0]
    own = classifier.scorer.classes["photos"]["kept"][pair] * above
    assert why.shares["attributes"] == pytest.approx(own[0] - own[1], abs=1e-5)
    assert sum(why.shares.values()) == pytest.approx(answer.scores[0, 0] - answer.scores[0, 1], abs=1e-5)
