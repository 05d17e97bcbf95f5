"""Surveys and tables of sensors as they are published: without sensors, coordinates or metres."""

import io
from math import isnan
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from bare_sites import FORM, assert_same_readings, read_survey, site_of

from trackdown import InputError
from trackdown.tracking import LogFormat, Sensor
from trackdown.tracking.calibration.sensor_tables import read_sensors
from trackdown.tracking.reading.logs import read_log
from trackdown.tracking.reading.streams import LogStream

pytestmark = pytest.mark.usefixtures("without_laws")

LONG = pd.DataFrame(
    {
        "walk": list("bbbaaa"),
        "time": [1, 1, 2, 1, 1, 2],
        "bssid": ["q", "P", "q", "p", "r", "r"],
        "rssi": [-50, -60, -51, -61, -70, -71],
        "x": [0, 0, 1, 5, 5, 6],
        "y": 2,
    }
)


def campus(rows=60):
    """In the form of the UJIIndoorLoc data. The last access point is never heard."""
    rng = np.random.default_rng(0)
    signals = np.where(rng.random((rows, 9)) < 0.5, rng.integers(-95, -40, (rows, 9)), 100)
    signals[:, 0], signals[:, -1] = rng.integers(-95, -40, rows), 100
    return pd.DataFrame(signals, columns=[f"WAP{k:03}" for k in range(1, 10)]).assign(
        LONGITUDE=-7541.26 + rng.integers(0, 9, rows),
        LATITUDE=4864921.9 + rng.integers(0, 9, rows),
        FLOOR=np.arange(rows) % 3,
        BUILDINGID=1,
        SPACEID=rng.integers(101, 110, rows),
        RELATIVEPOSITION=2,
        USERID=np.arange(rows) // 30,
        PHONEID=23,
        TIMESTAMP=1371713733 + np.arange(rows) // 2,
    )


def test_sensors_walks_and_scans_of_a_long_table():
    survey = read_survey(LONG, None, FORM)
    assert [each.name for each in survey.sensors] == ["P", "q", "r"]
    assert isnan(survey.sensors[0].x)
    assert survey.readings.values.tolist() == [-61, -70, -71, -60, -50, -51]
    assert survey.readings.targets.tolist() == [0, 0, 0, 1, 1, 1]
    assert survey.scans.tolist() == [0, 0, 1, 2, 2, 3]
    assert (survey.has_times, survey.rooms, survey.floor_names, survey.projection) == (True, (), (), None)


@pytest.mark.parametrize("table", [LONG, LONG.drop(columns="time"), campus(), campus().drop(columns="TIMESTAMP")])
def test_the_order_of_rows_plays_no_part(table):
    one, other = read_survey(table, None, FORM), read_survey(table.sample(frac=1, random_state=1), None, FORM)
    assert_same_readings(one.readings, other.readings)
    assert one.scans.tolist() == other.scans.tolist()


@pytest.mark.parametrize(
    "times",
    [
        "soon",
        45365 + LONG.time / 86_400,
        LONG.time * 500,
        ["01/02/2024 10:00"] * 5 + ["01/03/2024 10:00"],
        [1, 2, None, 4, 5, 6],
    ],
)
def test_times_that_cannot_be_read_are_none(times):
    survey = read_survey(LONG.assign(time=times), None, FORM)
    assert not survey.has_times
    assert not survey.readings.times.any()
    assert survey.scans.max() == 3


@pytest.mark.parametrize("column", ["true_room", "Zone", "location", "label"])
def test_rooms_without_coordinates(column):
    rooms = ["hall", "Hall", "hall", "bath", "bath", "hall"]
    survey = read_survey(LONG.drop(columns=["x", "y"]).assign(**{column: rooms}, s1x=0.28), None, FORM)
    assert survey.rooms == ("Hall", "bath")
    assert survey.room_of.tolist() == [1, 1, 0, 0, 0, 0]
    assert np.isnan(survey.readings.truth).all()


def test_the_label_of_a_point_is_no_room():
    assert read_survey(LONG.assign(label="P" + LONG.x.astype(str)), None, FORM).rooms == ()
    survey = read_survey(LONG.assign(room=["a", "a", None, "b", "b", "b"]), None, FORM)
    assert survey.room_of.tolist() == [1, 1, 1, 0, 0, -1]


def test_a_wide_survey_with_spare_columns():
    table = campus().assign(mag_x=-31.5, heading=-90)
    survey = read_survey(io.StringIO(table.to_csv()), None, FORM)
    assert [each.name for each in survey.sensors] == [f"WAP00{k}" for k in range(1, 9)]
    assert len(survey.readings) == (table.iloc[:, :9] < 0).sum().sum()
    assert (survey.floor_names, survey.scans.max(), survey.readings.targets.max()) == (("0", "1", "2"), 59, 1)
    assert survey.projection is None
    assert survey.readings.truth.min(axis=0).tolist() == [-7541.26, 4864921.9]

    site = site_of(survey.sensors, survey.floor_names)
    with pytest.raises(InputError, match="'target': 'USERID'"):
        read_log(table, site, FORM)
    log = read_log(table, site, LogFormat({"target": "USERID"}))
    assert np.bincount(log.readings.true_floors).tolist() == np.bincount(survey.floor_of).tolist()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (campus().assign(BUILDINGID=np.arange(60) % 2), "ignore='BUILDINGID'"),
        (campus().round(), "'x': 'LONGITUDE', 'y': 'LATITUDE'"),
        (campus().rename(columns=lambda name: name.replace("WAP", "rssi_")).assign(offset=-40), "ignore='offset'"),
        (campus().abs(), "signals in dBm"),
        (LONG.drop(columns="bssid"), "'sensor': 'NAME'"),
        (LONG.rename(columns={"rssi": "range"}), "need a table of sensors"),
        (LONG.drop(columns="y"), "no column is called 'y'"),
        (LONG.drop(columns=["x", "y"]), "or a room"),
        (LONG.assign(x=[0, 0, None, 5, 5, 6]), "row 2, x: is empty"),
        (LONG.drop(columns=["x", "y"]).assign(room=["a"] * 5 + [None]), "row 5, room: is empty"),
    ],
)
def test_what_is_unclear_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        read_survey(table, None, FORM)


def test_numbered_anchors_and_an_index_column():
    sensors = read_sensors(io.StringIO(",anchor,x,y\n0,1,0,0\n1,2,4,0\n"), "signal", None, FORM).sensors
    text = ",ts,x,y,rssi_1,rssi_2\n0,97452.2,1,1,-54,-56\n1,97452.9,2,1,,-63\n"
    for readings in (
        read_survey(io.StringIO(text), sensors, FORM).readings,
        read_log(io.StringIO(text), site_of(sensors), FORM).readings,
    ):
        assert (readings.sensors.tolist(), readings.values.tolist()) == ([0, 1, 1], [-54, -56, -63])


def test_an_address_beside_a_column_for_each_sensor_is_no_sensor():
    log = {"time": [0, 1], "mac": "C4:7C:8D:6A:01:FF", "a": [-50, -51]}
    assert len(read_log(log, site_of([Sensor("a")]), FORM).readings) == 2


def test_floors_match_as_people_type_them():
    table = LONG.assign(floor=["01", "01", "1.0", "g", "G", "g"])
    assert read_survey(table, None, FORM).floor_names == ("1", "G")
    assert read_survey(table, None, FORM, floors=["G", "1"]).floor_of.tolist() == [0, 0, 0, 1, 1, 1]
    with pytest.raises(InputError, match="'g' is not one of the site's floors, which are 1, 2"):
        read_survey(table, None, FORM, floors=["1", "2"])
    with pytest.raises(InputError, match="no column is called 'floor'"):
        read_survey(LONG, None, FORM, floors=["1", "2"])

    rows = {"sensor": ["a", "b"], "x": 0, "y": 0, "Level": [2.0, 1.0]}
    assert [each.floor for each in read_sensors(rows, "signal", None, FORM, floors=["01", "02"]).sensors] == [
        "02",
        "01",
    ]
    assert read_sensors(rows, "signal", None, FORM).floors == ("1", "2")
    assert read_sensors([Sensor("a", floor="1")], "signal", None, FORM, floors=["01", "02"]).sensors[0].floor == "01"
    with pytest.raises(InputError, match="no column is called 'floor'"):
        read_sensors({"sensor": ["a"], "x": 0, "y": 0}, "signal", None, FORM, floors=["1", "2"])


def test_only_surveyed_signals_may_lack_a_position():
    rows = {"sensor": ["a", "b"], "x": [1, None], "y": [2, None]}
    assert [isnan(each.x) for each in read_sensors(rows, "signal", None, FORM, surveyed=True).sensors] == [False, True]
    assert isnan(read_sensors({"bssid": ["a"]}, "signal", None, FORM, surveyed=True).sensors[0].y)
    for table, kind, surveyed in (rows, "signal", False), (rows, "range", True), (rows | {"y": 2}, "signal", True):
        with pytest.raises(InputError, match="row 1, x: is empty"):
            read_sensors(table, kind, None, FORM, surveyed=surveyed)


@pytest.mark.parametrize("wide", [False, True])
def test_new_access_points_are_left_out_unless_they_are_most(wide, caplog):
    site = site_of(read_survey(LONG, None, FORM).sensors)

    def log_of(*names):
        log = pd.DataFrame([{"time": time, "ap": name, "rssi": -60} for time in range(4) for name in names])
        return log.pivot(index="time", columns="ap", values="rssi").reset_index() if wide else log

    assert len(read_log(log_of("p", "q", "new"), site, FORM).readings) == 8
    assert sum(len(log.readings) for log in LogStream(iter([log_of("p", "q", "new")] * 2), site, FORM)) == 16
    assert caplog.messages == ["Sensors that the survey did not hear, such as 'new', are left out"] * 2
    other = log_of("p", "new", "newer")
    with pytest.raises(InputError, match="67% of its readings"):
        read_log(other, site, FORM)
    with pytest.raises(InputError, match="67% of its readings"):
        list(LogStream(other, site, FORM))
    assert len(read_log(other, site, LogFormat(skip_unknown=True)).readings) == 4


def test_a_log_carries_its_true_rooms():
    log = read_log({"time": [2, 1, 3], "room": ["b", "a", None], "s": -60}, site_of([Sensor("s")]), FORM)
    assert (log.room_names, log.readings.true_rooms.tolist()) == (["a", "b"], [0, 1, -1])


@pytest.mark.parametrize(
    "columns", [{"sensor": "m", "Air Pressure (in)": [0, -999]}, {"sensor": "m", "value": [0, -999]}, {"m": [0, -999]}]
)
def test_an_added_kind_has_no_units_and_no_placeholders(columns):
    site = site_of([SimpleNamespace(name="m", kind="air_pressure", x=0)])
    assert read_log({"time": [0, 1], **columns}, site, FORM).readings.values.tolist() == [0, -999]


@pytest.mark.parametrize("table", [LONG, LONG.drop(columns=["x", "y"]).assign(room="a")])
def test_a_title_is_not_taken_for_the_header(table):
    text = "Location,Oslo,second floor\n" + table.to_csv(index=False)
    assert_same_readings(read_survey(io.StringIO(text), None, FORM).readings, read_survey(table, None, FORM).readings)
    assert len(read_sensors(io.StringIO("Name,Oslo\nid,x,y\na,1,2\n"), "signal", None, FORM).sensors) == 1
    with pytest.raises(InputError, match="the file is empty"):
        read_survey(io.StringIO(), None, FORM)
