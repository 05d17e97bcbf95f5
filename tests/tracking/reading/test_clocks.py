"""Clocks that go wrong, and numbers that only look like seconds, in a file and in a stream."""

import io

import numpy as np
import pandas as pd
import pytest
from office import WALK, assert_same_places, followed, lines_of, office

from trackdown import InputError
from trackdown.tracking import LogFormat, track

LOG = WALK[WALK.time < 30]
EPOCH = 1_700_000_000


def streamed(log, **options):
    return followed(office(), [b"".join(lines_of(log, **options))])


def from_file(log, **options):
    return track(office(), io.StringIO(log.to_csv(index=False, **options)))


both_ways = pytest.mark.parametrize("read", [from_file, streamed])


def shifted(seconds, which, log=LOG):
    return log.assign(time=EPOCH + log.time + seconds * which)


@pytest.mark.parametrize("seconds", [86_400, -86_400, 3600, -EPOCH])
@pytest.mark.parametrize("count", [4, 15])
def test_several_bad_times_in_a_row(seconds, count):
    bad = LOG.index.isin(range(200, 200 + count))
    with pytest.raises(InputError, match=r"line 202, time: .* far from the times round it"):
        from_file(shifted(seconds, bad))
    expected = track(office(), LOG[~bad], live=True)
    assert_same_places(streamed(shifted(seconds, bad)), expected)
    assert_same_places(track(office(), shifted(seconds, bad), live=True), expected)


@pytest.mark.parametrize(("bad", "seconds"), [(LOG.index < 6, -86_400), (LOG.index >= len(LOG) - 6, 86_400)])
def test_several_bad_times_at_an_end(bad, seconds):
    with pytest.raises(InputError, match=f"line {bad.argmax() + 2}, time: .* far from the times round it"):
        from_file(shifted(seconds, bad))


def test_a_stream_that_ends_in_bad_times():
    bad = LOG.index >= len(LOG) - 6
    assert_same_places(streamed(shifted(86_400, bad)), track(office(), LOG[~bad], live=True))


@both_ways
def test_a_long_excursion_is_blamed_on_its_first_line(read):
    with pytest.raises(InputError, match=r"line 202, time: (jumps 120 s ahead|.* far from the times)"):
        read(shifted(120, LOG.index.isin(range(200, 300))))


def test_stretches_in_another_order_are_no_excursion():
    first, second, third = (LOG[:80].assign(time=EPOCH + LOG.time + start) for start in (0, 10, 50))
    stretches = [first.assign(sensor="rx1"), third.assign(sensor="rx2"), second.assign(sensor="rx3")]
    log = pd.concat(stretches)
    assert_same_places(from_file(log), from_file(log.sort_values("time")))


@both_ways
@pytest.mark.parametrize("sensor", ["rx3", LOG.sensor.mode()[0]])
@pytest.mark.parametrize(("seconds", "words"), [(20, "20 s ahead of"), (4, "4 s ahead of"), (-90, "90 s behind")])
def test_one_sensors_clock_is_off(read, sensor, seconds, words):
    with pytest.raises(InputError, match=f"the clock of '{sensor}' is about {words}"):
        read(shifted(seconds, LOG.sensor == sensor))


@both_ways
def test_a_clock_that_goes_wrong_part_of_the_way_through(read):
    with pytest.raises(InputError, match="the clock of 'rx3' is about 20 s ahead"):
        read(shifted(20, (WALK.sensor == "rx3") & (WALK.time > 50), WALK))


@pytest.mark.parametrize(
    "arrival",
    [
        LOG.time + 7 * (LOG.sensor == "rx1"),
        LOG.time // 6 * 100 + LOG.sensor.str[2].astype(int),
        LOG.time + np.random.default_rng(0).uniform(0, 4, len(LOG)),
    ],
    ids=["a late gateway", "batches", "jitter"],
)
def test_rows_that_arrive_late_have_sound_clocks(arrival):
    log = LOG.iloc[np.argsort(arrival, kind="stable")]
    assert_same_places(from_file(log), from_file(LOG))
    assert abs(len(streamed(log)) - 60) <= 1


def without_colons(start):
    return LOG.assign(time=(pd.Timestamp(start) + pd.to_timedelta(LOG.time, unit="s")).dt.strftime("%H%M%S.%f"))


@both_ways
@pytest.mark.parametrize("start", ["14:05:50", "14:59:50", "23:59:50", "00:09:50"])
def test_times_of_day_without_colons(read, start):
    log = without_colons(f"2024-06-05 {start}")
    with pytest.raises(InputError, match=f"line {(LOG.time < 10).sum() + 2}, time: .*looks like HHMMSS"):
        read(log)
    assert_same_places(read(log.rename(columns={"time": "time (HHMMSS)"})), read(LOG))


def test_seconds_that_look_like_times_of_day_can_be_confirmed():
    assert len(track(office(), without_colons("2024-06-05 14:05:50"), form=LogFormat(time_unit="s"))) == 141


@both_ways
@pytest.mark.parametrize("start", [0, 1])
@pytest.mark.parametrize(("separator", "mark"), [(";", "."), (";", ","), ("\t", ","), ("\t", "."), (",", ",")])
def test_milliseconds_with_marks_for_thousands(read, start, separator, mark):
    times = [f"{round(1000 * time):,}".replace(",", mark) for time in LOG.time + start]
    log = LOG[["sensor", "rssi"]].assign(**{"time (ms)": times})
    with pytest.raises(InputError, match="could be thousands or a fraction"):
        read(log, sep=separator)


@both_ways
@pytest.mark.parametrize(("header", "scale"), [("time (s)", 1), ("time (ms)", 1000)])
def test_fractions_of_three_digits_are_no_thousands(read, header, scale):
    log = LOG[["sensor", "rssi"]].assign(**{header: (LOG.time + 1) * scale})
    assert_same_places(read(log, sep=";", decimal=",", float_format="%.3f"), read(LOG))


def test_zone_names_carry_a_log_through_the_end_of_summer_time():
    stamps = (pd.Timestamp("2024-10-27 00:59:50Z") + pd.to_timedelta(LOG.time, unit="s")).dt.tz_convert("Europe/Berlin")
    log = LOG.assign(time=stamps.dt.strftime("%Y-%m-%d %H:%M:%S.%f %Z"))
    assert {time.split()[-1] for time in log.time} == {"CEST", "CET"}
    assert_same_places(from_file(log), from_file(LOG))
