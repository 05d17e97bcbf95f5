"""Leaderboards and agents, in a browser."""

import csv
import io
import re
import shlex

import httpx
import pytest
from playwright.sync_api import expect

PLACE = "ss26-2.2.1"
HOSTILE = "</script><img src=x onerror=alert(1)>"
# Every text that is smaller than 12 px, sticks out of the window, or is cut off by a box around it.
UNREADABLE = """() => [...document.querySelectorAll("main *")].filter((each) => {
  if (!each.checkVisibility() || ![...each.childNodes].some((node) => node.data?.trim())) return false;
  const isCut = each instanceof HTMLElement && each.scrollWidth > each.clientWidth + 1 && each.clientWidth > 0;
  return isCut || parseFloat(getComputedStyle(each).fontSize) < 12 || each.getBoundingClientRect().right > innerWidth;
}).map((each) => each.outerHTML)"""


@pytest.mark.parametrize("width", [360, 1200])
def test_the_shortfall_shows_that_the_leader_is_the_worse_agent(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(f"/env/{PLACE}")
    expect(page.locator("#rated .name a")).to_have_text(["lucky", "optimal"])
    expect(page.locator(".rank")).to_have_text(["1", "2"])
    lucky, optimal = page.locator("#rated .shortfall .mean").all()
    expect(lucky).to_be_visible()
    assert (float(lucky.inner_text()) > 0.2, optimal.inner_text()) == (True, "0.000")
    expect(page.locator("tr", has_text="closest to the optimum")).to_contain_text("optimal")
    expect(page.locator("#glossary")).to_contain_text("overshoots, and it grows with play")
    expect(page.locator("#optimum")).to_contain_text("0.708")


def test_unrated_agents_are_set_apart_and_lead_nothing(page):
    page.goto(f"/env/{PLACE}")
    expect(page.locator("#unrated .name a")).to_have_text(["waiter", "two", "quitter", "idle"])
    expect(page.locator("#unrated .lacks").first).to_have_text("960 more runs")
    expect(page.locator("#unrated p")).to_have_text("A rating takes 1,000 finished runs.")
    page.goto("/env/toll")
    expect(page.locator("#unrated p")).to_contain_text("more than an agent may play here")
    page.goto("/")
    expect(page.locator(".card", has_text=PLACE)).to_contain_text("led by lucky")
    expect(page.locator(".card", has_text="ss26-2.2.2")).to_contain_text("3 agents, not rated yet")


def test_no_mistake_is_claimed_only_after_analysis(page):
    page.goto(f"/agent/{PLACE}/idle")
    expect(page.locator("#worst")).to_contain_text("Not analysed yet")
    page.goto(f"/agent/{PLACE}/optimal")
    expect(page.locator("#worst")).to_contain_text("No mistake in the 1,001 runs analysed")


def test_the_chart_does_not_end_in_one_run(page):
    page.goto(f"/agent/{PLACE}/optimal")
    expect(page.locator(".chart circle")).to_have_count(20)
    expect(page.locator(".chart circle").last).to_contain_text("Runs 951 to 1,001")


@pytest.mark.parametrize(("name", "result"), [("waiter", "waited out"), ("quitter", "abandoned"), ("two", "missed")])
def test_odd_agents_get_possible_figures_and_true_labels(page, name, result):
    page.goto(f"/agent/{PLACE}/{name}")
    expect(page.locator("#latest")).to_contain_text(result)
    text = page.locator("main").inner_text()
    figures = [float(number) / (100 if unit else 1) for number, unit in re.findall(r"(-?\d+\.\d+)(%?)", text)]
    assert 0 <= min(figures) <= max(figures) <= 1
    assert ("too few runs" in text) == (name != "waiter")
    page.locator("#latest tr", has_text=result).first.get_by_role("link").click()
    expect(page.locator("h1")).to_contain_text(result)


def test_the_empty_boards_commands_work_as_shown(page, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page.goto("/env/ss22-light")
    add, play = (shlex.split(each) for each in page.locator("#join pre").all_inner_texts())
    assert (add[0], play[0], play[-1]) == ("trackdown", "trackdown", "1000")
    assert cli(*add[1:]).code == cli(*play[1:-1], 5).code == 0
    page.reload()
    expect(page.locator("#unrated tbody tr")).to_contain_text("995 more runs")
    assert cli(*shlex.split(page.locator("#join pre").first.inner_text())[1:]).json["agent"] == "my-agent-2"


def test_no_visitor_sees_a_path_or_an_inner_address(site):
    """This request is just what a proxy on the server's machine sends, if it rewrites Host and adds no header."""
    text = httpx.get(f"{site.url}/env/debug", trust_env=False).text
    assert "add-agent" in text
    assert [each for each in (site.path.name, site.path.parent.name, "127.0.0.1") if each in text] == []


def test_the_board_links_to_its_results(page):
    page.goto("/env/toll")
    expect(page.locator("#top-grade")).to_contain_text("0.350")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert [row["agent"] for row in rows] == ["hasty", "sleeper", "leaver"]


def test_from_the_leaderboard_to_a_mistake(page):
    page.goto("/")
    page.get_by_role("link", name="ss26-2.2.2").click()
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("#square-loss")).to_have_text("0.000")
    assert float(page.locator("#moment-loss").inner_text()) == pytest.approx(0.115, abs=0.04)
    cost = page.locator("#worst td").nth(3).inner_text().split()[0]
    page.locator("#worst a").first.click()
    expect(page.locator("#summary")).to_contain_text(f"cost {cost}. “Wait” was best")


@pytest.mark.parametrize(("width", "scheme"), [(360, "light"), (390, "dark")])
def test_every_page_is_readable_on_a_phone(page, site, width, scheme):
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme=scheme)
    boards = "/", f"/env/{PLACE}", "/env/ss26-2.2.2", "/env/toll", f"/agent/{PLACE}/waiter", "/agent/toll/sleeper"
    for address in *boards, f"/run/{PLACE}/{site.runs_of('waiter')[0]['id']}", "/play/ss22-light":
        page.goto(address)
        if address not in boards:
            expect(page.locator("#board")).to_be_visible()
            assert page.locator(".frame").evaluate("frame => frame.scrollWidth <= frame.clientWidth")
        assert page.evaluate(UNREADABLE) == [], address
        assert page.locator("html").evaluate("root => root.scrollWidth") <= width
    ground = page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")
    assert (int(re.search(r"\d+", ground)[0]) < 128) == (scheme == "dark")
