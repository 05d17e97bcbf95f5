"""A person's game, in a browser."""

import re

import pytest
from playwright.sync_api import expect

PLACE = "ss26-2.2.2"
OVER = re.compile("Captured!|Missed")


def start(page, place=PLACE):
    page.goto(f"/play/{place}")
    expect(page.locator("#status")).to_contain_text("chance")


def moves_sent(page):
    sent = []
    page.on("request", lambda request: request.method == "PUT" and sent.append(request.post_data_json))
    return sent


def test_the_rules_are_this_caves(page):
    start(page, "toll")
    for rule in "for 3 steps", "4 chances", "Waiting costs 0.04", "It can turn back", "5 × 5 squares":  # noqa: RUF001
        expect(page.locator("#rules")).to_contain_text(rule)
    # Above, to the left, in the middle, to the right, below.
    after_move, after_stay = (each.locator("b") for each in page.locator(".moves").all())
    expect(after_move).to_have_text(["20%", "12.5%", "17.5%", "45%", "5%"])
    expect(after_stay).to_have_text(["17.5%", "17.5%", "30%", "17.5%", "17.5%"])
    expect(page.locator(".axis.x")).to_contain_text(list("0123"))
    expect(page.locator(".axis.y")).to_contain_text(list("012"))
    expect(page.locator("#readings li")).to_contain_text(["is on that square", "in the blue frame"])


def test_playing_by_keyboard_to_a_verdict(page):
    start(page)
    expect(page.locator("#board .percent, #board .wumpus")).to_have_count(0)
    page.get_by_label("Show the probabilities").check()
    page.get_by_role("button", name="Wait").press("Enter")
    expect(page.locator("#status")).to_have_text("4 chances left")
    best = max(map(int, page.locator(".percent").all_inner_texts()))
    page.get_by_label("Portal on 0,0").focus()
    for key in "ArrowRight", "ArrowDown", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_label("Portal on 1,1").locator(".portal")).to_be_visible()
    expect(page.locator("#score")).to_contain_text("of 1 captured")
    said = re.search(r"best square, (\d,\d), (?:which )?had ([\d.]+)%", page.locator("#advice").inner_text())
    assert float(said[2]) == pytest.approx(best, abs=0.51)
    expect(page.locator("#decisions button")).to_have_text(
        [re.compile(r"Step 10Wait(best|cost)"), re.compile(r"Step 11Portal on 1,1(best|cost)")]
    )
    expect(page.locator("#board .best")).to_be_visible()


def test_the_verdict_comes_in_a_cave_where_no_agent_has_played(page):
    start(page, "unsolved")
    page.locator("#wait").press("Enter")
    expect(page.locator("#status")).to_have_text("Last chance")
    page.locator("#wait").press("Enter")
    expect(page.locator("#status")).to_have_text("Too late")
    expect(page.locator("#summary")).to_contain_text("The costliest decision was at step 3: “Wait”", timeout=200_000)


def test_a_reload_keeps_the_game_and_the_score(page):
    start(page, "toll")
    page.locator("#wait").click()
    expect(page.locator("#status")).to_have_text("3 chances left")
    readings = page.locator("#readings").inner_text()
    page.reload()
    expect(page.locator("#status")).to_have_text("3 chances left")
    assert page.locator("#readings").inner_text() == readings
    page.get_by_label("Portal on 0,0").click()
    expect(page.locator("#status")).to_have_text(OVER)
    status, score = (page.locator(each).inner_text() for each in ("#status", "#score"))
    assert f"mean score is {(status == 'Captured!') - 0.04:.3f}" in score
    page.reload()
    expect(page.locator("#status")).to_have_text(status)
    expect(page.locator("#score")).to_have_text(score)

    page.evaluate("sessionStorage.setItem('trackdown game toll', 'from-before-a-restart')")
    page.reload()
    expect(page.locator("#notice")).to_contain_text("this is a new one")
    expect(page.locator("#score")).to_have_text(score)
    page.faults.remove(next(each for each in page.faults if "404" in each))


def test_a_double_click_is_one_move(page):
    start(page)
    sent = moves_sent(page)
    page.locator("#wait").click()
    expect(page.locator("#status")).to_have_text("4 chances left")
    page.mouse.down(click_count=2)  # The second half, after the reply to the first.
    page.mouse.up(click_count=2)
    page.get_by_label("Portal on 0,0").click()
    expect(page.locator("#status")).to_have_text(OVER)
    assert [move["portal"] for move in sent] == [None, [0, 0]]


@pytest.mark.parametrize(("control", "status"), [("#wait", "4 chances left"), ("button.square >> nth=0", OVER)])
def test_a_move_whose_reply_is_lost_counts_once(page, control, status):
    start(page)
    page.route("**/api/move/*", lambda route: route.fetch() and route.fulfill(body="<h1>Bad gateway</h1>"), times=1)
    page.locator(control).click()
    expect(page.locator("#notice")).to_contain_text("The arena did not answer")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#status")).to_have_text(status)
    expect(page.locator("#notice")).to_be_hidden()


@pytest.mark.parametrize(("control", "status"), [("#wait", "4 chances left"), ("button.square >> nth=0", OVER)])
def test_a_held_key_is_one_move(page, control, status):
    start(page)
    sent = moves_sent(page)
    page.locator(control).focus()
    for _ in range(4):
        page.keyboard.down("Enter")
        expect(page.locator("#status")).to_have_text(status)
    assert len(sent) == 1


def test_a_wall_or_a_square_in_the_past_ends_nothing(page):
    start(page, "toll")
    sent = moves_sent(page)
    page.locator(".wall").click()
    page.get_by_label("Earlier step").click()
    expect(page.locator("#advice")).to_contain_text("Go forward to step 3")
    page.get_by_label("Portal on 0,0").click(force=True)
    token = page.evaluate("sessionStorage.getItem('trackdown game toll')")
    assert page.request.put(f"/api/move/{token}", data={"portal": [1, 1], "step": 3}).status == 400
    page.get_by_label("Later step").click()
    page.get_by_label("Portal on 0,1").press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("#status")).to_have_text(OVER)
    assert sent == [{"portal": [2, 1], "step": 3}]


@pytest.mark.parametrize("width", [360, 390])
def test_on_a_phone_the_ending_leaves_the_cave_where_it_was(page, width):
    page.set_viewport_size({"width": width, "height": 640})
    start(page)
    before = page.locator("#board").bounding_box()
    page.get_by_label("Portal on 7,4").tap()
    expect(page.locator("#status")).to_have_text(OVER)
    assert page.locator("#board").bounding_box() == before
    for part in "#board", "#status", "#again":
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_a_wide_cave_scrolls_to_its_readings(page):
    page.set_viewport_size({"width": 360, "height": 640})
    start(page, "large")
    expect(page.locator("#board .tracker")).to_be_in_viewport()
    expect(page.locator(".axis.y").first).to_be_in_viewport()
    assert page.locator("html").evaluate("root => root.scrollWidth") <= 360
