import csv
import http.client
import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest
from toys import coloured_image

import tfzsl

MARKUP = "<img src=x onerror=document.title=1>"


@contextmanager
def reviewing(run, heap, out, port=0):
    command = [sys.executable, "-m", "tfzsl", "review", run, heap, "--out", out, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, int(re.match(r"Open http://127\.0\.0\.1:(\d+)/", process.stdout.readline())[1])
        finally:
            process.kill()


def labels_in(out):
    with (out / "labels.csv").open() as file:
        return {row["path"].rpartition("/")[2]: row["label"] for row in csv.DictReader(file)}


def ask(port, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET" if body is None else "POST", path, body, {"Content-Type": "application/json"} | headers)
    reply = connection.getresponse()
    return reply.status, reply.read()


def test_a_review_with_an_undo_a_kill_and_more_photos(colours, heap_folder, tmp_path, browser_page, cli):
    colours.save(colour_run := tmp_path / "run")
    page, out = browser_page, tmp_path / "out"
    expect = pytest.importorskip("playwright.sync_api").expect
    expect.set_options(timeout=30_000)

    def answered(count):
        expect(page.locator("#count")).to_contain_text(f"Answered: {count} of")
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")
        return page.inner_text("#name")

    with reviewing(colour_run, heap_folder, out) as (_, port):
        page.goto(f"http://127.0.0.1:{port}/")
        first, second_choice = answered(0), page.locator("#likely span").nth(1).inner_text()
        page.keyboard.press("2")
        assert answered(1) != first and labels_in(out) == {first: second_choice}
        page.keyboard.press("u")
        assert answered(0) == first and labels_in(out) == {}
        page.keyboard.press("/")
        page.keyboard.type(MARKUP)
        page.keyboard.press("Enter")
        answered(1)
        page.keyboard.press("n")
        answered(2)
        assert labels_in(out) == {first: MARKUP}
    page.keyboard.press("1")
    expect(page.locator("#error")).to_contain_text("not running")

    coloured_image((0, 1, 0), np.random.default_rng(1)).save(heap_folder / f"{MARKUP}.png")
    with reviewing(colour_run, heap_folder, out, port) as (process, _):
        page.click("[data-view=classes]")
        expect(page.locator("#count")).to_have_text("Answered: 2 of 29.")
        page.fill("#filter", "GREE")
        page.click("#class-list button")
        expect(page.locator("#grid-name")).to_have_text("green")
        page.click("#select")
        chosen = [each.get_attribute("alt") for each in page.locator("[aria-pressed=true] img").all()]
        page.click("#confirm")
        answered(2 + len(chosen))
        assert f"{MARKUP}.png" in chosen and labels_in(out) == {first: MARKUP} | dict.fromkeys(chosen, "green")
        page.click(f"#tiles img[alt='{MARKUP}.png']")
        page.click("#move")
        page.click("#matches button:text-is('red')")
        expect(page.locator("#tiles .tile")).to_have_count(len(chosen) - 1)
        page.click("[data-view=suspects]")
        page.click("#suspect-list figure:has-text('Keep red') button:text-is('Change to green')")
        expect(page.locator("#suspect-list")).not_to_contain_text("Keep red")
        assert page.title() == "tfzsl review" and labels_in(out)[f"{MARKUP}.png"] == "green"

        key = json.loads(ask(port, "/api/state", "{}")[1])["question"]["key"]
        answer, before = (
            json.dumps({"photos": [key], "how": "picked", "verdict": "class", "label": "x"}),
            labels_in(out),
        )
        assert ask(port, "/api/answer", answer, Origin="http://elsewhere.example")[0] == 403
        assert ask(port, "/api/answer", answer, **{"Content-Type": "text/plain"})[0] == 403
        assert ask(port, f"/photos/small/{key}", Host="elsewhere.example")[0] == 403
        assert [ask(port, f"/photos/small/{name}")[0] for name in (key, "0" * 16, "..%2Flabels.csv")] == [200, 404, 404]
        assert ask(port, "/api/answer", '{"photos": [[]]}')[0] == 400 and labels_in(out) == before
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0

    reviewed = tfzsl.load(out)
    assert MARKUP in reviewed.classes.names and len(reviewed.examples.labels) == len(before)
    assert (out / "classifier/backbone.keras").samefile(colour_run / "classifier/backbone.keras")
    assert cli("extend", colour_run, "--examples", out / "labels.csv", "--out", tmp_path / "more")[0] == 0
    assert MARKUP in tfzsl.load(tmp_path / "more").classes.names
    assert len(tfzsl.load_dataset(out / "labels.csv", text_tower=True).labels) == len(before)
