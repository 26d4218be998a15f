"""The page in a real browser."""

import shutil
from urllib.parse import urlsplit

import pytest

from reviewed_tables import outcomes, write_found

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="There is no chromium")


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        expect.set_options(timeout=30_000)
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def tab(browser):
    context, errors = browser.new_context(viewport={"width": 1280, "height": 720}), []
    context.on("weberror", lambda error: errors.append(error.error))

    def open_one(server):
        page = context.new_page()
        page.goto(server.url)
        return page

    yield open_one
    context.close()
    assert not errors


def shows(page, score):
    expect(page.locator("#score")).to_have_text(f"Score {score:.3f}")
    expect(page.locator("#picture p")).to_be_hidden()


def test_verdicts_by_keyboard_with_undo_that_survives_a_reload(serve, tab, table):
    page = tab(server := serve(table))
    for key, score in zip("ynus", (0.9, 0.85, 0.8, 0.75), strict=True):
        shows(page, score)
        page.keyboard.press(key)
    shows(page, 0.7)
    page.keyboard.press("o")
    page.keyboard.type("Sunny owl")  # These letters are also keys.
    page.keyboard.press("Enter")
    shows(page, 0.65)
    assert outcomes(table, server.verdicts)[:6] == "RWU.W."
    assert ",wrong,Sunny owl," in server.verdicts.read_text()
    expect(page.locator("#example-name")).to_contain_text("Confirmed earlier")
    assert page.evaluate("document.documentElement.scrollHeight") == 720

    page.reload()
    shows(page, 0.75)
    page.keyboard.press("z")
    shows(page, 0.7)
    expect(page.locator("#amount")).to_have_text("3 done, 11 left")
    assert outcomes(table, server.verdicts)[:6] == "RWU..."


def test_the_grid_saves_nothing_until_enter(serve, tab, table):
    page = tab(server := serve(table))
    shows(page, 0.9)
    page.keyboard.press("g")
    expect(page.locator(".tile .picture p[hidden]")).to_have_count(12)
    for key in ("ArrowRight", "n", "ArrowDown", "u"):
        page.keyboard.press(key)
    expect(page.locator(".tile.unsure")).to_contain_text("To save: unsure")
    page.keyboard.press("n")
    page.keyboard.press("z")  # It takes back only that mark.
    page.select_option("[name=site]", "North")  # The others outlive a change of the queue.
    expect(page.locator(".tile").first).to_contain_class("current")
    assert not server.verdicts.exists()
    page.keyboard.press("Enter")
    expect(page.locator("#amount")).to_have_text("12 done, 2 left")
    assert outcomes(table, server.verdicts) == "RWRRRRURRRRR.."
    page.keyboard.press("z")
    expect(page.locator("#amount")).to_have_text("0 done, 14 left")


def test_with_no_server_nothing_looks_saved_and_a_new_one_carries_on(serve, tab, table):
    page = tab(server := serve(table))
    shows(page, 0.9)
    server.stop()
    page.keyboard.press("y")
    expect(page.locator("#trouble")).to_contain_text("NOT SAVED")
    expect(page.locator("#amount")).to_have_text("0 done, 14 left")
    serve(table, port=urlsplit(server.url).port)
    page.keyboard.press("y")
    shows(page, 0.85)
    expect(page.locator("#trouble")).to_be_hidden()

    second = tab(server)
    shows(second, 0.85)
    second.keyboard.press("n")
    shows(second, 0.8)
    page.evaluate("dispatchEvent(new Event('focus'))")
    shows(page, 0.8)
    assert outcomes(table, server.verdicts)[:3] == "RW."


def test_names_are_text_and_missing_audio_cannot_be_judged(serve, tab, table):
    markup = "<img src=x onerror=alert(1)>"
    rows = [(f"{markup}.wav", 0, markup, 0.9), ("a.wav", 0, "Wren", 0.5)]
    page = tab(server := serve(write_found(table, rows, site=markup)))
    expect(page.locator("#name")).to_have_text(f"{markup}?")
    expect(page.locator("#picture p")).to_contain_text("--audio")
    page.keyboard.press("y")
    page.select_option("[name=species]", "Wren")
    shows(page, 0.5)
    assert not page.locator("img").count() and not server.verdicts.exists()
    page.fill("[name=min_score]", "0.6")
    page.keyboard.press("Enter")
    expect(page.locator("#end-title")).to_have_text("No detection matches")
