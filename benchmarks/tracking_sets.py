"""The public data sets that the tracker is measured on. Their sources are in docs/tracking-accuracy.md."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measure import DATA
from benchmarks.tracking_baselines import extended_kalman, nearest_fingerprints
from trackdown.tracking import Plan, fit, track

FOLDER = DATA / "tracking"


class Walk(NamedTuple):
    """A log, a function that fits its site, any moves, and a function that gives the baseline's two tracks."""

    log: pd.DataFrame
    site: Callable
    moves: pd.DataFrame | None = None
    baseline: Callable | None = None


class Result(NamedTuple):
    """The mean error, the share inside the radius, and the median radius over the errors' 90th percentile."""

    error: float
    within: float
    sharpness: float

    def __str__(self):
        return f"{self.error:.2f} m, {self.within:.0%}"


def _long(wide):
    columns = [name for name in wide if not name.startswith("rssi")]
    return (
        wide.melt(columns, var_name="sensor", value_name="rssi")
        .dropna(subset="rssi")
        .sort_values("time", kind="stable")
    )


def _by_fingerprints(survey, log):
    def baseline():
        groups = log.groupby("target") if "target" in log else [(None, log)]
        pairs = [[each.assign(target=name) for each in nearest_fingerprints(survey, own)] for name, own in groups]
        return [pd.concat(tracks) for tracks in zip(*pairs, strict=True)]

    return baseline


def office():
    folder = DATA / "ble"
    survey = pd.read_csv(folder / "survey.csv")
    site = cache(lambda: fit(Plan.load(folder / "floor.txt", 0.5), folder / "sensors.csv", survey))
    logs = map(pd.read_csv, sorted(folder.glob("walks/*.csv")))
    return [Walk(log, site, baseline=_by_fingerprints(survey, log)) for log in logs]


def flat(*, lower=0, surveyed=True):
    folder = FOLDER / "flat"
    survey, log = (_long(pd.read_csv(folder / name)) for name in ("survey.csv", "robot.csv"))
    log["rssi"] -= lower
    plan = Plan.load(folder / "floor.png", 0.25, pixel=0.02)
    site = cache(lambda: fit(plan, folder / "sensors.csv", survey if surveyed else None))
    return [Walk(log, site, baseline=_by_fingerprints(survey, log) if surveyed else None)]


def mall(*, steps=False):
    folder = FOLDER / "mall"
    survey, log = (pd.read_csv(folder / name) for name in ("survey.csv.gz", "walks.csv.gz"))
    log = log[log.sensor.isin(survey.sensor)]
    site = cache(lambda: fit(Plan.load(folder / "floor.png", 1, pixel=0.25), None, survey))
    return [
        Walk(log, site, pd.read_csv(folder / "steps.csv"))
        if steps
        else Walk(log, site, None, _by_fingerprints(survey, log))
    ]


def _ranged(path, height=None, moves=None):
    log, sensors = pd.read_csv(path), pd.read_csv(path.with_stem(f"{path.stem}_sensors"))
    baseline = None if moves is not None else lambda: extended_kalman(sensors, log, height=height or 0)
    return Walk(log, cache(lambda: fit(None, sensors, height=height)), moves, baseline)


def uwb():
    return [_ranged(path, height=1) for path in sorted(FOLDER.glob("uwb/nlos_??.csv"))]


def plaza(*, odometry=False):
    moves = pd.read_csv(FOLDER / "plaza/plaza2_odometry.csv") if odometry else None
    return [_ranged(FOLDER / "plaza/plaza2.csv", moves=moves)]


# Each row's source, and its walks.
SETS = {
    "flat": ("flat", flat),
    "flat, 10 dB lower": ("flat", lambda: flat(lower=10)),
    "flat, no survey": ("flat", lambda: flat(surveyed=False)),
    "mall": ("mall", mall),
    "mall, with steps": ("mall", lambda: mall(steps=True)),
    "uwb": ("uwb", uwb),
    "plaza": ("plaza", plaza),
    "plaza, with odometry": ("plaza", lambda: plaza(odometry=True)),
    "office": ("office", office),
}


def tracked(walks, *, live):
    """Each walk's track, which sees no true position."""
    return [track(each.site(), each.log.drop(columns=["x", "y"]), moves=each.moves, live=live) for each in walks]


def scored(walks, tracks, *, live):
    """Over all readings of a file, and then over the files. Live, a reading gets the row that closes its step."""
    figures = []
    for walk, rows in zip(walks, tracks, strict=True):
        errors, radii = [], []
        log = walk.log.dropna(subset="x")
        for name, own in log.groupby("target") if "target" in log else [(None, log)]:
            mine = rows if name is None else rows[rows.target == name]
            closing = np.searchsorted(mine.time.to_numpy()[:-1], own.time - 1e-6)
            x, y, radius = (
                mine[column].to_numpy()[closing] if live else np.interp(own.time, mine.time, mine[column])
                for column in ("x", "y", "radius")
            )
            errors.append(np.hypot(x - own.x, y - own.y))
            radii.append(radius)
        errors, radii = np.concatenate(errors), np.concatenate(radii)
        figures.append((errors.mean(), np.mean(errors <= radii), np.median(radii) / np.quantile(errors, 0.9)))
    return Result(*np.mean(figures, axis=0).tolist())


def seconds_of(walks):
    """How long their targets were tracked for."""
    return sum(
        np.ptp(own.time) for each in walks for _, own in each.log.groupby(each.log.get("target", each.log.time * 0))
    )
