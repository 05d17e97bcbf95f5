"""The pages in a real Chromium: the one in TRACKDOWN_CHROMIUM, or on the PATH."""

import os
import shutil
from contextlib import closing

import pytest
from oracles.serving import serving
from playwright.sync_api import expect, sync_playwright

from trackdown.arena import accounts, demo
from trackdown.arena.database import connect

PLACE = "ss26-2.2.2"
HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    chromium = os.environ.get("TRACKDOWN_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("TRACKDOWN_NEEDS_BROWSER") else pytest.skip)("Chromium is not installed")
    with closing(connect(path := tmp_path_factory.mktemp("site") / "arena.db", create=True)) as db:
        accounts.host_built_ins(db)
        demo.fill(db, PLACE, runs=150, seed=0)
        db.execute("UPDATE agents SET name = ? WHERE name = 'at-once'", (HOSTILE,))
    with serving(path) as (_, url), sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"]), url


@pytest.fixture
def page(site):
    browser, url = site
    page, faults = browser.new_page(base_url=url), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(url) or faults.append(request.url))
    yield page
    page.close()
    assert not faults


def test_from_the_leaderboard_to_a_mistake(page):
    page.goto("/")
    page.get_by_role("link", name=PLACE).click()
    expect(page.locator("tbody tr").last).to_contain_text(HOSTILE)
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("#square-loss")).to_have_text("0.000")
    assert float(page.locator("#moment-loss").inner_text()) == pytest.approx(0.115, abs=0.03)
    page.locator("#worst a").first.click()
    expect(page.locator("#verdict tr").last).to_contain_text("WAIT")
    expect(page.locator("#decisions")).to_contain_text("lost")
    expect(page.locator("#step-name")).to_have_text("10 of 10")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#verdict")).to_have_text("Only watching so far.")
    assert sum(map(int, page.locator(".percent").all_inner_texts())) == pytest.approx(100, abs=4)
    page.locator("#step").fill("10")
    expect(page.locator("#readings")).to_contain_text("The Wumpus went to")


def test_playing_by_keyboard(page):
    page.goto(f"/play/{PLACE}")
    expect(page.locator("#status")).to_have_text("5 chances left")
    expect(page.locator("#board .percent, #board .wumpus")).to_have_count(0)
    page.get_by_label("Show the belief").check()
    expect(page.locator("#board .percent").first).to_be_visible()
    page.get_by_role("button", name="Wait").click()
    expect(page.locator("#status")).to_have_text("4 chances left")
    page.get_by_label("Portal on 0,0").focus()
    for key in "ArrowRight", "ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_label("Portal on 1,1").locator(".portal")).to_be_visible()
    expect(page.locator("#score")).to_contain_text("of 1 caught")


@pytest.mark.parametrize(
    "address", ["/", f"/env/{PLACE}", "/env/debug", "/agents/3", f"/run/{PLACE}/1", f"/play/{PLACE}"]
)
def test_narrow_screens_in_light_and_dark(page, address):
    page.set_viewport_size({"width": 360, "height": 700})
    grounds = set()
    for scheme in "light", "dark":
        page.emulate_media(color_scheme=scheme)
        page.goto(address)
        assert page.locator("html").evaluate("root => root.scrollWidth") <= 360
        grounds.add(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
    assert len(grounds) == 2
