"""The page in a browser, against a server in this process."""

import shutil
import threading
from contextlib import ExitStack

import pytest

import tfzsl
from tfzsl.formats.images import find_images
from tfzsl.review.app import server_for
from tfzsl.serving.server import local
from tfzsl.workflows.review import holding, reviewing

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=20_000)


@pytest.fixture
def opened(browser_page, heap_folder, tmp_path):
    """Returns a function that opens a review in the page, and returns its labels by file name on each call."""
    errors, out = [], tmp_path / "out"
    browser_page.on("pageerror", errors.append)
    with ExitStack() as stack:

        def open_review(classifier, address=""):
            listener = stack.enter_context(local.listen("127.0.0.1", 0))
            stack.enter_context(holding(out))
            views = stack.enter_context(reviewing(classifier, heap_folder, find_images(heap_folder), out))
            server = server_for(views, listener)
            (thread := threading.Thread(target=server.run, args=[[listener]])).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            browser_page.goto(f"{local.address_of(listener)}/{address}")
            answered(browser_page, 0)
            review = views.review
            return lambda: {review.standing.paths[k].rpartition("/")[2]: v for k, v in review.standing.labels.items()}

        yield open_review
    assert not errors


def answered(page, count):
    expect(page.locator("#count")).to_contain_text(f"Answered: {count} of 28")
    expect(page.locator("#learning")).to_be_hidden()
    expect(page.locator("body:not(.held)")).to_have_attribute("aria-busy", "false")


def double_click(page, selector):
    """The second click comes after the page has moved on."""
    page.hover(selector)
    count = page.inner_text("#count")
    page.mouse.down(), page.mouse.up()
    expect(page.locator("#count")).not_to_have_text(count)
    page.mouse.down(click_count=2), page.mouse.up(click_count=2)


def test_questions_take_only_the_answers_that_were_meant(opened, colours, browser_page):
    page, labels = browser_page, opened(colours)
    page.set_viewport_size({"width": 390, "height": 664})
    expect(page.locator("#skip")).to_be_in_viewport(ratio=1)
    expect(page.locator("#none")).to_contain_text("None of the 7 classes")
    double_click(page, "#likely .best")
    answered(page, 1)
    assert len(labels()) == 1
    for button, before in (("#none", 2), ("#skip", 3), ("#undo", 3)):
        page.click(button)
        answered(page, before)
        name, best = page.inner_text("#name"), page.inner_text("#likely .best span")
        page.keyboard.press("Enter")
        answered(page, before + 1)
        assert labels()[name] == best
    page.click("#undo")
    expect(page.locator("#said")).to_have_text(f"Undone: labelled {name} as “{best}”.")
    answered(page, 3)

    for count, (typed, saved) in enumerate((("Ello", "Ello"), ("YELLOW", "yellow"), ("gre", "green")), 4):
        name = page.inner_text("#name")
        page.keyboard.press("/")
        expect(page.locator("#matches button")).to_have_count(7 if count == 4 else 8)
        page.keyboard.type(typed)
        page.keyboard.press("Enter")
        if typed == "gre":  # A part of a name is saved only once its class has been chosen.
            expect(page.locator("#matches button:focus")).to_have_text("green")
            page.keyboard.press("Enter")
        answered(page, count)
        assert labels()[name] == saved


def test_grids_suspects_and_suggestions_follow_the_learning(opened, colours, browser_page, heap_folder, tmp_path):
    misfiled = {"green-0.png": "red", "cyan-0.png": "yellow"}
    for path in [path for name in ("red", "green", "yellow", "cyan") for path in heap_folder.glob(f"{name}-*")]:
        (folder := heap_folder / misfiled.get(path.name, path.name.split("-")[0])).mkdir(exist_ok=True)
        shutil.move(path, folder)
    page, labels = browser_page, opened(colours, "#suspects")
    suspects, tiles = page.locator("#suspect-list figure"), page.locator("#tiles .tile")
    expect(suspects).to_have_count(2)
    double_click(page, "#suspect-list figure:first-child button:has-text('Change to')")
    answered(page, 1)
    assert sum(labels()[name] == label for name, label in misfiled.items()) == 1
    with (tmp_path / "out/labels.csv").open("a") as table:
        table.write("../heap/orange-0.png,cyan\n")
    expect(suspects.filter(has_text="orange-0.png")).to_contain_text("Keep cyan")
    page.click("#undo")
    expect(suspects.filter(has_text="orange-0.png")).to_have_count(0)

    page.click("[data-view=classes]")
    page.click("#class-list button:has-text('blue')")
    expect(tiles).to_have_count(4)
    answered(page, 1)
    tiles.nth(0).click()
    tiles.nth(2).click(modifiers=["Shift"])
    page.click("#move")
    page.fill("#search", "navy")
    page.keyboard.press("Enter")
    expect(page.locator("#said")).to_have_text("Labelled 3 photos as “navy”.")
    page.goto(page.url.replace("blue", "navy"))
    page.reload()
    expect(page.locator("#grid-name")).to_have_text("navy")
    page.click("#rename")
    page.click("#matches button:text-is('Merge into “blue”')")
    expect(page.locator("#grid-name")).to_have_text("blue")
    expect(tiles).to_have_count(4)
    page.keyboard.press("u")
    expect(page.locator("#said")).to_have_text("Undone: merged “navy” into “blue”.")
    page.keyboard.press("u")
    answered(page, 1)
    expect(tiles).to_have_count(4)
    expect(page.locator("#tiles")).not_to_contain_text("labelled")

    page.click("[data-view=ask]")
    expect(page.locator("#likely .best")).to_be_visible()
    name = page.inner_text("#name")
    twins = [path.name for path in heap_folder.glob(f"{name.split('-')[0]}-*") if path.name != name]
    with (tmp_path / "out/labels.csv").open("a") as table:
        table.writelines(f"../heap/{twin},twin\n" for twin in twins)
    expect(page.locator("#likely")).to_contain_text("twin")
    assert page.inner_text("#name") == name
    page.go_back()
    expect(page.locator("#grid")).to_be_visible()


def test_search_and_the_enlarged_photo(opened, tiny_preset, browser_page):
    classifier = tfzsl.train("names", classes=["cat", "dog"], backbone=str(tiny_preset))
    page, labels = browser_page, opened(classifier, "#search")
    tiles = page.locator("#tiles .tile")
    page.fill("#phrase", "a red thing")
    page.keyboard.press("Enter")
    expect(tiles).to_have_count(28)
    page.click("[aria-label='Enlarge red-0.png']")
    page.click("#more")
    expect(page.locator("#grid-name")).to_have_text("More like this")
    names = [each.get_attribute("alt") for each in page.locator("#tiles img").all()]
    assert names[0] == "red-0.png" and sorted(names[:4]) == [f"red-{number}.png" for number in range(4)]
    tiles.nth(0).click()
    tiles.nth(2).click()
    page.click("#range-select")
    page.click("#move")
    page.click("#matches button:text-is('cat')")
    answered(page, 3)
    assert labels() == dict.fromkeys(names[:3], "cat")
    page.click(f"[aria-label='Enlarge {names[3]}']")
    expect(page.locator("#shares")).to_contain_text("from photos")
    expect(page.locator(".similar img[alt=cat]")).to_have_count(3)
    with page.expect_response("**/photos/map/*") as drawn:
        page.check("#show-map")
    assert drawn.value.ok and drawn.value.body().startswith(b"\xff\xd8")
