"""Tables and plans as people save them."""

import io

import numpy as np
import pandas as pd
import pytest
from office import PLACES, PLAN, SENSORS, SHORT, SURVEY, readings_of
from PIL import Image

from trackdown import InputError, tracking
from trackdown.tracking import LogFormat, Plan, demo, track


def csv(log=SHORT, **options):
    return log.to_csv(index=False, **options)


def dated(spelling):
    return csv(SHORT.assign(time=pd.to_datetime(np.rint(SHORT.time * 1000), unit="ms").dt.strftime(spelling)))


WIDE = SHORT[["time"]].join(SHORT.pivot(columns="sensor", values="rssi"))


FORMS = {
    "decimal commas": csv(sep=";", decimal=","),
    "tabs and a mark": "\ufeff" + csv(sep="\t", lineterminator="\r\n"),
    "titles and empty rows": "Export, of the time\n\n" + csv().replace("\n", "\n,,,,\n\n", 3),
    "other header": csv(
        SHORT.iloc[:, ::-1].rename(columns={"time": "Time (s)", "rssi": " RSSI [dBm]", "sensor": "Receiver"})
    ),
    "shouted names": csv(SHORT.assign(sensor=SHORT.sensor.str.upper())),
    "shuffled": csv(SHORT.sample(frac=1, random_state=0)),
    "epoch milliseconds": csv(SHORT.assign(time=np.rint(SHORT.time * 1000).astype(int))),
    "named milliseconds": csv(SHORT.assign(time=np.rint(SHORT.time % 100 * 1000)).rename(columns={"time": "time_ms"})),
    "minutes": csv(SHORT.assign(time=SHORT.time % 100 / 60).rename(columns={"time": "Time (minutes)"})),
    "microseconds": csv(SHORT.assign(time=np.rint(SHORT.time % 100 * 1e6)).rename(columns={"time": "t [µs]"})),
    "a title with a date, and spare commas": "Date,2024-03-04\n" + csv().replace("\n", ",,\n").replace(",,", "", 1),
    "minutes and seconds": dated("%M:%S.%f"),
    "a weekday": dated("%a %d/%m/%Y %H:%M:%S.%f"),
    "javascript": dated("%a %b %d %Y %H:%M:%S.%f GMT+0100 (CET)"),
    "an accent typed in two ways": csv(SHORT.assign(tag=np.resize(["Zoë", "Zoe\u0308"], len(SHORT)))),
    "an address in two cases": csv(SHORT.assign(tag=np.resize(["C4:7C:8D:6A:01:FF", "c4:7c:8d:6a:01:ff"], len(SHORT)))),
    "joined files": "Export\n" + csv(SHORT[:50]) + "\ufeffExport\n" + csv(SHORT[50:]),
    "comments": csv().replace("\n", '\n# Restarted, 12:00, by "Al, a, b, c, d, e, f, g\n#3,rx1,-60,1,1\n', 9),
    "a cell of several lines": csv(SHORT.assign(note=["one\n# two"] + [""] * (len(SHORT) - 1))),
    "names that begin like comments": csv(SHORT.assign(tag="#7")[["tag", *SHORT.columns]]),
    "units in the cells": csv(SHORT.astype(str).add([" s", "", " dBm", "m", " Metres"])),
    "units after decimal commas": csv(SHORT.assign(rssi=SHORT.rssi.map("{} dB".format)), sep=";").replace(".", ","),
    **{
        name: csv(SHORT.assign(time=np.rint(SHORT.time % 100 * 1000)).rename(columns={"time": name}))
        for name in ("elapsed_ms", "ELAPSEDMS", "Elapsed time (msec)", "uptimeMillis", "epoch_ms")
    },
    "a named zone": dated("%Y-%m-%d %H:%M:%S.%f CEST"),
    "a name of several zones": dated("%Y-%m-%d %H:%M:%S.%f IST"),
    "hhmmss": dated("%H%M%S.%f").replace("time", "time (HHMMSS)"),
    "iso": dated("%Y-%m-%dT%H:%M:%S.%f+01:00"),
    "german": dated("%d.%m.%Y %H:%M:%S,%f"),
    "american": dated("%m/%d/%Y %I:%M:%S.%f %p"),
    "time of day": dated("%H:%M:%S.%f"),
    "date apart": dated("%d/%m/%y,%H:%M:%S.%f").replace('"', "").replace("time", "date,time"),
    "a column a sensor": csv(WIDE),
    "remarks beside the sensors": csv(WIDE.assign(Remarks="checked")),
    "full-width digits": csv().replace("-6", "\uff0d\uff16"),
}


@pytest.mark.parametrize("name", FORMS)
def test_logs_as_people_save_them(site, tmp_path, name):
    (tmp_path / "log.csv").write_bytes(FORMS[name].encode())
    np.testing.assert_allclose(track(site, tmp_path / "log.csv")[PLACES], track(site, SHORT)[PLACES], atol=1e-6)
    if name not in ("shuffled", "a cell of several lines"):
        streamed = pd.concat(tracking.follow(site, io.BytesIO(FORMS[name].encode())))
        np.testing.assert_allclose(streamed[PLACES], track(site, SHORT, live=True)[PLACES], atol=1e-6)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,rx1,-60\n\n1,rx9,-60", "line 4, sensor: 'rx9' is not a sensor"),
        ("0,rx1,-60\n1,rx1,weak", "line 3, signal: 'weak' is not a number"),
        ("0,rx1,-60\n1,rx1,-60\nsoon,rx1,-60", "line 4, time: 'soon' is not a number"),
        ("01/02/2024 10:00,rx1,-60", "line 2, time: .* day or month first"),
        ("2024-02-30 10:00,rx1,-60", "line 2, time: .* not a time"),
        ("2024-02-03 10:00Z,rx1,-60\n2024-02-03 10:01,rx1,-60", "line 3, time: .* time zone"),
        ("21:59:59,rx1,-60\n06:00:01,rx1,-60", "line 3, time: .* another day"),
        ("0,rx1,-60\n1700000000,rx1,-60", "the times span"),
        ("05:01,rx1,-60", "a time such as '05:01' could end in seconds or in minutes"),
        ("Mon 04/03/2024 14:05:01,rx1,-60", "line 2, time: .* day or month first"),
        ("24-03-04 23:59:58,rx1,-60\n24-03-05 00:00:05,rx1,-60", "line 2, time: .* could begin with the year"),
        ("2024-10-27 02:59:59,rx1,-60\n2024-10-27 02:00:00,rx1,-60", "line 3, time: .* clocks went back"),
        ("1.70956E+12,rx1,-60\n" * 12, "one sensor has 12 readings at only 1 different times"),
        ("".join(f"{0.5 + k / 86_400},rx1,-60\n" for k in range(12)), "one sensor has 12 readings within"),
        ('0,rx1,-60\n1,"rx1,-60', "line 3: opens a quote"),
        ("".join(f"{k},rx1,60\n" for k in range(12)), "12 signal readings, such as 60, fit no place"),
        ("0,rx1,-60\n1,rx1,5 mW", "line 3, signal: '5 mW' is not in dBm"),
        ("0,rx1,-60\n900 ms,rx1,-60", "line 3, time: '900 ms' is not in s"),
        ("0,rx1,-60\n#N/A,rx1,-60", "line 3, time: '#N/A' is not a number"),
        ("0,rx1,-60\n# A comment\ntime,rssi,sensor", "line 4, time: 'time' is not a number"),
        ("2024-03-04 14:05:01 XYZT,rx1,-60", "line 2, time: .* time zone that is not known"),
        ("", "holds no readings"),
    ],
)
def test_a_bad_log_names_the_line(site, tmp_path, rows, message):
    (tmp_path / "log.csv").write_text(f"time,sensor,rssi\n{rows}\n")
    with pytest.raises(InputError, match=f"log.csv: {message}"):
        track(site, tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("20240304140501", "2024-03-04 14:05:01"),
        ("2024-03-04 14:05:01 UTC+1", "2024-03-04 14:05:01+01:00"),
        ("2024-07-04 14:05:01 CEST", "2024-07-04 12:05:01Z"),
        ("04.07.2024 14:05:01,5 MESZ", "2024-07-04 12:05:01.5Z"),
        ("07/14/2024 2:05:01 PM EDT", "2024-07-14 18:05:01Z"),
        ("Mon Mar  4 14:05:01 PST 2024", "2024-03-04 22:05:01Z"),
        ("2024-03-04 14:05:01 +0530 IST", "2024-03-04 08:35:01Z"),
        ("2024-03-04 14:05:01 UTC", "2024-03-04 14:05:01Z"),
        ("13/03/99 14:05:01", "1999-03-13 14:05:01"),
        ("4 Mar 2024 14:05:01", "2024-03-04 14:05:01"),
    ],
)
def test_dates_keep_their_meaning(site, written, meant):
    assert track(site, {"time": [written], "sensor": ["rx1"], "rssi": [-60]}).time[0] == pd.Timestamp(meant)


def test_names_that_look_like_numbers_stay_as_written(site, tmp_path):
    (tmp_path / "log.csv").write_text("time,sensor,rssi,tag\n0,rx1,-60,007\n0,rx1,-60,7\n0,rx1,-60,7.10")
    assert list(track(site, tmp_path / "log.csv").target) == ["007", "7", "7.10"]


def test_lengths_are_in_their_headers_units():
    sensors = SENSORS.assign(kind="range")
    log = readings_of("range", SHORT, np.random.default_rng(0))
    small = sensors.assign(x=sensors.x * 100, y=sensors.y / 0.3048).rename(columns={"x": "x (cm)", "y": "Y [in feet]"})
    in_mm = log.assign(value=log.value * 1000).rename(columns={"value": "range_mm"})
    expected = track(tracking.fit(PLAN, sensors), log)[PLACES]
    np.testing.assert_allclose(track(tracking.fit(PLAN, small), in_mm)[PLACES], expected, atol=1e-4)
    with pytest.raises(InputError, match="must be a length"):
        tracking.fit(PLAN, sensors.rename(columns={"x": "x (px)"}))


@pytest.mark.parametrize(
    "change",
    [
        lambda row: " ".join(row),
        lambda row: ";".join(row).replace("#", "1").replace(".", "0"),
        lambda row: f"    {row}  ",
        lambda row: row.replace(".", " "),
    ],
)
def test_plans_as_people_type_them(tmp_path, change):
    (tmp_path / "floor.txt").write_text("\n".join(map(change, demo.FLOOR.splitlines())))
    np.testing.assert_array_equal(Plan.load(tmp_path / "floor.txt", 0.5).grid.is_open, PLAN.grid.is_open)


def test_options_name_what_cannot_be_recognised(site, caplog):
    log = pd.DataFrame({"when": "01/02/2024 10:00", "who": ["rx1", "other", "rx2"], "level": [-60, -60, None]})
    form = LogFormat({"time": "when", "sensor": "who", "value": "level"}, day_first=True, skip_unknown=True)
    assert track(site, log, form=form).time[0] == pd.Timestamp("2024-02-01 10:00")
    assert caplog.text.count("Left out: 1 row with") == 2


def test_a_picture_keeps_its_thin_walls(tmp_path):
    pixels = np.full((20, 30), 255, np.uint8)
    pixels[:10, 14] = 0
    Image.fromarray(pixels).save(tmp_path / "plan.png")
    plan = Plan.load(tmp_path / "plan.png", 1.0, pixel=0.1, origin=(5, 0))
    assert plan.neighbours[0].tolist() == [-1, 3, -1, -1]
    assert plan.centres[0] == pytest.approx([5.45, 0.45])


def test_readings_under_no_sensor_are_refused(site):
    with pytest.raises(InputError, match="rx9: '-60 dBm' is under no sensor"):
        track(site, WIDE.assign(rx9="-60 dBm"))


def test_a_row_of_totals_is_not_taken_for_a_sensor():
    with pytest.raises(InputError, match=r"Total.*summary"):
        tracking.fit(PLAN, pd.concat([SENSORS, SENSORS[:1].assign(sensor="Total")]), SURVEY)
