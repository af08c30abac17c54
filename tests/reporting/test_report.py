import base64
import html
import io
import re
import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from outcomes import AWKWARD_NAMES, folders_outcome, large_outcome, small_outcome
from PIL import Image
from toys import coloured_image

from tfzsl.evaluation.mistakes import Mistakes
from tfzsl.reporting.plots import drawable_name, plot_curve
from tfzsl.reporting.report import write_report

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def page_of(outcome, folder):
    write_report(outcome, folder / "report.html")
    return (folder / "report.html").read_text("utf-8")


def sections(page):
    """Returns the visible words of each section."""
    found = re.findall(r'<section id="(\w+)"[^>]*>(.*?)</section>', page, re.DOTALL)
    return {key: " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split()) for key, body in found}


def with_images(outcome, folder):
    """Gives sample i an image of grey level 20 i."""
    paths = tuple(str(folder / f"{i}.png") for i in range(len(outcome.scored.labels)))
    for i, path in enumerate(paths):
        Image.new("L", (300, 200), 20 * i).save(path)
    return replace(outcome, images=paths)


def test_every_section_tells_the_outcome(tmp_path):
    outcome = small_outcome()
    outcome.metrics["remarks"].append("Only a demo.")
    text = sections(page_of(outcome, tmp_path))
    assert "bat : 0 of 2 right, 1 taken for cat owl : 1 of 4 right, 3 taken for cat dog : 1 of 2" in text["answer"]
    assert re.search("Right on 40% of 10 .* tfzsl extend RUN --examples .* tfzsl predict RUN .* a demo", text["answer"])
    assert re.search(r"T1 75\.0 .* u 12\.5 .* s 75\.0 .* H 21\.4 .* AUSUC 59\.4", text["figures"])
    assert "estimate" not in text["figures"]
    assert "elk cat seen 0.000" in text["descriptions"]
    assert "Diagnostic only: the best H on this curve is 75.0, at a penalty of 2." in text["curve"]
    assert re.search("bat 2 0.0 50.0 owl 4 25.0 100.0 .* dog 2 50.0 100.0 cat 2 100.0 100.0", text["accuracy"])
    assert "How many owl unseen cat seen 3 of 4" in text["confusions"]
    assert text["attractors"].endswith("cat seen 2 6 4")
    assert text["settings"] == "Settings rate 0.001 layers (8, 4) backbone None"


def test_blank_and_strange_descriptions_are_named(tmp_path):
    outcome = small_outcome()
    vectors = np.array([[9, 0, 0], [9, 3, 0], [9, 6, 0], [0, 0, 0], [0, 1, 9], [9, 9, 0]], np.float32)
    classes = replace(outcome.classes, vectors=vectors, attributes=("fur", "tail", "wings"))
    text = sections(page_of(replace(outcome, classes=classes), tmp_path))["descriptions"]
    assert "Describe them: owl ." in text
    assert re.search(r"Unlike every seen class .* bat fox seen 1\.370 wings, fur, tail", text)


def test_held_out_classes_are_not_called_unseen(tmp_path):
    outcome = replace(small_outcome(), seen=np.arange(6) < 5, held_out=np.isin(np.arange(6), [3, 4]))
    text = sections(page_of(outcome, tmp_path))
    assert re.search("Held-out classes, .* owl .* Seen classes, .* dog", text["accuracy"])
    assert "owl held-out cat seen" in text["confusions"]
    assert "elk cat seen" in text["descriptions"]
    assert "Weakest class dog : 1 of 2 right, 1 taken for owl What to run" in text["answer"]


def test_without_seen_samples_there_is_only_t1(tmp_path):
    outcome = small_outcome(keep=slice(4, 8))
    page = page_of(replace(outcome, mistakes=Mistakes(outcome.scored, np.inf, outcome.seen)), tmp_path)
    assert re.findall("<strong>(.*?)</strong>", page) == ["100.0"]
    assert "curve" not in sections(page)
    assert "Every scored sample was predicted rightly" in page and "Weakest" not in page and "improve" not in page


def test_without_unseen_classes_it_has_one_accuracy_and_no_zero_shot_terms(tmp_path):
    outcome = folders_outcome()
    outcome.metrics.update(accuracy=66.7, s=66.7, sources={"text_score": {"name": {"weight": 1, "alone": {}}}})
    outcome.settings.update(penalty=0.0)
    text = " ".join(sections(page_of(outcome, tmp_path)).values())
    assert "Right on 75% of 8" in text and "66.7" not in text
    assert not re.findall(r"\b(?:T1|H|penalty|(?:un)?seen|descriptions?|source)\b", text, re.IGNORECASE)


def test_suspects_are_named_and_shown_as_neither_mistakes_nor_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = with_images(folders_outcome(), tmp_path)
    suspects = [(outcome.images[0], "cat", "fox"), (outcome.images[6], "dog", "cat")]
    (run := tmp_path / "my run" / ".replacement").mkdir(parents=True)
    page = page_of(replace(outcome, suspects=suspects), run)
    text = sections(page)
    assert re.search(r"Labelled cat Looks like fox \S+/0.png Labelled dog Looks like cat \S+/6.png", text["suspects"])
    assert "dog : 1 of 3 right, 2 taken for cat (1 may be mislabelled)" in text["answer"]
    assert "2 labels look wrong" in text["answer"] and "tfzsl train … --out 'my run' --overwrite" in text["answer"]
    assert re.findall(r"(\d).png", text["confusions"]) == ["7", "1", "2", "3"] and str(tmp_path) not in page
    rows = replace(folders_outcome(), suspects=[("samples.csv, row 7", "dog", "cat")])
    assert "Looks like cat samples.csv, row 7" in sections(page_of(rows, tmp_path))["suspects"]


def test_a_mistake_is_shown_with_its_map_and_the_labelled_photos_that_it_resembles(trained, tmp_path, browser_page):
    outcome, random = small_outcome(("red", "green", "blue", "cyan", "orange", "white")), np.random.default_rng(0)
    images = [str(tmp_path / f"mistaken-{i}.png") for i in range(10)]
    for image in images:
        coloured_image((1, 0, 0), random).save(image)
    write_report(replace(outcome, images=tuple(images), classifier=trained("images")), tmp_path / "report.html")
    browser_page.goto((tmp_path / "report.html").as_uri())
    assert browser_page.locator("#mistakes h3").all_inner_texts()[:2] == [
        "cyan, taken for red",
        "green, taken for cyan",
    ]
    first, second, _ = (
        each.locator("figcaption").all_inner_texts() for each in browser_page.locator("#mistakes .images").all()
    )
    assert first[:2] == ["mistaken-4.png", "Where it sees “red”"] and first[2].startswith("Similar, labelled “red”")
    assert second[:2] == ["mistaken-3.png", "Where it sees “cyan”"]
    assert re.match(
        "“red” comes before .* from the attributes, .* from the labelled", browser_page.inner_text("#mistakes p")
    )


def test_a_backbone_without_a_gradient_costs_only_the_maps(tmp_path, caplog):
    def explain(*_, **__):
        raise LookupError("No gradient defined")

    outcome = replace(
        with_images(small_outcome(), tmp_path), classifier=SimpleNamespace(takes_images=True, explain=explain)
    )
    text = sections(page_of(outcome, tmp_path))
    assert "tfzsl review RUN PHOTOS --out RUN-2" in text["answer"]
    assert "mistakes" not in text and "4.png" in text["confusions"] and "no heat maps" in caplog.text


def test_a_phones_first_screen_names_the_weakest_class_and_what_to_run(tmp_path, browser_page):
    outcome = with_images(small_outcome([f"Arla-Ecological-Medium-Fat-Milk-{i}" for i in range(6)]), tmp_path)
    outcome.metrics["remarks"] += ["A long remark. " * 30]
    write_report(replace(outcome, suspects=[(outcome.images[0], "a", "b")] * 3), tmp_path / "report.html")
    browser_page.set_viewport_size({"width": 390, "height": 660})
    browser_page.goto((tmp_path / "report.html").as_uri())
    for words in ("Milk-4: 0 of 2 right", "tfzsl train"):
        box = browser_page.get_by_text(words).bounding_box()
        assert box["y"] + box["height"] < 660
    assert browser_page.locator("table:visible").count() == 0
    browser_page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert browser_page.evaluate("document.documentElement.scrollWidth") == 390


def test_pairs_show_their_own_images_and_skip_unreadable_ones(tmp_path):
    outcome = with_images(small_outcome(), tmp_path)
    (tmp_path / "4.png").unlink()
    (tmp_path / "1.png").write_text("no longer an image")
    first_pair = page_of(outcome, tmp_path).split('id="confusions"')[1].split("<tr>")[2]
    images = [Image.open(io.BytesIO(base64.b64decode(one))) for one in re.findall('base64,(.*?)"', first_pair)]
    assert [round(np.mean(image) / 20) for image in images] == [5, 6, 0]
    assert {image.size for image in images} == {(168, 112)}


def test_a_name_that_is_not_unicode_does_not_lose_the_report(tmp_path):
    assert "caf?" in page_of(small_outcome(names=("caf\udce9", *"bcdef")), tmp_path)


def test_memory_and_page_size_stay_small_with_20000_classes(tmp_path):
    outcome = large_outcome()
    tracemalloc.start()
    try:
        page = page_of(outcome, tmp_path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100e6
    assert len(page) < 700_000
    assert "And 17,000 more." in page


def test_the_curve_marks_the_chosen_penalty_and_the_best_h():
    trade, sweep = (figure.axes[0] for figure in plot_curve(small_outcome().scored, 0.5).values())
    marks = {line.get_label(): line.get_xydata().tolist() for line in trade.lines}
    assert marks["chosen penalty"] == [[12.5, 75]]
    assert marks["best H, 75.0 (diagnostic)"] == [[75, 75]]
    assert sweep.lines[-1].get_xdata() == [0.5, 0.5]
    assert np.interp([1.1, 2, 2.9], *sweep.lines[2].get_data()) == pytest.approx([75, 75, 75])


@pytest.mark.parametrize(
    ("name", "label"),
    [("cre\u0300me", "crème"), ("ёж", "ёж"), ("柴犬", "class 8"), ("a" * 50 + " male", "aaaaaaaaaa…aaaaaa male")],
)
def test_chart_labels_are_short_and_drawable(name, label):
    assert drawable_name(name, 7) == label


def test_a_browser_shows_names_as_text_and_fetches_nothing(tmp_path, browser_page):
    tag = AWKWARD_NAMES[0]
    outcome = with_images(small_outcome(AWKWARD_NAMES), tmp_path)
    outcome.metrics["remarks"].append(tag)
    write_report(replace(outcome, title=tag, settings={tag: tag}), tmp_path / "report.html")
    address, requests, messages = (tmp_path / "report.html").as_uri(), [], []
    with browser_page as page:
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(address)
        assert page.title() == page.inner_text("h1") == page.inner_text(".remark") == tag
        assert page.text_content("#settings td").strip() == tag
        assert set(page.locator("bdi").all_text_contents()) == set(AWKWARD_NAMES) - {"plain"}
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) > 2 and all(widths)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (requests, messages) == ([address], [])
