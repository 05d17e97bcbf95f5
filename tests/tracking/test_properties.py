"""The same readings give the same track, in any container, in any order, and however a stream is cut."""

import io
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from containers import generators
from hypothesis import given, settings
from hypothesis import strategies as st
from office import PLAN, SENSORS, SURVEY, WALK, Pipe, assert_same_places, lines_of, office

from trackdown import InputError, tracking
from trackdown.tracking import Plan, follow, track

LOG = WALK[WALK.time < 10]


def containers(table, rng):
    """The table in each container, with its columns in a random order."""
    frame = table[rng.permutation(table.columns)]
    text = frame.to_csv(index=False)
    return {
        "frame": frame,
        "objects": frame.astype(object),
        "nullable": frame.convert_dtypes(),
        "categories": frame.astype({"sensor": "category"}),
        "indexed": frame.set_index(table.columns[0]),
        "indexed twice": frame.set_index(list(table.columns[:2])),
        "lists": frame.to_dict("list"),
        "series": {name: column.iloc[rng.permutation(len(frame))] for name, column in frame.items()},
        "records": frame.to_dict("records"),
        "named tuples": list(frame.itertuples(index=False)),
        "structured": frame.to_records(index=False),
        "rows": [list(frame.columns), *frame.to_numpy().tolist()],
        "text": io.StringIO(text),
        "bytes": io.BytesIO(text.encode()),
    }


@settings(max_examples=2)
@given(generators)
def test_a_log_in_any_container(rng):
    smoothed, live = track(office(), LOG), track(office(), LOG, live=True)
    for name, log in containers(LOG, rng).items():
        pd.testing.assert_frame_equal(track(office(), log), smoothed, obj=name)
    for name, log in containers(LOG, rng).items():
        pd.testing.assert_frame_equal(pd.concat(follow(office(), log), ignore_index=True), live, obj=name)


def test_sensors_and_a_survey_in_any_container():
    rng, survey = np.random.default_rng(0), SURVEY[SURVEY.x < 5]
    expected = tracking.fit(PLAN, SENSORS, survey).report
    surveys = containers(survey.sample(frac=1, random_state=0), rng)
    for name, sensors in containers(SENSORS, rng).items():
        assert tracking.fit(PLAN, sensors, surveys[name]).report == expected, name


@given(generators, st.sampled_from([[], ["sensor"], ["sensor", "time"], ["rssi"], ["sensor", "rssi"], ["x"]]))
def test_the_order_of_rows_and_sensors_plays_no_part(rng, keys):
    sensors = SENSORS.assign(power=-55)
    log = LOG.sample(frac=1, random_state=rng).sort_values(keys, ascending=bool(rng.integers(2)))
    rows = track(tracking.fit(PLAN, sensors.sample(frac=1, random_state=rng)), log)
    expected = track(tracking.fit(PLAN, sensors), LOG)
    np.testing.assert_allclose(rows[["time", "x", "y", "radius"]], expected[["time", "x", "y", "radius"]], atol=1e-4)


@settings(max_examples=10)
@given(st.integers(-(10**5), 10**5), st.integers(-(10**5), 10**5), st.integers(0, 10**9), st.integers(-20, 20))
def test_shifting_places_times_and_powers_shifts_the_track(x, y, seconds, decibels):
    expected = track(tracking.fit(PLAN, SENSORS.assign(power=-55)), LOG)
    plan = Plan(PLAN.grid, PLAN.cell, pd.Series({"y": y, "x": x}))
    site = tracking.fit(plan, SENSORS.assign(x=SENSORS.x + x, y=SENSORS.y + y, power=decibels - 55))
    rows = track(site, LOG.assign(time=LOG.time + seconds, rssi=LOG.rssi + decibels))
    np.testing.assert_allclose(rows[["time", "x", "y"]] - [seconds, x, y], expected[["time", "x", "y"]], atol=1e-3)


def dated(spelling):
    stamps = pd.Timestamp("2024-03-31 23:59:56") + pd.to_timedelta(LOG.time, unit="s")
    return LOG.assign(time=stamps.dt.strftime(spelling))


STREAMS = [
    lines_of(LOG),
    lines_of(LOG, sep=";", decimal=","),
    lines_of(LOG.assign(tag=np.resize(["Zoë", "b", "ZOË"], len(LOG)))),
    lines_of(LOG.assign(mac=np.resize(["a", "b"], len(LOG)))),
    lines_of(LOG.assign(time=LOG.time + 30 * (LOG.time // 3))),
    lines_of(LOG[["time"]].join(LOG.pivot(columns="sensor", values="rssi")).fillna(-110)),
    lines_of(dated("%d/%m/%Y %H:%M:%S.%f")),
    lines_of(dated("%H:%M:%S.%f")),
    lines_of(dated("%H%M%S.%f")),
    lines_of(LOG.assign(time=LOG.time + 20 * (LOG.sensor == "rx3"))),
    lines_of(LOG.assign(time=LOG.time + 86_400 * LOG.time.between(4, 5))),
    lines_of(LOG.rename(columns={"time": "time_ms"}).query("time_ms > 1"), sep=";", float_format="%.3f"),
    lines_of(dated("%Y-%m-%dT%H:%M:%S.%f+02:00")),
]
JUNK = [b"\n", b"\r\n", b"junk\n", b'"\n', b"\xff\n", b"9e9,rx1,-60\n", b"-50,rx1,-60\n", b"12:00:00,rx1,-60\n", b"1,"]
JUNK += [b'# A "note\n', b"rssi,sensor,time\n", b"time,sensor,rssi,x,y\n"]


def outcome(source):
    """All the rows, and the refusal if there is one."""
    frames, refusal = [], None
    try:
        frames.extend(follow(office(), source, forecast=0.5))
    except InputError as error:
        refusal = str(error)
    return pd.concat(frames, ignore_index=True).to_dict("list") if frames else None, refusal


@settings(max_examples=60)
@given(st.sampled_from(STREAMS), generators)
def test_a_stream_gives_the_same_rows_however_it_is_cut(lines, rng):
    lines = list(lines)
    for _ in range(rng.integers(5)):
        extra = JUNK[rng.integers(len(JUNK))] if rng.random() < 0.7 else lines[rng.integers(len(lines))]
        lines.insert(rng.integers(1, len(lines)), extra)
    text = b"".join(lines)
    cuts = [0, *sorted(rng.integers(len(text), size=rng.integers(1, 20))), len(text)]
    assert outcome(Pipe(text[start:stop] for start, stop in pairwise(cuts))) == outcome(Pipe([text]))


def test_a_long_stream_is_as_the_file():
    text = b"".join(lines_of(WALK))
    rows = pd.DataFrame(outcome(Pipe(text[k : k + 997] for k in range(0, len(text), 997)))[0])
    assert_same_places(rows, track(office(), WALK, live=True))


@pytest.mark.parametrize("size", [1, 7])
def test_a_stream_of_frames_or_records(size):
    pieces = (LOG[k : k + size] for k in range(0, len(LOG), size)) if size > 1 else iter(LOG.to_dict("records"))
    assert outcome(pieces) == outcome(LOG)
