import base64
import http.client
import io
import json
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from toys import COLOURS, coloured_image

import tfzsl
from tfzsl import limits
from tfzsl.serving.server import app, local, servable

PREDICT, MARKUP = "/v1/models/tfzsl:predict", "<img src=x onerror=\"document.title='run'\"> é"


@pytest.fixture(scope="module")
def server(trained, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("server"), np.random.default_rng(2)
    classifier = trained("images").with_classes({MARKUP: [1, 0, 1]})
    classifier.save(folder / "run")
    photos = [folder / f"{name}.jpg" for name in COLOURS]
    for photo, colour in zip(photos, COLOURS.values(), strict=True):
        coloured_image(colour, random).save(photo)
    shutil.copy(photos[0], folder / "photo.jpg")
    command = [sys.executable, "-m", "tfzsl", "serve", folder / "run", "--port", "0", "--top-k", "8", "--reject", "0.5"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            expected = classifier.predict(photos, 8, reject=0.5)
            port = int(re.match(r"Serving http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
            yield SimpleNamespace(port=port, folder=folder, photos=photos, expected=expected)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()


def serve_here(load, listener, when_ready, monkeypatch):
    """Serves the page alone, without an export, and stops once `when_ready` has returned."""
    monkeypatch.setattr(tfzsl.Classifier, "export", lambda *_, **__: None)
    monkeypatch.setattr(servable, "Servable", lambda _: None)
    monkeypatch.setattr(local, "print", lambda *_, **__: (when_ready(), signal.raise_signal(signal.SIGINT)), False)
    app.serve(load, {"top_k": 5, "unseen_only": False, "reject": None}, listener)


def ask(server, body=None, path=PREDICT, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=60)
    connection.request(
        "GET" if body is None else "POST", path, json.dumps(body) if isinstance(body, dict) else body, headers
    )
    reply = connection.getresponse()
    return reply.status, json.load(reply)


def b64(content):
    return {"b64": base64.b64encode(content).decode()}


def check(answer, server, index):
    expected = server.expected
    assert (answer["classes"], answer["unknown"]) == (expected.classes[index], expected.unknown[index])
    np.testing.assert_allclose(answer["scores"], expected.scores[index], atol=1e-4)
    np.testing.assert_allclose(answer["probabilities"], expected.probabilities[index], atol=1e-4)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_commands_work(server):
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text()
    commands = [
        block.replace("8501", str(server.port))
        for block in re.findall(r"```sh\n(.*?)```", manual, re.S)
        if "curl" in block
    ]
    script = "\n".join(commands).replace("curl ", "curl --noproxy '*' -w '\\n' ")
    replies = subprocess.check_output(["sh", "-ec", script], cwd=server.folder, text=True).splitlines()
    status, metadata, rows, columns = map(json.loads, replies)
    assert status["model_version_status"][0]["state"] == "AVAILABLE"
    default = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]
    assert default["inputs"]["image_bytes"]["dtype"] == "DT_STRING"
    check(rows["predictions"][0], server, 0)
    assert np.shape(columns["outputs"]["new_class_scores"]) == (1, 1)


def test_sixteen_clients_get_their_answers_among_broken_requests(server):
    Image.new("1", (8000, 7000)).save(huge := io.BytesIO(), "PNG")
    Image.new("RGB", (8, 8)).save(tiff := io.BytesIO(), "TIFF")
    good = server.photos[0].read_bytes()
    broken = [
        ({"body": "{"}, 400, "not JSON"),
        ({"body": "[" * 100_000}, 400, "not JSON"),
        ({"body": {"instances": [], "inputs": []}}, 400, "either"),
        ({"body": {"instances": []}}, 400, "has no entries"),
        ({"body": {"instances": [{"b64": "*"}]}}, 400, "image_bytes[0]"),
        ({"body": {"instances": [b64(good), b64(b"text")]}}, 400, "image_bytes[1]: cannot be read"),
        ({"body": {"instances": [b64(good[:-99])]}}, 400, "damaged"),
        ({"body": {"instances": [b64(tiff.getvalue())]}}, 400, "Send a JPEG"),
        ({"body": {"instances": [b64(huge.getvalue())]}}, 400, "56,000,000 pixels"),
        ({"body": {"instances": [b64(good)] * 65}}, 400, "64 images"),
        ({"body": {"signature_name": "feature", "inputs": [[1]]}}, 400, "Did you mean 'features'"),
        ({"body": {"signature_name": "features", "inputs": [[1, "2"]]}}, 400, "numbers"),
        ({"body": {"inputs": {"image": []}}}, 400, "Send exactly: image_bytes"),
        ({"body": "", "Content-Length": str(limits.MAX_REQUEST_BYTES + 1)}, 413, "limit"),
        ({"path": "/v1/models/other"}, 404, "Not Found"),
        ({}, 405, "POST"),
        ({"path": "/", "Host": "elsewhere.example"}, 403, "localhost"),
    ]

    def client(number):
        for turn in range(number, number + 6):
            request, status, message = broken[turn % len(broken)]
            answer = ask(server, **request)
            assert answer[0] == status and message in answer[1]["error"], answer
            image = [b64(server.photos[index := turn % len(server.photos)].read_bytes())]
            check(ask(server, {"instances": image})[1]["predictions"][0], server, index)
            outputs = ask(server, {"inputs": {"image_bytes": image}}, "/v1/models/tfzsl/versions/1:predict")[1][
                "outputs"
            ]
            check({name: values[0] for name, values in outputs.items()}, server, index)

    with ThreadPoolExecutor(16) as pool:
        list(pool.map(client, range(16)))


def test_the_page_ranks_a_photo_and_keeps_names_as_text(server, browser_page, write):
    known, unknown = server.expected.unknown.argmin(), server.expected.unknown.argmax()
    browser_page.goto(f"http://127.0.0.1:{server.port}/")
    browser_page.set_input_files("#photos", [server.photos[known], write("broken.png", "text")])
    assert browser_page.inner_text(".error").startswith("This file is damaged, or is not a photo.")
    assert browser_page.locator(".winner").count() == 1 and "about 50% of" in browser_page.inner_text("#rule")
    assert sorted(browser_page.locator("li").all_text_contents()) == sorted(server.expected.classes[0])
    assert browser_page.locator("td:first-child").all_text_contents() == server.expected.classes[known]
    assert browser_page.inner_text("td + td") == f"{server.expected.probabilities[known, 0]:.1%}"
    browser_page.set_input_files("#photos", server.photos[unknown])
    card = browser_page.inner_text("article:has(.unknown)")
    assert "none of the classes fits" in card and server.expected.classes[unknown][0] in card and "%" not in card
    assert MARKUP in server.expected.classes[0] and browser_page.title() == "tfzsl"


def test_the_page_says_why_with_a_map_and_labelled_photos(server, browser_page):
    known = server.expected.unknown.argmin()
    top, runner_up = server.expected.classes[known][:2]
    browser_page.goto(f"http://127.0.0.1:{server.port}/")
    browser_page.set_input_files("#photos", server.photos[known])
    browser_page.click("text=Why?")
    browser_page.wait_for_selector(".why figure")
    margin = np.subtract(*server.expected.scores[known, :2])
    assert f"“{top}” comes before “{runner_up}” by {margin:.2f} in score" in browser_page.inner_text(".why p")
    captions = browser_page.locator("figcaption").all_inner_texts()
    assert captions[0] == f"Where it sees “{top}”" and re.match(rf"Similar, labelled “{top}”\s+\d\.", captions[1])
    widths = "images => Promise.all(images.map(image => image.decode().then(() => image.naturalWidth)))"
    assert set(browser_page.locator(".why img").evaluate_all(widths)) == {28}


def test_labelled_photos_are_shown_only_on_loopback_and_only_while_they_are_the_same(trained, tmp_path, monkeypatch):
    random, shown = np.random.default_rng(3), []
    for name in ("asked", "kept", "swapped"):
        coloured_image((1, 0, 1), random).save(tmp_path / f"{name}.png")
    classifier = trained("images").with_examples({"pink": [tmp_path / "kept.png", tmp_path / "swapped.png"]})
    Image.new("RGB", (8, 8)).save(tmp_path / "swapped.png")

    def greeted():
        server, photo = SimpleNamespace(port=listener.getsockname()[1]), (tmp_path / "asked.png").read_bytes()
        shown.append([each["file"] for each in ask(server, photo, "/why")[1]["pictures"]])
        monkeypatch.setattr(local, "is_local", lambda _: False)
        shown.append([each["file"] for each in ask(server, photo, "/why")[1]["pictures"]])

    with local.listen("127.0.0.1", 0) as listener:
        serve_here(lambda: classifier, listener, greeted, monkeypatch)
    assert "kept.png" in shown[0] and "swapped.png" not in shown[0] and shown[1] == [""]


@pytest.mark.parametrize("how", ["chosen", "dropped"])
def test_the_page_takes_a_folder_with_a_heic_photo(server, browser_page, write, how):
    folder, known = write("phone/trip/notes.txt", "text").parents[1], server.expected.unknown.argmin()
    Image.open(server.photos[known]).save(folder / "trip" / "IMG_1.HEIC", quality=-1, chroma=444)
    browser_page.goto(f"http://127.0.0.1:{server.port}/")
    if how == "chosen":
        browser_page.set_input_files("#folder", folder)
    else:
        browser, data = browser_page.context.new_cdp_session(browser_page), {"items": [], "files": [str(folder)]}
        for step in ("dragEnter", "dragOver", "drop"):
            event = {"type": step, "x": 300, "y": 150, "data": data | {"dragOperationsMask": 1}}
            browser.send("Input.dispatchDragEvent", event)
    browser_page.wait_for_selector("#status:has-text('not photos: 1')")
    assert browser_page.inner_text("h2") == "phone/trip/IMG_1.HEIC"
    assert browser_page.inner_text("#totals") == f"1 photo: {server.expected.classes[known][0]} (1)."
    assert browser_page.locator("article img").evaluate("image => image.decode().then(() => image.naturalWidth)") == 28


def test_the_page_shows_while_the_classifier_loads_and_says_that_unknowns_are_off(trained, browser_page, monkeypatch):
    shown = []

    def load():
        browser_page.goto(local.address_of(listener))
        shown.append(browser_page.inner_text("#status"))
        return trained("eszsl")

    def greeted():
        shown.extend([browser_page.inner_text("#rule:not(:empty)"), browser_page.inner_text("#status")])

    with local.listen("127.0.0.1", 0) as listener:
        serve_here(load, listener, greeted, monkeypatch)
    assert shown[0] == "Loading the classifier…" and shown[1].startswith("Unknowns are switched off") and not shown[2]


def test_requests_are_taken_and_refused_as_by_tf_serving(server):
    loose = {"b64": base64.encodebytes(server.photos[0].read_bytes()).decode().rstrip("=\n")}
    check(ask(server, {"instances": [loose]})[1]["predictions"][0], server, 0)
    assert ask(server, {"inputs": {"image_bytes": [loose], "note": [1]}})[0] == 200
    assert ask(server, {"instances": [{"image_bytes": loose, "note": 1}]})[0] == 400
    empty = {"image_bytes": [loose], "class_names": [], "class_vectors": []}
    assert "has no entries" in ask(server, {"signature_name": "images_with_classes", "inputs": empty})[1]["error"]


def test_a_port_that_is_taken_is_named(server, cli):
    status, _, err = cli("serve", server.folder / "run", "--port", server.port)
    assert status == 2 and "Choose another --port" in err
