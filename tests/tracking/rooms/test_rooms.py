"""Rooms, on a simulated house whose true rooms are known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bare_sites import read_survey

from trackdown import InputError
from trackdown.core.jit import compiling
from trackdown.core.storage import archive
from trackdown.tracking.reading.columns import LogFormat
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.rooms.inference import RoomFilter, smooth_rooms
from trackdown.tracking.rooms.model import RoomModel
from trackdown.tracking.sites.sensor import Sensor

ROOMS = ("bath", "bed", "hall", "kitchen", "lounge", "study")
AWAY = len(ROOMS)
CORNERS = np.array([(0, 0), (4, 0), (8, 0), (0, 4), (4, 4), (8, 4), (24, 2)])  # The last is the garden's.
GATEWAYS = np.array([(1, 1), (6, 1), (11, 1), (1, 7), (6, 7), (11, 7)])
TOUR = [0, 1, 2, 5, 4, 3, 0, 4, 2, 3, 5, 1]


def simulate(rooms, seed, *, stay=60, interval=0.5, offset=0.0, shadow=3.0):
    """A log of stays in rooms. Every 15 s the tag has another spot, and another shadow for each gateway."""
    rng = np.random.default_rng(seed)
    times = np.arange(0, stay * len(rooms), interval)
    room, spot = np.array(rooms)[(times // stay).astype(int)], (times // 15).astype(int)
    points = CORNERS[room] + rng.uniform(0.3, 3.7, (spot[-1] + 1, 2))[spot]
    distances = np.hypot(np.linalg.norm(points[:, None] - GATEWAYS, axis=2), 1)
    walls = np.abs(points[:, None] // 4 - GATEWAYS // 4).sum(axis=2)
    rssi = -50 - 20 * np.log10(distances) - 6 * walls + offset
    rssi += rng.normal(0, shadow, (spot[-1] + 1, len(GATEWAYS)))[spot] + rng.normal(0, 4, rssi.shape)
    moment, gateway = np.nonzero((rssi > -98) & (rng.random(rssi.shape) < 0.85))
    return pd.DataFrame(
        {"time": times[moment], "gateway": gateway, "rssi": rssi[moment, gateway].round(), "room": room[moment]}
    )


def survey_of(log, sensors=None, without=()):
    table = log.assign(sensor="g" + log.gateway.astype(str), room=np.array(ROOMS)[log.room])
    return read_survey(table.drop(columns=["gateway", *without]), sensors, LogFormat())


def readings_of(log):
    n = len(log)
    times = (log.time.to_numpy() * 1e6).round().astype(np.int64)
    return Readings(times, log.gateway.to_numpy(), log.rssi.to_numpy(), np.zeros(n), np.zeros(n, int), np.zeros((n, 2)))


def both_ways(model, log, seconds=None):
    """The smoothed and the live probabilities at each whole second, and the two offsets."""
    readings, times = readings_of(log), np.arange(seconds or int(log.time.max()) + 2) * 10**6
    smoothed, offset = smooth_rooms(model, readings, times)
    live = RoomFilter(model, 1.0)
    return (smoothed, live.advance(readings, times)), (offset, live.offset)


def accuracies(model, log, rooms=TOUR):
    truth = np.repeat(rooms, 60)
    return np.array([np.mean(rows[: len(truth)].argmax(axis=1) == truth) for rows in both_ways(model, log, 720)[0]])


SURVEY = simulate(range(6), 0, stay=150)
LOG = simulate(TOUR, 1)


@pytest.fixture(scope="module")
def model():
    return RoomModel.fit(survey_of(SURVEY))


def test_it_beats_the_strongest_gateway(model):
    strongest = LOG.pivot_table("rssi", LOG.time // 1, "gateway").idxmax(axis=1)
    baseline = np.mean(strongest == np.repeat(TOUR, 60))
    assert (accuracies(model, LOG) > max(baseline, 0.9)).all()


def test_the_report_counts_readings_and_recognition(model):
    assert model.rooms == ROOMS
    assert [entry.readings for entry in model.report] == SURVEY.groupby("room").size().tolist()
    assert all(0.7 < entry.recognised <= 1 for entry in model.report)
    assert repr(model) == "RoomModel(6 rooms, 6 sensors)"


def test_rooms_that_sound_alike_are_reported_and_get_even_odds():
    twins = pd.concat([simulate([0, 5], 2, stay=300), simulate([0], 3, stay=300).eval("room = 1\ntime = time + 600")])
    model = RoomModel.fit(survey_of(twins))
    assert model.report[0].recognised + model.report[1].recognised < 1.4
    for rows in both_ways(model, simulate([0], 4, stay=600))[0]:
        assert rows[:, :2].sum(axis=1).mean() > 0.9
        assert rows[:, :2].max(axis=1).mean() < 0.8


def test_probabilities_hold_when_errors_last():
    model = RoomModel.fit(survey_of(simulate(range(6), 0, stay=300, shadow=8)))
    truth = np.repeat(TOUR * 8, 60)
    for rows in both_ways(model, simulate(TOUR * 8, 5, shadow=8), len(truth))[0]:
        right, claimed = rows.argmax(axis=1) == truth, rows.max(axis=1)
        assert abs(right.mean() - claimed.mean()) < 0.1
        assert 0.82 < right[(claimed > 0.85) & (claimed < 0.95)].mean() < 0.98


@pytest.mark.parametrize("offset", [-10, 10])
def test_a_tags_offset_is_learned(model, offset):
    log = LOG.assign(rssi=LOG.rssi + offset)
    assert both_ways(model, log)[1] == pytest.approx((offset, offset), abs=2)
    assert (accuracies(model, log) > accuracies(model, LOG) - 0.02).all()


def test_a_weak_tag_that_far_gateways_miss(model):
    assert (accuracies(model, simulate(TOUR, 1, offset=-12)) > 0.88).all()


@pytest.mark.parametrize(("interval", "least"), [(0.1, 0.9), (3, 0.85), (10, 0.75)])
def test_a_tags_rate_need_not_be_the_surveys(model, interval, least):
    assert (accuracies(model, simulate(TOUR, 1, interval=interval)) > least).all()


def test_gateways_may_report_in_turn(model):
    assert (accuracies(model, LOG[LOG.time % 6 == LOG.gateway]) > 0.75).all()


@pytest.mark.parametrize("dead", [[0], [4], [1, 3]])
def test_dead_gateways_do_not_wreck_the_track(model, dead):
    assert (accuracies(model, LOG[~LOG.gateway.isin(dead)]) > 0.8).all()


def test_silence_alone_tells_rooms_apart_for_hours():
    def two_stays(seconds, seed):
        times, rssi = np.arange(2.0 * seconds), np.random.default_rng(seed).normal(-70, 4, 2 * seconds).round()
        always = pd.DataFrame({"time": times, "gateway": 0, "rssi": rssi, "room": (times >= seconds).astype(int)})
        return pd.concat([always, always[seconds:].assign(gateway=1)]).sort_values("time")

    for rows in both_ways(RoomModel.fit(survey_of(two_stays(100, 0))), two_stays(10_000, 1))[0]:
        assert rows[10:9970, 0].min() > 0.7
        assert rows[10_010:, 1].min() > 0.7


def test_a_tag_that_nobody_hears_is_away_until_it_returns(model):
    (smoothed, live), _ = both_ways(model, LOG[(LOG.time <= 100) | (LOG.time > 400)], 800)
    assert smoothed[101:401, AWAY].min() > 0.99
    assert live[101:110, AWAY].max() < 0.1
    assert live[120:401, AWAY].min() > 0.99
    for rows in smoothed, live:
        assert rows[[100, 401], AWAY].max() < 0.1
        assert rows[-1, AWAY] > 0.99


def test_a_slow_tag_is_not_away_between_its_readings(model):
    (smoothed, live), _ = both_ways(model, simulate([3] * 20, 6, interval=60))
    assert (smoothed.argmax(axis=1) != AWAY).all()
    assert (live[200:].argmax(axis=1) != AWAY).all()


def test_readings_that_fit_no_room_are_away(model):
    rooms = [0, 4, 2, *[AWAY] * 60, 5]
    for rows in both_ways(model, simulate(rooms, 7))[0]:
        assert np.mean(rows[190:3780].argmax(axis=1) == AWAY) > 0.9
        assert np.mean(rows[3790:].argmax(axis=1) == 5) > 0.9


def test_one_room_tells_home_from_away():
    model = RoomModel.fit(survey_of(simulate([0], 0, stay=300)))
    for rows in both_ways(model, simulate([0, 5], 8))[0]:
        assert rows[:60, 0].mean() > 0.9
        assert rows[70:, 1].mean() > 0.9


def test_scans_of_hundreds_of_access_points():
    rng = np.random.default_rng(0)
    points, shadows = rng.uniform(0, [120, 20], (300, 2)), rng.normal(0, 4, (24, 300))

    def scans(rooms, offset):
        x = 20 * (rooms + rng.uniform(0.1, 0.9, len(rooms)))
        rssi = (
            -30 - 40 * np.log10(np.hypot(x[:, None] - points[:, 0], points[:, 1] + 1)) + shadows[(x // 5).astype(int)]
        )
        rssi += offset + rng.normal(0, 3, rssi.shape)
        scan, point = np.nonzero(rssi > -90)
        return pd.DataFrame({"time": 3.0 * scan, "gateway": point, "rssi": rssi[scan, point], "room": rooms[scan]})

    sensors = [Sensor(f"g{number}") for number in range(300)]
    model = RoomModel.fit(survey_of(scans(np.repeat(range(6), 40), 0), sensors))
    assert (accuracies(model, scans(np.repeat(TOUR, 20), -6)) > 0.93).all()


def test_a_survey_needs_no_times():
    assert (accuracies(RoomModel.fit(survey_of(SURVEY, without=["time"])), LOG) > 0.9).all()


def test_one_fingerprint_a_room_is_enough_to_start():
    model = RoomModel.fit(survey_of(SURVEY.groupby(["room", "gateway"], as_index=False).rssi.mean()))
    assert np.isnan([entry.recognised for entry in model.report]).all()
    assert (accuracies(model, LOG) > 0.85).all()


def test_sensors_that_were_not_surveyed_say_nothing():
    model = RoomModel.fit(survey_of(SURVEY, [Sensor(f"g{number}") for number in range(7)]))
    strangers = [LOG.assign(gateway=gateway, rssi=-30.0) for gateway in (-1, 6, 99)]
    noisy = pd.concat([LOG, *strangers]).sort_values("time", kind="stable")
    np.testing.assert_allclose(both_ways(model, noisy)[0], both_ways(model, LOG)[0])


def test_only_signals_are_learned_from():
    survey = survey_of(SURVEY)
    with pytest.raises(InputError, match="'g0' is a range sensor"):
        RoomModel.fit(replace(survey, sensors=(Sensor("g0", kind="range"), *survey.sensors[1:])))
    with pytest.raises(InputError, match="no sensor heard the tag in 'cellar'"):
        RoomModel.fit(replace(survey, rooms=(*ROOMS, "cellar")))


def test_cutting_into_calls_and_saving_between_them_change_nothing(model, tmp_path):
    log = LOG[(LOG.time < 100) | (LOG.time > 160)]
    readings, times = readings_of(log), np.arange(300) * 10**6
    whole = RoomFilter(model, 1.0).advance(readings[readings.times <= times[-1]], times)
    path, live, rows = tmp_path / "state", RoomFilter(model, 1.0), []
    for ends in np.split(times, [1, 2, 50, 104, 105, 130, 161, 162]):
        rows.append(live.advance(readings[(readings.times > ends[0] - 10**6) & (readings.times <= ends[-1])], ends))
        archive.save(path, "test", 1, {"model": model.content(), "state": live.content()})
        saved = archive.load(path, "test", 1, dict)
        live = RoomFilter(RoomModel.from_content(saved["model"]), 1.0)
        live.restore(saved["state"])
    np.testing.assert_allclose(np.concatenate(rows), whole, atol=1e-12)
    np.testing.assert_allclose(whole.sum(axis=1), 1)


def test_a_forecast_fades_from_now_to_ignorance(model):
    live = RoomFilter(model, 1.0)
    now = live.advance(readings_of(LOG[LOG.time <= 30]), np.arange(31) * 10**6)[-1]
    np.testing.assert_allclose(live.forecast(0), now)
    np.testing.assert_allclose(live.forecast(1e4)[:AWAY], live.forecast(1e4)[0])
    ahead = live.forecast(5)
    np.testing.assert_allclose(ahead, live.advance(readings_of(LOG[:0]), np.arange(31, 36) * 10**6)[-1], atol=0.01)


def test_foreign_parts_are_refused(model):
    other = RoomModel.fit(survey_of(SURVEY[SURVEY.gateway < 5]))
    with pytest.raises(InputError, match="another site"):
        RoomFilter(model, 1.0).restore(RoomFilter(other, 1.0).content())
    content = model.content()
    content["spots"]["levels"] = other.spots.levels
    with pytest.raises(InputError, match="do not fit together"):
        RoomModel.from_content(content)


def test_rooms_are_the_same_uncompiled(model):
    log = pd.concat([LOG[LOG.time < 8], LOG[:1].assign(time=10, gateway=99)])
    with compiling("never"):
        uncompiled = both_ways(model, log)[0]
    with compiling("always"):
        np.testing.assert_allclose(uncompiled, both_ways(model, log)[0], atol=1e-9)
