"""From logs to tracks, as data frames."""

import io
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from trackdown.core.arrays import Array, Floats
from trackdown.core.errors import InputError
from trackdown.core.progress import Progress, silent
from trackdown.core.tables import folded
from trackdown.core.threads import parallel_map
from trackdown.tracking.clock import Clock
from trackdown.tracking.likelihoods import Laws
from trackdown.tracking.live import Follower
from trackdown.tracking.logs import LogFormat, naming, read_log, stream_log
from trackdown.tracking.scoring import Score, compare
from trackdown.tracking.site import Site
from trackdown.tracking.smoothing import smooth

_COLUMNS = "x", "y", "radius", "path_x", "path_y", "forecast_x", "forecast_y", "forecast_radius"


def track(
    site: Site,
    log: Any,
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
        A data frame, or the path of a CSV file.
    live
        Let each row use only the past. By default it uses the whole log.
    forecast
        Seconds to look ahead. Live, each row gains `forecast_x`, `forecast_y` and `forecast_radius`.
        Otherwise the track goes on past the log, in rows where `forecast` is true.
    """
    read = read_log(log, site.sensors, form or LogFormat())
    laws = Laws(site)
    frames = []
    compared = []
    _check_forecast(forecast)
    with naming(log):
        laws.check(read.readings)
    for name, readings in read.by_target():
        with naming(log):
            if live:
                follower = Follower(site, laws, forecast)
                times, rows = map(
                    np.concatenate, zip(follower.feed(readings, progress), follower.finish(), strict=True)
                )
            else:
                times, rows = smooth(site, laws, readings, forecast, progress)
        frames.append(_frame(read.clock, name, times, rows))
        if forecast and not live:
            frames[-1]["forecast"] = times > readings.times[-1]
        compared.append(compare(readings, times, rows, live=live))
    result = pd.concat(frames, ignore_index=True)
    result.attrs["score"] = Score.of(compared)
    return result


def track_many(site: Site, logs: Iterable[Any], *, executor: Executor | None = None, **options: Any) -> Iterator[Any]:
    """`track` of each log, in order: on threads, or on an `executor`, whose workers must see the files."""
    return parallel_map(partial(track, site, **options), logs, executor)


def follow(
    site: Site, stream: io.BufferedIOBase, *, forecast: float = 0.0, form: LogFormat | None = None
) -> Iterator[Any]:
    """Live rows for a CSV log that is still being written. A row comes when a later reading of its target does."""
    _check_forecast(forecast)
    laws, clock = Laws(site), Clock("s")
    followers: dict[str | None, Follower] = {}
    spellings: dict[str, str] = {}
    for arrived in stream_log(stream, site.sensors, form or LogFormat()):
        clock = arrived.clock
        if not followers:  # Later on, a target may have left the plan for a while.
            laws.check(arrived.readings)
        for name, readings in arrived.by_target():
            name = name and spellings.setdefault(folded(name), name)
            follower = followers[name] = followers.get(name) or Follower(site, laws, forecast)
            yield _frame(clock, name, *follower.feed(readings))
    if not followers:
        raise InputError("the stream held no readings")
    for name, follower in followers.items():
        yield _frame(clock, name, *follower.finish())


def _check_forecast(forecast: float) -> None:
    if not 0 <= forecast <= 86_400:
        raise InputError(f"the forecast must be from 0 to 86,400 seconds, not {forecast}")


def _frame(clock: Clock, target: str | None, times: Array, rows: Floats) -> Any:
    columns = dict(zip(_COLUMNS, rows.T, strict=False))
    return pd.DataFrame({"time": clock.write(times)} | ({} if target is None else {"target": target}) | columns)
