"""Tracking: its error on a real office, and its time and memory on long logs and large plans."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measure import DATA, best_time, command, duration, header, row
from trackdown import Grid
from trackdown.tracking import Plan, Sensor, Site, fit, track


def run(options):
    folder = DATA / "ble"
    if not folder.exists():
        print("\nSkipped: set TRACKDOWN_DATA to a folder that holds ble/.")
        return
    site = fit(Plan.load(folder / "floor.txt", 0.5), folder / "sensors.csv", folder / "survey.csv")
    walks = [pd.read_csv(path) for path in sorted(folder.glob("walks/*.csv"))]
    header("Six real walks", "Mean error", "Within the 90% radius", "Times real time")
    for name, live in ("smoothed", False), ("live", True):
        scores, seconds = best_time(lambda live=live: [track(site, walk, live=live).attrs["score"] for walk in walks])
        error, within = np.mean([(each.mean_error, each.within_radius) for each in scores], axis=0)
        row(name, f"{error:.2f} m", f"{within:.0%}", f"{sum(np.ptp(walk.time) for walk in walks) / seconds:,.0f}")
    header("`track run`, smoothed", "Time", "Peak memory")
    cases = {
        "the office, 2.4 hours": (site, _repeated(walks[3], 2.4)),
        "the office, a day": (site, _repeated(walks[3], 24)),
    }
    for name, (place, log) in (cases | {"a 200 x 200 plan, an hour": _hall(1)}).items():
        if options.only not in name:
            continue
        with TemporaryDirectory() as scratch:
            place.save(saved := Path(scratch, "site"))
            log.to_csv(path := Path(scratch, "log.csv"), index=False)
            _, seconds, peak = command("track", "run", saved, path, "-o", Path(scratch, "track.csv"))
        row(name, duration(seconds), f"{peak:.0f} MB")


def _repeated(walk, hours):
    """There and back again."""
    span = np.ptp(walk.time)
    times = (walk.time - walk.time.min(), walk.time.max() - walk.time)
    return pd.concat(walk.assign(time=(times[k % 2] + k * span).round(3)) for k in range(round(hours * 3600 / span)))


def _hall(hours):
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 100, (20, 2))
    site = Site(
        Plan(Grid(np.ones((200, 200))), 0.5), tuple(Sensor(f"s{k}", *xy, power=-50) for k, xy in enumerate(places))
    )
    times = np.sort(rng.uniform(0, hours * 3600, int(hours * 3600 * 25)))
    which, points = (
        rng.integers(20, size=len(times)),
        50 + 40 * np.column_stack([np.sin(times / 70), np.cos(times / 90)]),
    )
    rssi = np.rint(
        -50 - 20 * np.log10(np.hypot(np.linalg.norm(points - places[which], axis=1), 1)) + rng.normal(0, 5, len(times))
    )
    return site, pd.DataFrame({"time": times.round(3), "sensor": [f"s{k}" for k in which], "rssi": rssi})
