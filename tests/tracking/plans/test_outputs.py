"""Tracks as GeoJSON, CSV and pictures, and the options that make a plan."""

import gzip
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib import pyplot
from shapely import box

from trackdown import Grid, InputError, plot
from trackdown.cli.track import writing
from trackdown.cli.track.plans import plan_from
from trackdown.tracking import Plan, to_geojson
from trackdown.tracking.sites.projection import Projection

LOWER = Plan.from_polygons(
    rooms={"hall": box(0, 0, 8, 2), "kitchen": box(0, 2, 4, 6), "$tudy_$": box(4, 2, 8, 6)}, doors=[(1, 2), (7, 2)]
)
HOUSE = Plan.of_floors({"-1": LOWER, "0": Plan.from_polygons(box(3, 0, 8, 6))}, [(7, 5)])
TRACK = pd.DataFrame(
    {
        "time": pd.date_range("2024-03-01", periods=6, freq="s", tz="UTC"),
        "x": [1, 1, 7, 7, 7, 4.0],
        "y": [5, 1, 1, 5, 5, 1.0],
        "radius": 0.5,
        "room": ["kitchen", "hall", "hall", "=A1", None, None],
        "room_probability": [1, 0.6, 0.9, 1, np.nan, np.nan],
        "floor": ["-1"] * 4 + ["0"] * 2,
    }
)


def site_of(plan, projection=None, sensors=((0, 0, "-1"), (8, 6, "0"), (np.nan, np.nan, None))):
    sensors = [SimpleNamespace(x=x, y=y, floor=floor, kind="signal") for x, y, floor in sensors]
    return SimpleNamespace(plan=plan, projection=projection, sensors=sensors)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def test_geojson_has_points_and_a_line_for_each_target():
    gappy = TRACK.assign(target="b", x=TRACK.x.mask(TRACK.index == 2))
    collection = to_geojson(site_of(HOUSE), pd.concat([TRACK.assign(target="a"), gappy]))
    features = json.loads(json.dumps(collection, allow_nan=False))["features"]
    assert features[1]["geometry"] == {"type": "Point", "coordinates": [1, 1]}
    assert features[1]["properties"] == {
        "time": "2024-03-01T00:00:01.000+00:00",
        "target": "a",
        "radius": 0.5,
        "room": "hall",
        "room_probability": 0.6,
        "floor": "-1",
    }
    assert features[8]["geometry"] is None
    lines = {each["properties"]["target"]: shapely.geometry.shape(each["geometry"]).length for each in features[12:]}
    assert lines == {"a": 19, "b": 9}


def test_geojson_is_in_degrees_if_the_site_has_a_place():
    # At the equator a degree is 111,319.5 m to the east, and 110,574.3 m to the north.
    point = to_geojson(site_of(None, Projection(10, 0)), TRACK)["features"][0]["geometry"]["coordinates"]
    assert point == pytest.approx([10 + 1 / 111_319.5, 5 / 110_574.3], abs=1e-8)


def test_the_name_of_a_file_says_what_is_written(tmp_path):
    for name in "t.GeoJSON", "t.geojson.gz", "t.csv.gz":
        writing.write(TRACK.assign(longitude=11.123456789, radius=0.12345), tmp_path / name, site_of(HOUSE))
    assert json.loads((tmp_path / "t.GeoJSON").read_text())["type"] == "FeatureCollection"
    assert gzip.decompress((tmp_path / "t.geojson.gz").read_bytes()) == (tmp_path / "t.GeoJSON").read_bytes()
    row = pd.read_csv(tmp_path / "t.csv.gz").iloc[3]
    assert (row.longitude, row.radius, row.floor, row.room) == (11.12345679, 0.123, -1, "'=A1")


def test_a_forecast_room_is_no_formula(tmp_path):
    writing.write(TRACK.assign(forecast_room=TRACK.room), tmp_path / "t.csv", site_of(HOUSE))
    assert pd.read_csv(tmp_path / "t.csv").forecast_room[3] == "'=A1"


def drawn(ax, label):
    return next(line for line in ax.lines if line.get_label() == label).get_xydata()


def test_each_floor_has_a_panel_with_its_own_part_of_the_track():
    lower, upper = plot.track_on_plan(site_of(HOUSE), TRACK).figure.axes
    lower.figure.canvas.draw()
    assert [np.isfinite(drawn(ax, "Track")[:, 0]).sum() for ax in (lower, upper)] == [4, 2]
    assert drawn(upper, "Sensor").tolist() == [[8, 6]]
    assert (len(lower.texts), len(upper.texts)) == (3, 0)
    assert lower.get_ylim() == (0, 6)
    with pytest.raises(InputError, match="floor="):
        plot.track_on_plan(site_of(HOUSE), TRACK, ax=upper)
    assert plot.track_on_plan(site_of(HOUSE), TRACK, ax=upper, floor="0") is upper
    frames = list(plot.track_frames(site_of(HOUSE), TRACK))
    assert len(frames) == 6
    assert (frames[4] != frames[5]).any()


@pytest.mark.parametrize("y_up", [False, True])
def test_a_wall_is_drawn_where_it_is(y_up):
    plan = Plan(Grid("##/.."), 8, y_up=y_up)
    ax = plot.track_on_plan(site_of(plan, sensors=()), TRACK[:1].drop(columns="floor"))
    ax.figure.canvas.draw()
    picture = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    greys = [picture[int(row), int(column), 0] for column, row in ax.transData.transform([(8, 0), (8, 8)])]
    assert greys == [200, 255]
    assert ax.yaxis_inverted() != y_up


def test_open_space_is_fitted_to_the_track_and_the_sensors():
    ax = plot.track_on_plan(site_of(None, sensors=[(-20, 3, None)]), TRACK.drop(columns="floor"))
    assert -25 < ax.get_xlim()[0] < -20 < 7 < ax.get_xlim()[1] < 12
    assert not ax.yaxis_inverted()


def test_rooms_alone_are_a_timeline():
    track = TRACK[["time", "room", "room_probability"]]
    for times in track.time, np.arange(6), [f"23:59:5{k}" for k in range(6)]:
        ax = plot.track_on_plan(site_of(None), track.assign(time=times))
        ax.figure.canvas.draw()
        assert [label.get_text() for label in ax.get_yticklabels()] == ["=A1", "hall", "kitchen"]
    assert all(each["geometry"] is None for each in to_geojson(site_of(None), track)["features"])


@pytest.mark.parametrize(
    ("first", "second", "hours"),
    [([7, 14, 21], [7, 14, 21], 14), ([22, 23, 0], [1, 2, 3], 5), ([1, 2, 3], [22, 23, 0], 5)],
)
def test_targets_with_times_of_day_share_a_timeline(first, second, hours):
    times = [f"{hour:02}:00:00.000" for hour in first + second]
    track = pd.DataFrame({"time": times, "target": list("aaabbb"), "room": "hall", "room_probability": 1.0})
    assert np.ptp(plot.track_on_plan(site_of(None), track).get_xlim()) == hours * 3600


def test_options_make_a_plan(tmp_path):
    one, two, rooms = tmp_path / "a=b.txt", tmp_path / "top.txt", tmp_path / "rooms.csv"
    one.write_text("..#\n...")
    two.write_text("...")
    rooms.write_text("room,x,y\nden,0,0\nden,3,0\nden,3,3\nden,0,3")
    assert plan_from(None, cell=1) is None
    plan = plan_from([str(one)], cell=1, origin="0.5,0.5", y_up=True, rooms=rooms)
    assert (plan.floors, plan.rooms, plan.cells_at((2.5, 1.5))) == ((), ("den",), -1)
    assert plan_from([f"ground={one}", str(two)], cell=1, stairs=["1,0"]).floors == ("ground", "top")
    assert plan_from(None, rooms=rooms, coordinates="metres").n_cells == 36
    for floors, options in [(None, {"y_up": True}), ([str(two)] * 2, {"cell": 1}), ([str(two)], {"stairs": ["1"]})]:
        with pytest.raises(InputError, match="--"):
            plan_from(floors, **options)
