"""Logs and surveys that could be misread in silence. Each gives the track of its clean twin, or is refused."""

import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
from office import PLAN, SENSORS, SURVEY, WALK, assert_same_places, followed, lines_of, office, ranging

from trackdown import InputError, tracking
from trackdown.mdp import Episodes
from trackdown.tracking import LogFormat, track

OUT = WALK[WALK.time < 20]
BACK = WALK[WALK.time > 80].assign(time=lambda log: (log.time - 80).round(3))
HALVES = WALK[WALK.time < 30].assign(time=lambda log: log.time // 0.5 * 0.5)
WIDE = HALVES.pivot_table(index="time", columns="sensor", values="rssi").round().reset_index()


def two_tags(column, names=("a", "b")):
    return pd.concat([OUT.assign(**{column: names[0]}), BACK.assign(**{column: names[1]})]).sort_values("time")


@pytest.mark.parametrize("column", ["device_id", "Beacon ID", "tag"])
def test_two_tags_are_tracked_apart(column):
    rows = track(office(), two_tags(column))
    assert_same_places(rows[rows.target == "a"], track(office(), OUT))
    assert_same_places(rows[rows.target == "b"], track(office(), BACK))


@pytest.mark.parametrize(("column", "names"), [("mac", "ab"), ("trolley", "ab"), ("hw", (1, 2))])
def test_a_column_that_tells_tags_apart_must_be_named(column, names):
    log = two_tags(column, names)
    with pytest.raises(InputError, match=f"'target': '{column}'.*ignore='{column}'"):
        track(office(), log)
    assert track(office(), log, form=LogFormat({"target": column})).target.nunique() == 2
    assert_same_places(track(office(), log, form=LogFormat(ignore=column)), track(office(), log.drop(columns=column)))


def test_the_name_of_a_column_is_enough_for_tags_that_travel_together():
    with pytest.raises(InputError, match="'target': 'Tag MAC'"):
        track(office(), OUT.assign(**{"Tag MAC": np.resize(["a", "b"], len(OUT))}))


def test_a_device_that_is_the_receiver_is_no_target():
    log = OUT.assign(device_id="box " + OUT.sensor)
    with pytest.raises(InputError, match="one value for each sensor"):
        track(office(), log)
    assert_same_places(track(office(), log, form=LogFormat(ignore=["device_id"])), track(office(), OUT))


def test_columns_that_do_not_matter_change_nothing():
    count = np.arange(len(OUT))
    log = OUT.assign(id=count, channel=37 + count % 3, battery=99 - count // 50, mac=OUT.sensor + "!", floor=2)
    log = log.assign(scan=log.time // 1, quality=np.where(log.rssi > -70, "good", "poor"), colour=count % 2)
    assert_same_places(track(office(), log), track(office(), OUT))


@pytest.mark.parametrize(("column", "upper"), [("floor", 1), ("Level", 1), ("piso", "B"), ("z", 3.2), ("z", 1)])
def test_a_survey_of_two_floors(column, upper):
    survey = pd.concat([SURVEY.assign(**{column: 0}), SURVEY.assign(**{column: upper}, rssi=SURVEY.rssi - 15)])
    with pytest.raises(InputError, match=f"a site for each, or give `ignore='{column}'"):
        tracking.fit(PLAN, SENSORS, survey)


def test_sensors_and_logs_of_two_floors():
    with pytest.raises(InputError, match="floor: '2' is another place"):
        tracking.fit(PLAN, SENSORS.assign(floor=[1, 2] * 4, power=-55))
    with pytest.raises(InputError, match="building: 'B' is another place"):
        track(office(), OUT.assign(building=np.where(OUT.time < 9, "A", "B")))


def test_a_column_of_units():
    site, log = ranging()
    with pytest.raises(InputError, match="'cm' is not metres"):
        track(site, log.assign(unit="cm"))


@pytest.mark.parametrize("placeholder", [-200, -999.9, -128, -110, -100, 0, 100, 127, "--"])
def test_placeholders_are_blanks(placeholder):
    log = WIDE.astype(object).fillna(placeholder)
    assert_same_places(track(office(), log), track(office(), WIDE))
    assert_same_places(followed(office(), [b"".join(lines_of(log))]), track(office(), WIDE, live=True))


@pytest.mark.parametrize("placeholder", [-1, 0, 9999, 65535])
def test_placeholders_among_ranges(placeholder):
    site, log = ranging()
    log = log[:300]
    lost = np.arange(300) % 3 == 1
    assert_same_places(track(site, log.assign(range=log.range.mask(lost, placeholder))), track(site, log[~lost]))


def test_an_unusual_placeholder_shows_as_a_heap_below_all_readings():
    log = WIDE.fillna(-113)
    assert_same_places(track(office(), log), track(office(), WIDE))
    # Live, the first few cannot be told from readings.
    assert_same_places(track(office(), log, live=True)[:1], track(office(), log[:2], live=True))


def test_placeholders_among_fixes():
    site = tracking.Site(PLAN, [tracking.Sensor("gps", kind="fix")])
    log, lost = OUT.assign(sensor="gps", fix_x=OUT.x + 3, fix_y=OUT.y), np.arange(len(OUT)) % 3 == 1
    spoiled = log.assign(fix_x=log.fix_x.mask(lost, 0), fix_y=log.fix_y.mask(lost, 0))
    assert_same_places(track(site, spoiled), track(site, log[~lost]))


def test_placeholders_in_a_survey():
    site = tracking.fit(PLAN, SENSORS, pd.concat([SURVEY, SURVEY[::3].assign(rssi=-200)]))
    assert site.report == office().report


def test_weak_readings_are_not_placeholders(caplog):
    weak = OUT.assign(rssi=OUT.rssi - 18)
    assert (weak.rssi == -100).sum() > 4
    assert track(office(), weak).attrs["score"].readings == len(weak)
    assert not caplog.text


def test_the_placeholder_can_be_stated(cli, tmp_path):
    assert_same_places(track(office(), WIDE.fillna(-80.5), form=LogFormat(not_heard=-80.5)), track(office(), WIDE))
    office().save(tmp_path / "site")
    OUT.assign(rssi=OUT.rssi.mask(OUT.index % 2 == 1, -110)).to_csv(tmp_path / "log.csv", index=False)
    run = "track", "run", tmp_path / "site", tmp_path / "log.csv", "-o", tmp_path / "out.csv", "--json"
    assert cli(*run).json["readings"] == len(OUT[::2])
    assert cli(*run, "--not-heard", "nan").json["readings"] == len(OUT)
    two_tags("mac").to_csv(tmp_path / "log.csv", index=False)
    assert (cli(*run).code, cli(*run, "--ignore", "mac").code) == (2, 0)


def test_a_stated_placeholder_takes_no_fix_that_differs_from_it():
    site = tracking.Site(None, [tracking.Sensor("gps", kind="fix")])
    log = {"time": range(4), "fix_x": [0.5, 1, 2, 9], "fix_y": [0, 1, 0, 0], "x": 0, "y": 0}
    assert track(site, log, form=LogFormat(not_heard=1)).attrs["score"].readings == 3


def local(start, zone="Europe/Berlin"):
    times = pd.Timestamp(start, tz="UTC") + pd.to_timedelta(OUT.time, unit="s")
    return OUT.assign(time=times.dt.tz_convert(zone))


ORDERS = {
    "as written": lambda log: log,
    "newest first": lambda log: log[::-1],
    "sorted": lambda log: log.sort_values("time"),
    "by sensor": lambda log: log.sort_values("sensor", kind="stable"),
    "by signal": lambda log: log.sort_values("rssi"),
    "as text": lambda log: log.astype({"time": str}),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize(
    ("start", "zone", "way"),
    [
        ("2024-10-27 00:59:50", "Europe/Berlin", "back"),
        ("2024-11-03 05:59:50", "America/New_York", "back"),
        ("2024-03-31 00:59:50", "Europe/Berlin", "forward"),
        ("2024-10-05 15:59:50", "Australia/Sydney", "forward"),
    ],
)
def test_a_change_of_the_clocks(start, zone, way, order):
    zoned = local(start, zone)
    with pytest.raises(InputError, match=f"clocks went {way}; add the offset"):
        track(office(), ORDERS[order](zoned.assign(time=zoned.time.dt.tz_localize(None))))
    assert_same_places(track(office(), ORDERS[order](zoned)), track(office(), OUT))


@pytest.mark.parametrize("order", ["as written", "newest first"])
def test_times_of_day_go_on_past_midnight(order):
    times = (pd.Timestamp("2024-06-05 23:59:50") + pd.to_timedelta(OUT.time, unit="s")).dt.strftime("%H:%M:%S.%f")
    assert_same_places(track(office(), ORDERS[order](OUT.assign(time=times))), track(office(), OUT))


def test_month_first():
    log = {"time": "01/02/2024 10:00", "sensor": "rx1", "rssi": -60}
    assert track(office(), log, form=LogFormat(day_first=False)).time[0] == pd.Timestamp("2024-01-02 10:00")


def test_sensors_are_placed_above_the_target():
    assert tracking.fit(PLAN, SENSORS.assign(z=3, kind="range"), height=1).sensors[0].above == 2


def test_an_hours_pause_on_a_weekday_is_a_pause():
    times = pd.Timestamp("2024-03-27 01:59:50") + pd.to_timedelta(OUT.time + 3600 * (OUT.time > 10), unit="s")
    assert len(track(office().moving(speed=0.05), OUT.assign(time=times))) == 363


@pytest.mark.parametrize("order", ["as written", "newest first"])
@pytest.mark.parametrize("times", [OUT.time % 12, OUT.time + np.where(OUT.time < 10, 1000, -10)])
def test_a_counter_that_restarts(times, order):
    with pytest.raises(InputError, match="as if the clock had been reset"):
        track(office(), ORDERS[order](OUT.assign(time=times)))


def test_exports_that_overlap_are_no_restart():
    assert len(track(office(), pd.concat([OUT[OUT.time < 14], OUT[OUT.time > 8]]))) == len(track(office(), OUT))


@pytest.mark.parametrize(
    ("times", "unit"),
    [
        (WALK.time / 60, "min"),
        (600 + WALK.time / 60, "min"),
        (WALK.time // 60, "min"),
        (WALK.time / 3600, "h"),
        (np.rint(WALK.time * 1000), "ms"),
    ],
)
def test_bare_numbers_that_are_not_seconds(times, unit):
    with pytest.raises(InputError, match="time_unit"):
        track(office(), WALK.assign(time=times))
    rows = track(office().moving(heading=False), WALK.assign(time=times), form=LogFormat(time_unit=unit))
    assert len(rows) == (207 if times.nunique() > 2 else 121)


def test_the_targets_speed_tells_minutes_from_quick_ranges():
    site, log = ranging()
    quick = pd.concat(log[:80].assign(time=log.time[:80] + k / 1000) for k in range(40)).sort_values("time")
    with pytest.raises(InputError, match="the target moves at"):
        track(site, log.assign(time=log.time / 60))
    assert len(track(site, quick)) == len(track(site, log[:80]))


def test_a_stray_time_in_a_file():
    log = OUT.assign(time=OUT.time.mask(OUT.index == 100, 4000))
    with pytest.raises(InputError, match=r"row 100, time: .* far from the times round it"):
        track(office(), log)
    assert_same_places(track(office(), log, live=True), track(office(), OUT.drop(100), live=True))


def test_a_log_of_another_site():
    site, log = ranging()
    with pytest.raises(InputError, match="is not a sensor of this site"):
        track(site, log.assign(sensor="other " + log.sensor))
    with pytest.raises(InputError, match="gives signal readings"):
        track(office(), log)
    with pytest.raises(InputError, match="fit no place"):
        track(office(), log.rename(columns={"range": "value"}))
    assert track(site, log.assign(range=log.range * 1.07)).attrs["score"].mean_error < 1


@pytest.mark.parametrize(("one", "other"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_the_two_forms_of_an_accent_are_one_name(one, other, tmp_path):
    first, second = (unicodedata.normalize(form, "café") for form in (one, other))
    site = tracking.fit(PLAN, SENSORS.replace("rx1", first), SURVEY.replace("rx1", second))
    assert_same_places(track(site, OUT.replace("rx1", second)), track(office(), OUT))
    assert_same_places(track(site, WIDE.rename(columns={"rx1": second})), track(office(), WIDE))
    path = tmp_path / "episodes.csv"
    path.write_text(f"episode,state,action,reward\n1,{first},go,1\n2,{second},go,1\n", encoding="utf-8")
    assert list(Episodes.read_csv(path).states) == ["caf\N{LATIN SMALL LETTER E WITH ACUTE}"]


def test_a_nul_does_not_cut_a_number_short(tmp_path):
    (tmp_path / "log.csv").write_bytes(b"time,sensor,rssi\n0,rx1,-6\x005\n")
    with pytest.raises(InputError, match="line 2, signal"):
        track(office(), tmp_path / "log.csv")


def test_tags_that_differ_only_in_letter_case(caplog):
    log = two_tags("tag", ("A", "a"))
    with pytest.raises(InputError, match=r"target: '[Aa]' differs from '[Aa]' only in letter case"):
        track(office(), log)
    with pytest.raises(InputError, match="'target': 'trolley'"):
        track(office(), two_tags("trolley", ("A", "a")))
    first = log[log.tag == log.tag.iloc[0]]
    assert_same_places(followed(office(), [b"".join(lines_of(log))]), track(office(), first, live=True))
    assert "only in letter case" in caplog.text


def test_millimetres_with_marks_for_thousands():
    sensors = "sensor;x_mm;y_mm;power\nrx1;1.000;1.000;-55 dBm\nrx2;10.500;1.000;-55 dBm\n"
    with pytest.raises(InputError, match=r"line 2, x: '1\.000' could be thousands"):
        tracking.fit(PLAN, io.StringIO(sensors))
    second = tracking.fit(PLAN, io.StringIO(sensors.replace(".", ""))).sensors[1]
    assert (second.x, second.y, second.power) == (10.5, 1, -55)
