"""Wrong shapes and foreign parts are refused before they reach a kernel."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from office import PLAN, SENSORS, WALK, assert_same_places, office

from trackdown import Grid, InputError, plot, tracking
from trackdown.tracking import LogFormat, Plan, Sensor, Site, track

LOG = WALK[:40]
NOT_LOGS = [
    None,
    7,
    b"time,sensor,rssi",
    [],
    {},
    np.zeros((5, 3)),
    np.zeros(5),
    np.zeros((2, 2, 2)),
    LOG[:0],
    LOG.time,
    LOG.to_numpy(),
    LOG.drop(columns="time"),
    LOG.assign(rssi=np.nan),
    LOG.assign(time=np.inf),
    LOG.assign(sensor=99),
    LOG.assign(rssi=[[1, 2]] * len(LOG)),
    pd.concat([LOG, LOG.rssi], axis=1),
    {"time": [0, 1], "sensor": ["rx1"], "rssi": [-60, -61]},
    [["time", "sensor", "rssi"], [0, "rx1", -60, 4]],
    [LOG, LOG],
]


@pytest.mark.parametrize("log", NOT_LOGS)
@pytest.mark.parametrize(
    "function", [track, tracking.fit_motion, lambda *both: list(tracking.follow(*both))], ids=["track", "fit", "follow"]
)
def test_what_is_no_log(function, log):
    with pytest.raises(InputError):
        function(office(), log)


@pytest.mark.parametrize("table", [each for each in NOT_LOGS if each is not None][:10])
def test_what_is_no_survey_and_no_table_of_sensors(table):
    with pytest.raises(InputError):
        tracking.fit(PLAN, SENSORS, table)
    with pytest.raises(InputError):
        tracking.fit(PLAN, table)


@pytest.mark.parametrize(
    "plan",
    [
        Plan(Grid(np.ones((3, 3))), 0.5),
        Plan(Grid(PLAN.grid.is_open[::-1]), 0.5),
        Plan(PLAN.grid, 1.0),
        Plan(PLAN.grid, 0.5, (3, 0)),
    ],
)
def test_sensors_that_were_surveyed_on_another_plan(plan, tmp_path):
    office().save(tmp_path / "site")
    for site in office(), Site.load(tmp_path / "site"):
        for build in Site, tracking.fit, lambda plan, sensors: sensors[0].expected(plan):
            with pytest.raises(InputError, match="another plan"):
                build(plan, site.sensors)


def test_an_equal_plan_is_no_other_plan():
    site = replace(office(), plan=Plan(Grid(PLAN.grid.is_open.copy()), 0.5))
    assert_same_places(track(site, LOG), track(office(), LOG))


@pytest.mark.parametrize(
    "call",
    [
        lambda: track("office.site", LOG),
        lambda: track(office(), LOG, forecast=-1),
        lambda: tracking.track_many(office(), LOG),
        lambda: tracking.fit(PLAN.grid, SENSORS),
        lambda: Site(PLAN, []),
        lambda: Site(PLAN, SENSORS),
        lambda: Site(PLAN, office().sensors, motion=1.4),
        lambda: Site(PLAN, [Sensor("a", power=-50, shadows=np.zeros(3))]),
        lambda: Plan(PLAN.grid, 0.5, (1, 2, 3)),
        lambda: Plan(PLAN.grid, 0.5, {"x": 1, "z": 2}),
        lambda: LogFormat(not_heard=[-200, -100]),
        lambda: plot.track_on_plan(office(), LOG),
    ],
)
def test_foreign_parts(call):
    with pytest.raises(InputError):
        call()


def test_one_cell_and_one_reading():
    site = Site(Plan(Grid(np.ones((1, 1))), 1.0, (2, 3)), [Sensor("a", power=-50)])
    for live in False, True:
        rows = track(site, {"time": 0, "sensor": "a", "rssi": -60}, live=live)
        assert rows[["x", "y"]].to_numpy().tolist() == [[2, 3]]
