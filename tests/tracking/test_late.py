"""A late reading counts for its own time, so once it has come the track is that of the log in order."""

import numpy as np
import pandas as pd
import pytest
from office import SENSORS, SURVEY, WALK, office, ranging

from trackdown import tracking
from trackdown.tracking import Tracker, track

PLACE = ["x", "y", "radius"]


def site_and_log(name):
    if name == "rooms":
        rooms = tracking.fit(survey=SURVEY.assign(room=SURVEY.x // 8).drop(columns=["x", "y"]))
        return rooms, WALK[["time", "sensor", "rssi"]], ["room_probability"]
    if name == "signals":
        return office(), WALK[["time", "sensor", "rssi"]], PLACE
    return tracking.fit(None, SENSORS.assign(kind="range")), ranging()[1][["time", "sensor", "range"]], PLACE


def delayed(log, seconds):
    """In the order of arrival. The first reading, which sets the rows' times, stays first."""
    return log.iloc[np.argsort(log.time + seconds * (np.arange(len(log)) > 0), kind="stable")]


def rows_of(site, batches, path=None):
    tracker, rows = Tracker(site), []
    for number, batch in enumerate(batches):
        rows += tracker.add_many(batch)
        if path and number % 9 == 4:
            tracker.save(path)
            tracker = Tracker.load(path)
    return pd.DataFrame(rows + tracker.finish())


@pytest.mark.parametrize("name", ["signals", "ranges", "rooms"])
def test_the_track_comes_to_be_that_of_the_log_in_order(name):
    site, log, columns = site_and_log(name)
    log = log[log.time < 40]
    seconds = np.random.default_rng(0).uniform(0, 12, len(log)) * (log.time < 20) * (log.sensor != "rx1")
    found, expected = rows_of(site, [delayed(log, seconds)]), track(site, log, live=True)
    np.testing.assert_allclose(found[found.time > 36][columns], expected[expected.time > 36][columns], atol=1e-5)
    assert not np.allclose(found[found.time < 20][columns], expected[expected.time < 20][columns], atol=1e-3)


@pytest.mark.parametrize("name", ["signals", "rooms"])
def test_batches_and_restarts_change_nothing(name, tmp_path):
    site, log, _ = site_and_log(name)
    rng = np.random.default_rng(1)
    log = delayed(log, rng.choice([0, 1, 8, 59], len(log), p=[0.9, 0.06, 0.03, 0.01]))
    batches = [log[start : start + 37] for start in range(0, len(log), 37)]
    pd.testing.assert_frame_equal(rows_of(site, batches, tmp_path / "tracker"), rows_of(site, [log]), atol=1e-5)


def test_a_late_first_move_counts_for_its_own_time():
    site, log, _ = site_and_log("signals")
    log, moves = log[log.time < 20], pd.DataFrame({"time": np.arange(4, 9, 0.6), "dx": 0.3, "dy": 0.1})
    tracker = Tracker(site)
    tracker.add_many(log[log.time < 12])
    for time, dx, dy in moves.itertuples(index=False):
        tracker.move(time, dx=dx, dy=dy)
    found = pd.DataFrame(tracker.add_many(log[log.time >= 12]) + tracker.finish())
    np.testing.assert_allclose(found[PLACE], track(site, log, moves=moves, live=True)[PLACE][-len(found) :], atol=1e-5)


def test_readings_over_a_minute_late_are_skipped(caplog):
    site, log, _ = site_and_log("signals")
    before, after = log[log.time < 70], log[log.time.between(70, 75)]
    found = rows_of(site, [before, log[log.time.between(2, 8)], after])
    pd.testing.assert_frame_equal(found, rows_of(site, [before, after]))
    assert "over a minute ago" in caplog.text
