import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from own_method import Bilinear
from toys import toy_arrays, toy_dataset, write_image_data

import tfzsl
from tfzsl.recipes.code_digest import class_digest
from tfzsl.reporting.markup import latex
from tfzsl.reporting.published import read_published
from tfzsl.workflows import compare, results

DATA, ROOT = toy_dataset(noise=1.5), Path(__file__).parents[2]
QUICK = {"folds": 1, "epochs": 1, "photos": False}


@pytest.fixture(autouse=True)
def no_report(monkeypatch):
    monkeypatch.setattr(results, "publish", lambda *_: None)


def rows_of(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def test_a_comparison_goes_on_after_a_kill_and_reuses_only_what_is_the_same(tmp_path, monkeypatch):
    models, trained = [("eszsl", {"deviation": False}), (Bilinear, {"deviation": False})], []

    def train(model, *arguments, **settings):
        trained.append((model, settings["seed"]))
        if len(trained) == 3:
            raise KeyboardInterrupt
        return tfzsl.train(model, *arguments, **settings)

    monkeypatch.setattr(compare, "train", train)
    with pytest.raises(KeyboardInterrupt):
        tfzsl.compare(models, DATA, tmp_path, seeds=2, **QUICK)
    rows = tfzsl.compare(models, DATA, tmp_path, seeds=2, **QUICK)
    assert trained == [("eszsl", 0), ("eszsl", 1), (Bilinear, 0), (Bilinear, 0), (Bilinear, 1)]
    alone = tfzsl.train("eszsl", DATA, seed=1, folds=1, photos=False, deviation=False).metrics
    written = rows_of(tmp_path / "results.csv")[1]
    assert [float(written[key]) for key in ("seed", "t1", "h")] == pytest.approx([1, alone["t1"], alone["h"]], 1e-5)
    table = (tmp_path / "table.md").read_text()
    t1, ausuc = ([row[key] for row in rows[:2]] for key in ("t1", "ausuc"))
    assert f"{np.mean(t1):.1f} ± {abs(t1[0] - t1[1]) / 2**0.5:.1f} (" in table and f"| {np.mean(ausuc):.1f} |" in table
    assert "Features: 12 numbers. Class vectors: 5 attributes. Split: 18 seen and 6 tested unseen classes" in table
    assert "All models had the same prep" in table and "lean optimistic" in table and "No choice saw" not in table
    own = tfzsl.load(tmp_path / rows[2]["run"]).scorer.terms["model"].model
    assert rows[2]["parameters"] == own.left.numpy().size + own.right.numpy().size
    assert all(row["seconds"] for row in rows)  # Those of the runs before the kill were kept.
    gap = np.mean([row["t1"] for row in rows[:2]]) - np.mean([row["t1"] for row in rows[2:]])
    assert float(rows_of(tmp_path / "differences.csv")[0]["difference"]) == pytest.approx(gap, abs=1e-3)

    trained[:] = [None] * 3
    tfzsl.compare(models[:1], toy_dataset(noise=1.4), tmp_path, seeds=1, folds=1)
    tfzsl.compare([("eszsl", {"deviation": False, "whitening": 1.0}), models[1]], DATA, tmp_path, seeds=1, **QUICK)
    assert trained[3:] == [("eszsl", 0)] * 2
    assert "Bilinear differs from eszsl in whitening" in (tmp_path / "table.md").read_text()
    monkeypatch.setattr(Bilinear, "embed_samples", lambda self, samples: 2 * samples @ self.left)
    tfzsl.compare(models, DATA, tmp_path, seeds=1, **QUICK)
    assert trained[5:] == [(Bilinear, 0)]


def test_a_released_comparison_opens_and_keeps_its_runs(tmp_path):
    folder = shutil.copytree(ROOT / "tests" / "released" / "comparison-1", tmp_path / "out")
    before = rows_of(folder / "results.csv")
    tfzsl.compare(["eszsl"], DATA, folder, seeds=1, folds=1, photos=False)
    assert list(rows_of(folder / "results.csv")[0]) == [*before[0], "parameters", "seconds"]
    for row in before:
        assert tfzsl.load(folder / row["run"]).evaluate(DATA)["t1"] == pytest.approx(float(row["t1"]), abs=1e-3)


def test_the_caption_names_the_backbone_and_a_drawn_split(tmp_path):
    photos, reading = write_image_data(tmp_path / "colours"), {"unseen": ["cyan"]}
    tfzsl.compare(
        ["eszsl"], photos, tmp_path / "out", seeds=1, reading=reading, backbone="pixels", image_size=8, folds=1
    )
    table = (tmp_path / "out" / "table.md").read_text()
    assert re.search("Features: pixels.* at 8 pixels. Class vectors: 3 attributes. Split: drawn by tfzsl", table)
    assert "| eszsl | 100.0 |" in table and "One class gives no interval" in table


def test_the_digest_follows_helpers_and_constants_but_not_comments():
    def digest(helper, remark=""):
        space = {"__name__": "__main__"}
        exec(f"{helper}\nclass Mine:\n    {remark}\n    def score(self, x): return scaled(x)", space)
        return class_digest(space["Mine"])

    first = "SCALE = 2\ndef scaled(x): return SCALE * x"
    assert digest(first) == digest(first, "# A remark.")
    assert len({digest(each) for each in (first, first.replace("2", "3"), first.replace("*", "+"))}) == 3


def write_benchmark(folder, splits):
    features, labels, vectors = toy_arrays()
    places, is_tested = np.arange(1, len(labels) + 1), np.arange(len(labels)) % 5 == 0
    folder.mkdir(parents=True)
    scipy.io.savemat(folder / "res101.mat", {"features": np.abs(features).T, "labels": labels[:, None] + 1})
    where = {"test_unseen": labels < 5, "test_seen": (labels >= 5) & is_tested, "trainval": (labels >= 5) & ~is_tested}
    where |= {"val": (labels >= 5) & (labels < 10), "train": labels >= 10}
    for name in splits:
        scipy.io.savemat(folder / name, {"att": vectors.T} | {f"{k}_loc": places[v, None] for k, v in where.items()})


@pytest.mark.parametrize("paper", ["iciness", "ssae"])
def test_the_commands_of_the_papers_tables_run_in_miniature(paper, tmp_path, monkeypatch, cli):
    manual = (ROOT / "docs" / "benchmarks.md").read_text().replace("\\\n", " ")
    command = re.search(rf"^tfzsl (compare .*published/{paper}.csv.*)$", manual, re.MULTILINE)[1]
    write_benchmark(tmp_path / "xlsa17" / "CUB", ["att_splits.mat", "sent_splits.mat"])
    write_benchmark(tmp_path / "xlsa17" / "FLO", ["att_splits.mat"])
    shutil.copytree(ROOT / "docs" / "published", tmp_path / "docs" / "published")
    monkeypatch.chdir(tmp_path)
    status, out, said = cli(*shlex.split(command), "--epochs", 1, "--steps-per-epoch", 2, "--seeds", 1)
    assert status == 0, said
    assert "the official validation classes" in out and {"iciness": "59.8 / 39.4", "ssae": "77.6 / 73.8"}[paper] in out
    assert "from res101.mat. Class vectors: 5 numbers. Split: att\\_splits.mat, with 19 seen and 5 tested" in out
    settings = json.loads(next(tmp_path.glob(f"**/runs/{paper}-*/settings.json")).read_text())["settings"]
    assert (settings["recipe"], settings["validation_classes"]) == ("paper", "official")


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler")
def test_the_table_compiles_alone_and_in_a_paper_with_names_as_text(tmp_path):
    name = r"[a]\input{x} 5% $&#"
    (tmp_path / "table.tex").write_text(latex(["model", "T1"], [[[name, "1.0"], ["*b_^~", "2.0"]]], ["ROWS: 100%"]))
    (tmp_path / "paper.tex").write_text(r"\documentclass{article}\begin{document}\input{table}After.\end{document}")
    for stem in ("table", "paper"):
        subprocess.run(["pdflatex", "-halt-on-error", stem], cwd=tmp_path, check=True, capture_output=True, input=b"")
        text = subprocess.check_output(["pdftotext", f"{stem}.pdf", "-"], cwd=tmp_path, text=True)
        assert name in text and "ROWS: 100%" in text and ("After." in text) == (stem == "paper")


def test_published_figures_pasted_from_a_paper_are_read(write):
    table = write("p.csv", "Data;Model;T1;H\nCUB\xa0(sent);deep  net;53,9%;n/a\n")
    assert read_published(table) == {"CUB (sent)": {"deep net": (53.9, None)}}


def test_bad_requests_are_refused_before_any_training(tmp_path, write):
    for models, options, message in (
        (["eszsl", "eszsl"], {}, "listed twice"),
        (["eszsl"], {"epochs": 2}, "none of these models"),
        (["eszsl", "names"], {}, "names cannot be compared"),
        (["eszsl"], {"published": write("p.csv", "data,model,t1,h\nCUB,x,540,1\n")}, "not a percentage"),
        (["eszsl"], {"published": write("q.csv", "data,model,t1,h\nbirds,x,54,1\n")}, "no row is about these data"),
    ):
        with pytest.raises(tfzsl.InputError, match=message):
            tfzsl.compare(models, DATA, tmp_path / "out", **options)
    with pytest.raises(tfzsl.InputError, match="is not a comparison"):
        tfzsl.compare(["eszsl"], DATA, write("mine/results.csv", "mine").parent)
    assert not (tmp_path / "out").exists()
