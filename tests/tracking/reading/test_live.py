"""A log that is still being written: rows come at once and stay, and one bad line costs only itself."""

import io
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from office import WALK, Pipe, assert_same_places, assert_within_walls, followed, lines_of, office

from trackdown import InputError
from trackdown.tracking import LogFormat, follow, track

LOG = WALK[WALK.time < 8]


@pytest.mark.parametrize(
    "bad",
    [
        b"3,rx1,weak,1,1\n",
        b"soon,rx1,-60,1,1\n",
        b"3,rx99,-60,1,1\n",
        b'3,"rx1,-60,1,1\n',
        b"3,rx1,-60,1,1,1,1,1,1,1\n",
        b"3,rx\xff,-60,1,1\n",
        b"1700000000,rx1,-60,1,1\n",
        b"100,rx1,-60,1,1\n",
        b"1e300,rx1,-60,1,1\n",
    ],
)
@pytest.mark.parametrize("place", [1, 50])
def test_a_bad_line_is_reported_and_skipped(bad, place, caplog):
    lines = lines_of(LOG)
    rows = followed(office(), [b"".join(lines[:place]), bad, b"".join(lines[place:])])
    pd.testing.assert_frame_equal(rows, track(office(), LOG, live=True))
    assert f"Skipped line {place + 1}" in caplog.text


@pytest.mark.parametrize(
    ("midnight", "spelling"),
    [
        ("2024-04-01", "%d/%m/%Y %H:%M:%S.%f"),
        ("2024-04-01", "%m/%d/%Y %H:%M:%S.%f"),
        ("2024-04-13", "%d/%m/%Y %H:%M:%S.%f"),
        ("2024-04-01", "%H:%M:%S.%f"),
    ],
)
def test_line_by_line_through_midnight(midnight, spelling):
    log = LOG[::3]
    stamps = pd.Timestamp(midnight) + pd.to_timedelta(log.time - 4, unit="s").dt.round("ms")
    dated = log.assign(time=stamps.dt.strftime(spelling))
    rows = followed(office(), lines_of(dated))
    pd.testing.assert_frame_equal(rows, track(office(), dated, live=True))
    assert_same_places(rows, track(office(), log, live=True))
    assert "00:00:0" in str(rows.time.iloc[-1])


def test_a_byte_order_mark_within_the_stream():
    lines = lines_of(LOG)
    text = b"".join([*lines[:50], "\ufeff".encode(), *lines[50:]])
    assert_same_places(followed(office(), [text]), track(office(), LOG, live=True))


def test_options_reach_a_stream():
    lost = LOG.index % 3 == 1
    log = LOG.assign(rssi=LOG.rssi.mask(lost, -80.5), floor=LOG.index % 2)
    rows = followed(office(), [b"".join(lines_of(log))], form=LogFormat(ignore="floor", not_heard=-80.5))
    assert_same_places(rows, track(office(), LOG[~lost], live=True))


def test_a_reading_over_a_minute_late_is_skipped(caplog):
    log = LOG[LOG.sensor != "rx1"].assign(time=LOG.time + 100)
    lines = lines_of(log)
    rows = followed(office(), [b"".join([*lines[:50], b"30,rx1,-50,1,1\n", *lines[50:]])])
    assert_same_places(rows, track(office(), log, live=True))
    assert "over a minute" in caplog.text


def test_one_late_reading_is_not_lost(caplog):
    log = WALK[WALK.time < 30]
    late = log.iloc[np.argsort(log.time + 15 * (log.index == 100), kind="stable")]
    rows, expected = followed(office(), [b"".join(lines_of(late))]), track(office(), log, live=True)
    np.testing.assert_allclose(rows[["x", "y"]][-5:], expected[["x", "y"]][-5:], atol=1e-5)
    assert "Skipped" not in caplog.text


def test_the_path_keeps_out_of_walls_when_the_position_leaps():
    log = LOG.assign(sensor=LOG.sensor.mask(LOG.time > 4, "rx8"), rssi=LOG.rssi.mask(LOG.time > 4, -55))
    rows = track(office(), log, live=True, form=LogFormat(time_unit="s"))
    assert rows[["x", "y"]].diff().abs().max().max() > 1
    assert_within_walls(office().plan, rows)


def test_a_real_pause_is_kept():
    log = LOG.assign(time=LOG.time + 90 * (LOG.time > 4))
    assert_same_places(followed(office(), [b"".join(lines_of(log))]), track(office(), log, live=True))


def test_a_late_gateway_loses_no_readings(caplog):
    log = WALK[WALK.time < 20]
    late = log.iloc[np.argsort(log.time + 7 * (log.sensor == "rx1"), kind="stable")]
    assert len(followed(office(), [b"".join(lines_of(late))])) == 40
    assert "Skipped" not in caplog.text


@pytest.mark.parametrize(
    ("start", "change", "message"),
    [
        ("2024-10-27 02:59:55", -3600, "clocks went back"),
        ("2024-03-31 01:59:55", 3600, "clocks went forward"),
        ("2024-06-05 12:00:00", -600, "clock had been reset"),
    ],
)
def test_a_clock_that_jumps_ends_the_stream(start, change, message):
    times = pd.Timestamp(start) + pd.to_timedelta(LOG.time + change * (LOG.time >= 5), unit="s")
    frames = []
    with pytest.raises(InputError, match=f"line {(LOG.time < 5).sum() + 2}, time: .*{message}"):
        frames.extend(follow(office(), Pipe(lines_of(LOG.assign(time=times)))))
    assert_same_places(pd.concat(frames), track(office(), LOG, live=True)[:9])


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (WALK.assign(mac=np.resize(["a", "b"], len(WALK))), "several targets"),
        (WALK.assign(rssi=-WALK.rssi), "fit no place"),
    ],
)
def test_a_stream_that_is_misread_stops_early(log, message):
    frames = []
    with pytest.raises(InputError, match=message):
        frames.extend(follow(office(), Pipe([b"".join(lines_of(log))])))
    assert pd.concat(frames).time.max() <= WALK.time[100]


def test_a_stream_in_minutes_is_refused():
    chunks = [b"".join(lines_of(WALK.assign(time=WALK.time / 60)))]
    with pytest.raises(InputError, match="time_unit='min'"):
        followed(office(), chunks)
    assert len(followed(office(), chunks, form=LogFormat(time_unit="min"))) == 206


def test_a_refused_stream_leaves_an_older_file_alone(cli, tmp_path, monkeypatch):
    office().save(tmp_path / "site")
    (tmp_path / "out.csv").write_text("older")
    monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(b"time,sensor,rssi\n0,rx99,-60\n")))
    outcome = cli("track", "run", tmp_path / "site", "-", "--live", "-o", tmp_path / "out.csv")
    assert (outcome.code, (tmp_path / "out.csv").read_text()) == (2, "older")
    assert "standard input: held no readings" in outcome.err


def test_rows_are_in_the_file_before_the_process_is_ended(tmp_path):
    office().save(tmp_path / "site")
    out, expected = tmp_path / "out.csv", track(office(), LOG, live=True)[:-1]
    command = [sys.executable, "-m", "trackdown", "track", "run", tmp_path / "site", "-", "--live", "-o", out]
    lines = lines_of(LOG)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"".join([*lines[:60], b"garbage\n", *lines[60:]]))
        process.stdin.flush()
        for _ in range(1200):
            if process.poll() is not None or (out.exists() and out.read_text().count("\n") > len(expected)):
                break
            time.sleep(0.05)
        process.terminate()
        assert b"Skipped line 61" in process.stderr.read()
    np.testing.assert_allclose(pd.read_csv(out), expected, atol=1e-3)


def test_a_header_with_other_columns_ends_the_stream():
    lines = [*lines_of(LOG[:60]), *lines_of(LOG[60:][["rssi", "sensor", "time", "x", "y"]])]
    frames = []
    with pytest.raises(InputError, match="line 62: is a header with other columns"):
        frames.extend(follow(office(), Pipe([b"".join(lines)])))
    assert_same_places(pd.concat(frames), track(office(), LOG[:60], live=True)[:-1])


@pytest.mark.parametrize("way", ["redirected", "piped", "linked", "appended"])
def test_the_log_is_never_written_over(cli, tmp_path, monkeypatch, way):
    office().save(tmp_path / "site")
    text, path = b"".join(lines_of(LOG)), tmp_path / "log.csv"
    path.write_bytes(text)
    (tmp_path / "link.csv").hardlink_to(path)
    output = [] if way == "appended" else ["-o", tmp_path / ("link.csv" if way == "linked" else "log.csv")]
    with path.open() as source, path.open("a") as sink, monkeypatch.context() as patch:
        patch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(text)) if way == "piped" else source)
        if way == "appended":
            patch.setattr("sys.stdout", sink)
        outcome = cli("track", "run", tmp_path / "site", "-", "--live", *output)
    assert (outcome.code, path.read_bytes()) == (2, text)
    assert "choose another name" in outcome.err


def test_an_older_track_is_written_over(cli, tmp_path, monkeypatch):
    office().save(tmp_path / "site")
    for count in 100, 50:
        monkeypatch.setattr("sys.stdin", SimpleNamespace(buffer=io.BytesIO(b"".join(lines_of(LOG[:count])))))
        assert cli("track", "run", tmp_path / "site", "-", "--live", "-o", tmp_path / "out.csv").code == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "out.csv"), track(office(), LOG[:50], live=True), atol=1e-3)
