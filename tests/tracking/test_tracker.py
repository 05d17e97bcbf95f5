"""The streaming interface gives the rows of a live track, however it is fed, saved and restored."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from office import SENSORS, SURVEY, WALK, assert_same_places, office, ranging

from trackdown import InputError, tracking
from trackdown.tracking import Sensor, Site, Tracker, track

LOG = WALK[WALK.time < 30].drop(columns=["x", "y"])
MOVES = pd.DataFrame({"time": np.arange(4, 28, 0.6), "dx": 0.3, "dy": 0.1})


@cache
def case(name):
    """A site and a log, whose last column is the reading."""
    if name == "rooms":
        return tracking.fit(survey=SURVEY.assign(room=SURVEY.x // 8).drop(columns=["x", "y"])), LOG
    if name == "signals":
        return office(), LOG
    site, log = ranging()
    return tracking.fit(None, SENSORS.assign(kind="range")) if name == "open" else site, log.loc[
        LOG.index, ["time", "sensor", "range"]
    ]


def table(rows):
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def events(log, moves):
    calls = [(time, "add", (sensor, value), {}) for time, sensor, value in log.itertuples(index=False)]
    calls += (
        []
        if moves is None
        else [(time, "move", (), {"dx": dx, "dy": dy}) for time, dx, dy in moves.itertuples(index=False)]
    )
    return sorted(calls, key=lambda call: call[0])


@pytest.mark.parametrize(
    ("name", "moves"), [("signals", None), ("signals", MOVES), ("ranges", None), ("open", MOVES), ("rooms", None)]
)
def test_one_by_one_with_a_restart(name, moves, tmp_path):
    site, log = case(name)
    tracker, rows = Tracker(site, forecast=1), []
    for k, (time, method, arguments, options) in enumerate(events(log, moves)):
        rows += getattr(tracker, method)(time, *arguments, **options)
        if k in (0, 150, 333):
            tracker.save(tmp_path / "tracker")
            tracker = Tracker.load(tmp_path / "tracker")
    expected = track(site, log, moves=moves, live=True, forecast=1)
    assert tracker.learned().figures().keys() == expected.attrs["learned"][None].figures().keys()
    pd.testing.assert_frame_equal(table(rows + tracker.finish()), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["signals", "open"])
def test_live_rows_use_no_later_move(name):
    site, log = case(name)
    other = MOVES.assign(dx=MOVES.dx.mask(MOVES.time > 16.1, -2))
    one, two = (track(site, log, moves=each, live=True).query("time < 16.1") for each in (MOVES, other))
    tracker = Tracker(site)
    singly = [
        row
        for time, method, arguments, options in events(log, MOVES)
        for row in getattr(tracker, method)(time, *arguments, **options)
    ]
    pd.testing.assert_frame_equal(one, two)
    pd.testing.assert_frame_equal(one, table(singly)[: len(one)], atol=1e-6)


@pytest.mark.parametrize("name", ["signals", "open"])
def test_a_clock_that_starts_at_zero_is_like_any_other(name):
    site, log = case(name)
    first = log.time.min()
    tracker, rows = Tracker(site), []
    for time, method, arguments, options in events(log, MOVES):
        rows += getattr(tracker, method)(time - first, *arguments, **options)
    assert_same_places(table(rows + tracker.finish()), track(site, log, moves=MOVES, live=True))


def test_odometry_of_one_time_keeps_its_order():
    site, log = case("open")
    turns = pd.DataFrame({"time": MOVES.time, "forward": 0.0, "turn": np.resize([0.8, -0.5], len(MOVES))})
    moves = pd.concat([turns.assign(forward=0.4, turn=0.0), turns]).sort_index(kind="stable")
    apart = moves.assign(time=moves.time - np.resize([1e-6, 0], len(moves)))
    together, in_turn = (track(site, log, moves=each, live=True) for each in (moves, apart))
    np.testing.assert_allclose(together[["x", "y"]], in_turn[["x", "y"]], atol=1e-3)


def test_a_target_keeps_to_one_kind_of_move(tmp_path):
    tracker = Tracker(office())
    tracker.add_many(LOG)
    tracker.move(30, dx=1, dy=0)
    tracker.save(tmp_path / "tracker")
    for each in tracker, Tracker.load(tmp_path / "tracker"):
        with pytest.raises(InputError, match="one kind"):
            each.move(31, forward=1)
        assert each.advance(35)[-1].time == pytest.approx(35, abs=0.5)


@pytest.mark.parametrize("size", [7, 10_000])
def test_batches_of_many_targets(size):
    log = pd.concat(
        [LOG.assign(tag=name, time=LOG.time + k, rssi=LOG.rssi - 3 * k) for k, name in enumerate("abc")]
    ).sort_values("time")
    tracker = Tracker(office())
    rows = [row for start in range(0, len(log), size) for row in tracker.add_many(log[start : start + size])]
    assert tracker.positions["b"] == [row for row in rows if row.target == "b"][-1]
    assert tracker.learned("a").offset - tracker.learned("c").offset == pytest.approx(6, abs=1.5)
    found = table(rows + tracker.finish()).sort_values(["target", "time"], ignore_index=True)
    pd.testing.assert_frame_equal(found, track(office(), log, live=True))
    assert (tracker.targets, tracker.positions) == ((), {})


def test_time_passes_and_targets_go():
    tracker = Tracker(office(), forget=20)
    tracker.add_many(LOG.assign(tag="a"))
    rows = tracker.advance(40)
    assert rows[-1].time == pytest.approx(40, abs=0.5)
    assert rows[-1].radius > 1.5 * rows[0].radius
    assert tracker.targets == ("a",)
    tracker.add(55, "rx1", -60, target="b")
    assert (tracker.targets, list(tracker.positions)) == (("b",), [])
    assert tracker.add(5000, "rx1", -60, target="a")[0].target == "b"
    assert [row.time for row in tracker.finish()] == [5000.5]


def test_a_long_silence_gets_no_rows():
    log = pd.concat([LOG, LOG.assign(time=LOG.time + 86_400)])
    rows = track(office(), log, live=True)
    pd.testing.assert_frame_equal(pd.concat(tracking.follow(office(), log), ignore_index=True), rows)
    first, second = rows[rows.time < 100], rows[rows.time > 100]
    np.testing.assert_allclose(first[["x", "y", "radius"]], second[["x", "y", "radius"]], atol=1e-6)


def test_targets_whose_clocks_differ_are_not_forgotten():
    log = pd.concat([LOG.assign(tag="a"), LOG.assign(tag="b", time=LOG.time + 7200)]).sort_index(kind="stable")
    tracker = Tracker(office())
    rows = table(tracker.add_many(log[4:]) + tracker.finish())
    assert rows.groupby("target").size().tolist() == pytest.approx([60, 60], abs=2)


def test_times_as_dates_and_placeholders():
    site, start = Site(None, [Sensor("gps", kind="fix")]), pd.Timestamp("2025-06-01 12:00", tz="Europe/Berlin")
    tracker = Tracker(site)
    tracker.add(start, "GPS", (1, 2))
    assert [row.time for row in tracker.add((start + pd.Timedelta("2.5s")).to_pydatetime(), "gps", [1, 2])] == [
        start + pd.Timedelta(k, "s") for k in (1, 2)
    ]
    tracker = Tracker(office())
    tracker.add_many(LOG)
    assert tracker.add(100, "rx1", -200) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda tracker: tracker.add(31, "rx99", -60),
        lambda tracker: tracker.add(31, "rx1", "loud"),
        lambda tracker: tracker.add(31, "rx1", (1, 2)),
        lambda tracker: tracker.add("noon", "rx1", -60),
        lambda tracker: tracker.add(np.nan, "rx1", -60),
        lambda tracker: tracker.add_many(LOG.assign(time=LOG.time + 30, sensor=["rx1"] * (len(LOG) - 1) + ["?"])),
        lambda tracker: tracker.move(31, dx=1),
        lambda tracker: tracker.move(31, dx=1, dy=0, forward=1),
        lambda tracker: tracker.move(31, forward=np.inf),
        lambda tracker: tracker.advance(None),
        lambda tracker: tracker.learned("nobody"),
        lambda tracker: Tracker(office(), forget=0),
        lambda tracker: Tracker("office.site"),
    ],
)
def test_bad_input_is_refused_and_changes_nothing(call):
    tracker = Tracker(office())
    rows = tracker.add_many(LOG)
    with pytest.raises(InputError):
        call(tracker)
    pd.testing.assert_frame_equal(table(rows + tracker.finish()), track(office(), LOG, live=True))
