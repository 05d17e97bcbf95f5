"""Sites without a plan, sensors or coordinates; floors, rooms, degrees, moves, and a kind of one's own."""

import json

import numpy as np
import pandas as pd
import pytest
from office import PLAN, SENSORS, SURVEY, WALK, assert_same_places, office, ranged

from trackdown import Grid, InputError, tracking
from trackdown.tracking import Kind, Plan, Projection, Sensor, Site, track

both = pytest.mark.parametrize("live", [False, True])
ANCHORS = pd.DataFrame({"sensor": list("abcd"), "x": [0, 22, 0, 22], "y": [0, 0, 12, 12], "kind": "range"})


def room_of(table):
    return np.where(table.y > 4.5, np.where(table.y > 7, "south", "hall"), np.where(table.x < 7, "west", "north"))


def saved(site, tmp_path):
    site.save(tmp_path / "site")
    return Site.load(tmp_path / "site")


@pytest.mark.parametrize(("plan", "sensors"), [(PLAN, None), (None, SENSORS), (None, None)])
def test_a_survey_is_enough(plan, sensors, tmp_path):
    site = tracking.fit(plan, sensors, SURVEY)
    rows = track(site, WALK)
    assert rows.attrs["score"].mean_error < 0.9
    assert rows.attrs["score"].within_radius > 0.82
    pd.testing.assert_frame_equal(track(saved(site, tmp_path), WALK), rows)


def test_one_of_the_tables_is_needed():
    with pytest.raises(InputError, match="sensors, a survey"):
        tracking.fit(PLAN)


def scans(points, rng):
    """Of 150 access points along a corridor of 120 m, each of which is heard within about 15 m."""
    places = np.random.default_rng(7).uniform([0, -5], [120, 9], (150, 2))
    levels = (
        -50 - 30 * np.log10(np.linalg.norm(points[:, None] - places, axis=2) + 1) + rng.normal(0, 3, (len(points), 150))
    )
    scan, sensor = np.nonzero(levels > -86)
    return pd.DataFrame(
        {
            "time": 2.0 * scan,
            "bssid": [f"ap{k}" for k in sensor],
            "rssi": levels[scan, sensor].round(),
            "x": points[scan, 0],
            "y": points[scan, 1],
        }
    )


def test_scans_of_many_access_points(tmp_path):
    rng = np.random.default_rng(0)
    site = saved(tracking.fit(survey=scans(rng.uniform([0, 0], [120, 4], (300, 2)), rng)), tmp_path)
    log = scans(np.linspace([5, 1], [115, 3], 50), rng)
    for live in False, True:
        score = track(site, log, live=live).attrs["score"]
        assert score.mean_error < 1.3
        assert score.within_radius > 0.82


@both
def test_rooms_alone(live, tmp_path):
    survey, log = (
        each.assign(room=np.where(each.x < 11, "west", "east")).drop(columns=["x", "y"]) for each in (SURVEY, WALK)
    )
    site = saved(tracking.fit(survey=survey), tmp_path)
    rows = track(site, pd.concat([log, log.assign(time=log.time + 400)]), live=live)
    assert list(rows) == ["time", "room", "room_probability"]
    assert rows.attrs["score"].right_room > 0.85
    assert set(rows.room[rows.time.between(200, 390)]) == {"away"}


@both
def test_rooms_beside_coordinates(live):
    site, log = tracking.fit(PLAN, SENSORS, SURVEY.assign(room=room_of(SURVEY))), WALK.assign(room=room_of(WALK))
    rows = track(site, pd.concat([log, log.assign(time=log.time + 400)]), live=live)
    assert rows.attrs["score"].right_room > 0.8
    assert set(rows.room[rows.time.between(250, 365)]) == {"away"}
    assert rows.room_probability[rows.room != "away"].mean() == pytest.approx(rows.attrs["score"].right_room, abs=0.15)


@both
@pytest.mark.parametrize("has_plan", [True, False])
@pytest.mark.parametrize("has_survey", [True, False])
def test_two_floors(live, has_plan, has_survey, tmp_path):
    rng, floor = np.random.default_rng(0), Plan(Grid(np.ones((12, 40))), 0.5)
    sensors = pd.DataFrame(
        [(f"s{k}{level}", 6 * k + 1, 1 + 3 * (k % 2), level) for k in range(4) for level in (0, 1)],
        columns=["sensor", "x", "y", "floor"],
    )

    def heard(places):
        log = ranged(sensors, places.loc[places.index.repeat(8)].reset_index(drop=True), noise=0.0)
        apart = log.floor != log.sensor.str[-1].astype(int)
        return log.assign(
            rssi=np.rint(-55 - 20 * np.log10(np.hypot(log.pop("range"), 1)) - 13 * apart + rng.normal(0, 3, len(log)))
        )

    survey = heard(
        pd.DataFrame(
            [(x, y, level) for x in range(0, 20, 2) for y in (0, 2.5, 5) for level in (0, 1)] * 4,
            columns=["x", "y", "floor"],
        )
    )
    times = np.arange(0, 40, 0.5)
    log = heard(pd.DataFrame({"time": times, "x": 18 - 0.8 * np.abs(times - 20), "y": 2.5, "floor": 1 * (times > 20)}))
    plan = Plan.of_floors({"0": floor, "1": floor}, stairs=[(18, 2.5)]) if has_plan else None
    rows = track(saved(tracking.fit(plan, sensors, survey if has_survey else None), tmp_path), log, live=live)
    assert rows.attrs["score"].right_floor > 0.93
    assert rows.attrs["score"].mean_error < 1.6


def test_a_tag_that_reports_seldom_is_not_away():
    site = tracking.fit(PLAN, SENSORS, SURVEY.assign(room=room_of(SURVEY)))
    log = pd.concat(WALK[:8].assign(time=WALK.time[:8] + 300 * k) for k in range(6))
    assert "away" not in set(track(site, log).room)
    assert "away" not in set(track(site, log, live=True).query("time > 601").room)


def test_degrees_in_and_out(cli, tmp_path):
    frame = Projection(11.03, 49.57)
    path = WALK[["time", "x", "y"]]

    def in_degrees(table):
        lon, lat = frame.to_degrees(table.x.to_numpy(), table.y.to_numpy())
        return table.drop(columns=["x", "y"]).assign(lon=lon, lat=lat)

    in_degrees(ANCHORS).to_csv(tmp_path / "anchors.csv", index=False)
    in_degrees(ranged(ANCHORS, path, noise=0.1)).to_csv(tmp_path / "log.csv.gz", index=False)
    assert cli("track", "fit", "--sensors", tmp_path / "anchors.csv", "-o", tmp_path / "site").code == 0
    said = cli(
        "track", "run", tmp_path / "site", tmp_path / "log.csv.gz", "-o", tmp_path / "track.geojson", "--json"
    ).json
    assert said["mean_error"] < 0.15
    assert said["learned"][0]["noise"]["range"] == pytest.approx(0.1, rel=0.3)
    features = json.loads((tmp_path / "track.geojson").read_text())["features"]
    first = next(each for each in features if each["geometry"]["type"] == "Point")["geometry"]["coordinates"]
    assert first == pytest.approx(in_degrees(path).iloc[0][["lon", "lat"]].tolist(), abs=1e-5)
    with pytest.raises(InputError, match="degrees"):
        tracking.fit(PLAN, in_degrees(ANCHORS))


def moves_along(log, kind):
    """Half a second apart, and a little too long. Steps are turned by 12 degrees; odometry knows no heading at all."""
    times = np.arange(0, log.time.max(), 0.5)
    ways = np.diff(np.interp(times, log.time, log.x) + 1j * np.interp(times, log.time, log.y))
    if kind == "steps":
        ways = 1.15 * np.exp(0.2j) * ways
        return pd.DataFrame({"time": times[1:], "dx": ways.real, "dy": ways.imag})
    # It turns on the spot, and then goes.
    turns = pd.DataFrame(
        {"time": times[:-1] + 0.01, "forward": 0.0, "turn": np.diff(np.unwrap(np.angle(ways)), prepend=2)}
    )
    return pd.concat([turns, pd.DataFrame({"time": times[1:], "forward": 1.02 * np.abs(ways), "turn": 0.0})])


@both
@pytest.mark.parametrize("kind", ["steps", "odometry"])
@pytest.mark.parametrize("sensors", ["signals", "ranges"])
def test_moves_help(live, kind, sensors):
    path = WALK[["time", "x", "y"]][::6]
    site, log = (
        (office(), WALK[::3])
        if sensors == "signals"
        else (tracking.fit(None, ANCHORS), ranged(ANCHORS, path, noise=1.0))
    )
    score = track(site, log, moves=moves_along(WALK, kind), live=live).attrs["score"]
    assert score.mean_error < 0.85 * track(site, log, live=live).attrs["score"].mean_error
    assert score.within_radius > 0.8


@both
def test_moves_that_stop_coming_do_not_pin_the_target(live):
    moves = moves_along(WALK, "steps").query("20 < time < 50")
    assert track(office(), WALK, moves=moves, live=live).attrs["score"].mean_error < 1.3


@both
def test_a_kind_of_ones_own(live, tmp_path):
    class Angle(Kind):
        name, unit, noise = "angle", "degrees", 5.0

        def expects(self, sensor, points):
            return np.degrees(np.arctan2(points[:, 1] - sensor.y, points[:, 0] - sensor.x))

        def errors(self, values, expected):
            return (values - expected + 180) % 360 - 180

    def angles(table):
        places = SENSORS.set_index("sensor").loc[table.sensor]
        true = np.degrees(np.arctan2(table.y - places.y.to_numpy(), table.x - places.x.to_numpy()))
        return table.drop(columns="rssi").assign(
            angle=(true + 30 + np.random.default_rng(0).normal(0, 8, len(table))) % 360
        )

    site = saved(tracking.fit(PLAN, SENSORS.assign(kind="angle"), angles(SURVEY)), tmp_path)
    assert (site.sensors[0].bias, site.sensors[0].noise) == pytest.approx((30, 8), abs=1.5)
    score = track(site, angles(WALK), live=live).attrs["score"]
    assert score.mean_error < 0.6
    assert score.within_radius > 0.82
    assert site.to_frame().bias.tolist() == [each.bias for each in site.sensors]

    log, form = angles(WALK[:200]), tracking.LogFormat(not_heard=-1)
    lost = log.assign(angle=log.angle.mask(log.index % 2 == 1, -1))
    assert_same_places(track(site, lost, live=live, form=form), track(site, log[::2], live=live))


def test_a_kind_must_be_complete():
    with pytest.raises(InputError, match="built in"):
        type("Mine", (Kind,), {"name": "range"})
    with pytest.raises(InputError, match="name"):
        type("Mine", (Kind,), {})
    type("Idle", (Kind,), {"name": "idle"})
    with pytest.raises(InputError, match="expects"):
        track(Site(PLAN, [Sensor("a", kind="idle")]), {"time": 0, "sensor": "a", "value": 1})
