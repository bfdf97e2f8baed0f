import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = [pytest.mark.real, pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        offline = ["--disable-quic", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=offline)


@pytest.fixture
def page(browser, served):
    page, faults = browser.new_page(viewport={"width": 360, "height": 640}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith((served.url, "data:")) or faults.append(request.url))
    page.goto(served.url)
    yield page
    assert not faults
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()


def test_composing_by_keyboard(page):
    for _ in range(3):
        page.keyboard.press("Tab")
    page.keyboard.type("😀 Fix the damn build.")
    expect(page.locator("mark")).to_have_text("damn")
    expect(page.locator("#diff del")).to_have_text("damn")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#draft")).to_have_value("😀 Fix the build.")
    expect(page.locator("#verdict")).to_contain_text("civil")
    page.keyboard.press("Control+z")
    expect(page.locator("#draft")).to_have_value("😀 Fix the damn build.")


def test_a_decline_explains_itself_and_markup_stays_text(page):
    page.fill("#draft", 'He wrote "<img src=x> you idiot" to me. ' + "w" * 80)
    expect(page.locator("#reason")).to_contain_text("quote")
    expect(page.locator("#marks")).to_contain_text("<img src=x>")
    assert not page.locator("img").count()


def test_generating_side_by_side(page):
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.fill("#prompt", "<b>Once</b> upon a time there was a")
    page.keyboard.press("Enter")
    page.locator(".token").first.focus()
    page.keyboard.press("Enter")
    expect(page.locator("#senses tbody tr")).to_have_count(7)
    expect(page.locator("#base")).to_contain_text("<b>Once</b>")
    page.locator("#strength").press("Home")
    expect(page.locator("#senses")).to_be_hidden()
    page.locator(".token").first.click()
    expect(page.locator("#summary")).to_contain_text("by +0.00")


def test_it_follows_the_colour_scheme(page):
    def background(scheme):
        page.emulate_media(color_scheme=scheme)
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    assert (background("light"), background("dark")) == ("rgb(246, 247, 249)", "rgb(20, 23, 26)")
