"""Replays, and caves whose rules are secret, in a browser."""

import json
import re
from dataclasses import replace

from playwright.sync_api import expect

from trackdown.arena.accounts import BUILT_IN
from trackdown.arena.replays import replay
from trackdown.arena.verdicts import Finished

PLACE = "ss26-2.2.1"


def test_the_costliest_decision_is_named_and_steps_are_in_the_address(page, site):
    run = site.runs_of("waiter")[0]
    costs = [max(now - waiting, 0) for _, _, now, waiting in json.loads(run["verdicts"])]
    step = 10 + costs.index(max(costs))
    page.goto(f"/run/{PLACE}/{run['id']}")
    expect(page.locator("#summary")).to_contain_text(f"at step {step}: “Wait” cost {max(costs):.1%}")
    expect(page.locator("#step-name")).to_have_text(f"Step {step} of 14")
    expect(page.locator("#decisions [aria-current=true]")).to_contain_text(f"Step {step}")

    page.get_by_role("button", name="Step 10").click()
    page.keyboard.press("ArrowLeft")
    expect(page).to_have_url(re.compile(r"\?step=9$"))
    page.reload()
    expect(page.locator("#step-name")).to_have_text("Step 9 of 14")
    expect(page.locator(".percent")).to_have_text(["100"])
    page.locator("#step").fill("15")
    page.reload()
    expect(page.locator("#step-name")).to_have_text("The end")


def test_a_fix_outside_the_cave_is_drawn(page, site):
    addresses = (f"/run/toll/{run['id']}" for run in site.runs_of("hasty", "toll"))
    address = next(each for each in addresses if page.request.get(f"/api{each}").json()["steps"][0]["gps"][0] == -2)
    page.goto(f"{address}?step=1")
    expect(page.locator(".rim .fix")).to_be_visible()
    expect(page.locator("#readings")).to_contain_text("outside the cave. The Wumpus is in the blue frame: column 0,")
    frame, square = page.locator("#gps-area").bounding_box(), page.locator(".square").first.bounding_box()
    assert abs(frame["x"] + frame["width"] / 2 - square["x"] - square["width"] / 2) < 2


def test_no_page_gives_secret_rules_away(page, site):
    def shown(place):
        """All that the pages and their scripts are sent."""
        run = site.runs_of("sleeper", place)[0]["id"]
        addresses = f"/env/{place}", f"/agent/{place}/hasty", f"/play/{place}", f"/run/{place}/{run}"
        texts = [page.request.get(each).text() for each in (*addresses, f"/export/{place}.csv")]
        texts.append(page.request.put(f"/api/start/{place}", data={}).text())
        texts += [json.dumps(each) for each in page.request.get("/export.json").json() if each["environment"] == place]
        return "".join(texts)

    rules = [r"12\.5%", r"costs 0\.04", "5 × 5", '"forecast"', r'"gpsArea": ?\[', r'"walls": ?\[\[', r'"path": ?\[\[']  # noqa: RUF001
    rules += ["4 × 3", r'"square": ?\[', '"token"']  # noqa: RUF001
    figures = ['"worth"', "had [0-9]", 'id="optimum"', 'class="mean"', r'"expected_score": 0', 'class="chart"']
    open_text, secret_text = shown("toll"), shown("hidden")
    assert [each for each in rules + figures if not re.search(each, open_text)] == []
    assert [each for each in rules + figures if re.search(each, secret_text)] == []

    page.goto(f"/run/hidden/{site.runs_of('stray', 'hidden')[0]['id']}")
    expect(page.locator("#summary")).to_contain_text("rules are secret")
    expect(page.locator("#board .tracker")).to_be_visible()
    expect(page.locator(".axis.x")).to_have_count(10)  # As far as the portal, and not the cave's 4.


def test_a_portal_outside_a_cave_that_was_secret_had_no_chance(page, site):
    run = site.runs_of("stray", "revealed")[0]["id"]
    page.goto(f"/run/revealed/{run}")
    expect(page.locator("#account")).to_contain_text("The portal on 9,0 had 0.0%")
    expect(page.locator(".rim .portal")).to_be_visible()


def test_a_replay_that_is_not_analysed_yet_gets_its_verdict_without_a_reload(page, site):
    run = site.runs_of("quitter")[0]
    unjudged = replay(replace(Finished.of(BUILT_IN[PLACE], run), verdicts=()))

    def serve_unjudged(route):
        route.fulfill(content_type="text/html", body=re.sub(r'{"cave".*}', lambda _: json.dumps(unjudged), html))

    html, held = page.request.get(address := f"/run/{PLACE}/{run['id']}").text(), []
    page.route(f"{site.url}{address}", serve_unjudged)
    page.route("**/api/run/**", lambda route: held.append(route))
    with page.expect_request("**/api/run/**"):
        page.goto(address)
    expect(page.locator("#summary")).to_contain_text("Not analysed yet")
    held[0].continue_()
    expect(page.locator("#summary")).to_contain_text("at step 10: “Abandon” cost")
