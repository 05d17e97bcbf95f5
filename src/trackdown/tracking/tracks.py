"""From logs to tracks, as data frames."""

import os
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress, silent
from trackdown.core.running.threads import parallel_map
from trackdown.core.tables.reader import TableSource
from trackdown.tracking.inference.likelihoods import Laws
from trackdown.tracking.inference.live import Follower
from trackdown.tracking.inference.smoothing import smooth
from trackdown.tracking.reading.columns import LogFormat
from trackdown.tracking.reading.logs import naming, read_log
from trackdown.tracking.reading.readings import Readings
from trackdown.tracking.reading.streams import LogStream
from trackdown.tracking.scoring import Score, compare
from trackdown.tracking.sites.site import Site
from trackdown.tracking.times.clock import Clock, tick_count

_COLUMNS = "x", "y", "radius", "path_x", "path_y", "forecast_x", "forecast_y", "forecast_radius"


def track(
    site: Site,
    log: TableSource,
    *,
    live: bool = False,
    forecast: float = 0.0,
    form: LogFormat | None = None,
    progress: Progress = silent,
) -> Any:
    """Where each target of a log was: a data frame with a row a time step.

    Its columns are `time` in the log's clock; `target`, if the log has it; `x`, `y` and the `radius` that holds
    90% of the belief; and `path_x`, `path_y`, the likeliest path, which crosses no wall. If the log has true
    positions, ``attrs["score"]`` is a `Score`.

    Parameters
    ----------
    log
        The path of a CSV file, an open file, a data frame, a mapping of columns, a list of records, a structured
        array, or rows below a row of names. Columns are found by name.
    live
        Let each row use only the past. By default it uses the whole log.
    forecast
        Seconds to look ahead. Live, each row gains `forecast_x`, `forecast_y` and `forecast_radius`.
        Otherwise the track goes on past the log, in rows where `forecast` is true.
    """
    _check_forecast(forecast)
    laws = Laws(site)
    read = read_log(log, laws, form or LogFormat(), live=live)
    frames = []
    compared = []
    for name, readings in read.by_target():
        with naming(log):
            if live:
                times, rows = _as_if_live(site, laws, readings, forecast, progress)
            else:
                times, rows = smooth(site, laws, readings, forecast, progress)
        frames.append(_frame(read.clock, name, times, rows))
        if forecast and not live:
            frames[-1]["forecast"] = times > readings.times[-1]
        compared.append(compare(readings, times, rows, live=live))
    result = pd.concat(frames, ignore_index=True) if len(frames) > 1 else frames[0]
    result.attrs["score"] = Score.of(compared)
    return result


def _as_if_live(
    site: Site, laws: Laws, readings: Readings, forecast: float, progress: Progress
) -> tuple[Array, Floats]:
    step, ticks_a_row = site.motion.timing(site.plan)
    tick_count(readings.times[-1] - readings.times[0], step * 1e6 / ticks_a_row)
    follower = Follower(site, laws, forecast)
    times, rows, _ = follower.feed(readings, progress)
    last_time, last_row = follower.finish()
    return np.concatenate([times, last_time]), np.concatenate([rows, last_row])


def track_many(
    site: Site, logs: Iterable[TableSource], *, executor: Executor | None = None, **options: Any
) -> Iterator[Any]:
    """`track` of each log, in order: on threads, or on an `executor`, whose workers must see the files."""
    if isinstance(logs, str | os.PathLike | Mapping | pd.DataFrame):
        raise InputError("track_many takes a list of logs; for one log, use track")
    return parallel_map(partial(track, site, **options), logs, executor)


def follow(site: Site, stream: TableSource, *, forecast: float = 0.0, form: LogFormat | None = None) -> Iterator[Any]:
    """Live rows, in data frames, for a log that is still being written.

    A row comes when a later reading of its target does. A bad line, or one whose time is far from those round it,
    is logged as a warning and skipped. The rows do not depend on how the log is cut into chunks.

    Parameters
    ----------
    stream
        CSV from an open file or pipe, as text or bytes; an iterator of records or of tables; or any log that
        `track` takes.
    """
    _check_forecast(forecast)
    laws, clock = Laws(site), Clock("number")
    followers: dict[str | None, Follower] = {}
    with naming(stream):
        for arrived in LogStream(stream, laws, form or LogFormat()):
            clock, readings = arrived.clock, arrived.readings
            frames, completed_by = [], []
            for target in np.unique(readings.targets):
                name, own = arrived.target_names[target], np.flatnonzero(readings.targets == target)
                follower = followers[name] = followers.get(name) or Follower(site, laws, forecast)
                times, rows, completing = follower.feed(readings[own])
                if len(times):
                    frames.append(_frame(clock, name, times, rows))
                    completed_by.append(own[completing])
            if len(frames) > 1:
                order = np.argsort(np.concatenate(completed_by), kind="stable")
                frames = [pd.concat(frames).iloc[order].reset_index(drop=True)]
            yield from frames
    for name in sorted(followers, key=lambda name: name or ""):
        yield _frame(clock, name, *followers[name].finish())


def _check_forecast(forecast: float) -> None:
    if not 0 <= forecast <= 86_400:
        raise InputError(f"the forecast must be from 0 to 86,400 seconds, not {forecast}")


def _frame(clock: Clock, target: str | None, times: Array, rows: Floats) -> Any:
    columns = dict(zip(_COLUMNS, rows.T, strict=False))
    return pd.DataFrame({"time": clock.write(times)} | ({} if target is None else {"target": target}) | columns)
