"""Tables that come one after another, and targets that come and go."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from bare_sites import FORM, assert_same_readings, site_of
from office import WALK, office

from trackdown import InputError
from trackdown.core.storage import archive
from trackdown.tracking import Sensor
from trackdown.tracking.reading.logs import read_log
from trackdown.tracking.reading.pushes import LogReader
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.reading.streams import LogStream

LOG = WALK[:150].assign(tag=np.resize(["b", "a"], 150))


def row(time, **others):
    return {"time": time, "sensor": "rx1", "rssi": -60, **others}


@pytest.mark.parametrize("pieces", [LOG.to_dict("records"), [LOG[:7], [], LOG[:0], LOG[7:].to_dict("list")]])
def test_pieces_give_the_readings_of_the_whole(pieces):
    reader = LogReader(office(), FORM)
    logs = [reader.push(piece) for piece in pieces]
    readings, whole = Readings.join([log.readings for log in logs]), read_log(LOG, office(), FORM)
    assert_same_readings(readings[readings.order()], whole.readings)
    assert logs[-1].target_names == whole.target_names


def test_nothing_is_kept_of_a_refused_batch():
    reader = LogReader(office(), FORM)
    before = reader.content()
    with pytest.raises(InputError, match="row 1, signal: 'weak'"):
        reader.push([row("2024-03-04 10:00", tag="a"), row("2024-03-04 10:01", tag="b", rssi="weak")])
    assert reader.content() == before
    with pytest.raises(InputError, match="fit no place"):
        reader.push(LOG.assign(rssi=-LOG.rssi))
    assert reader.clock is None
    log = reader.push(row(5, tag="c"))
    assert log.target_names[log.readings.targets[0]] == "c"


def test_targets_under_an_unknown_column_are_refused():
    reader = LogReader(office(), FORM)
    with pytest.raises(InputError, match="'target': 'mac'"):
        list(map(reader.push, LOG.rename(columns={"tag": "mac"}).to_dict("records")))


@pytest.mark.parametrize(
    ("first", "later", "seconds"),
    [
        (1_700_000_000_000, 1_700_000_002_000, 2),
        ("23:59:59", "00:00:01", 2),
        ("01/01/2024 10:00", "13/01/2024 10:00", 12 * 86_400),
        ("2024-03-04T10:00+01:00", "2024-03-04T09:01Z", 60),
        (pd.Timestamp("2024-03-31 01:00", tz="Europe/Oslo"), pd.Timestamp("2024-03-31 03:00", tz="Europe/Oslo"), 3600),
        (datetime(2024, 3, 4, 10), np.datetime64("2024-03-04T10:00:05"), 5),
    ],
)
def test_the_clock_is_saved_and_reads_single_times(first, later, seconds, tmp_path):
    reader = LogReader(office(), FORM)
    start = reader.push(row(first, tag="a")).readings.times[0]
    archive.save(tmp_path / "reader", "reader", 1, reader.content())
    restored = LogReader.from_content(office(), FORM, archive.load(tmp_path / "reader", "reader", 1, dict))
    assert restored.time(later) == reader.time(later) == start + seconds * 10**6
    log = restored.push(row(later, tag="b"))
    assert log.target_names == ["a", "b"]
    assert str(log.clock.write(log.readings.times)[0]) == str(reader.clock.write(log.readings.times)[0])


@pytest.mark.parametrize("later", [row("2024-03-04 10:00"), row(datetime(2024, 3, 4)), {"time_ms": 1, "rx1": -60}])
def test_one_clock_serves_all_tables(later):
    reader = LogReader(office(), FORM)
    reader.time(0)
    with pytest.raises(InputError, match="time"):
        reader.push(later)


def test_a_forgotten_targets_number_is_used_again():
    reader = LogReader(office(), FORM)
    reader.push([row(0, tag="a"), row(0, tag="b")])
    reader.forget("a")
    reader = LogReader.from_content(office(), FORM, reader.content())
    assert reader.push([row(1, tag="c"), row(2, tag="a")]).target_names == ["c", "b", "a"]


@pytest.mark.usefixtures("without_laws")
def test_a_stream_of_months_keeps_few_targets_and_loses_no_reading():
    count = np.arange(60_000)
    tags = np.where(count % 500 == 7, count + 10**6, count // 100)  # Some are heard once.
    log = pd.DataFrame({"time": 1.7e9 + 4 * count + 10**7 * (count > 45_050), "tag": tags, "sensor": "s", "rssi": -60})
    seen = []
    for arrived in LogStream(log, site_of([Sensor("s")]), FORM):
        assert len(arrived.target_names) < 300
        seen += [int(arrived.target_names[number]) for number in arrived.readings.targets]
    assert sorted(seen) == sorted(tags)
