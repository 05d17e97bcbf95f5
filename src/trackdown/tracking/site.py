"""A site: all that is known before a log is read."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from math import hypot
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from trackdown.core import archive, checks
from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.files import PathLike
from trackdown.grid import Grid
from trackdown.hmm import Chain
from trackdown.tracking.motion import Motion
from trackdown.tracking.plan import Plan

Kind: TypeAlias = Literal["signal", "range", "fix", "proximity"]
MAX_SENSORS = 2000
_FORMAT = "site", 1
_USUAL_NOISE = {"signal": 6.0, "range": 0.5, "fix": 1.0}


@dataclass(frozen=True, eq=False)
class Sensor:
    """One sensor and its law. With d the distance from it, in metres, the four kinds read:

    - signal: ``power - 10 * exponent * log10(d) + shadows[cell]``, in dB;
    - range: ``bias + d``;
    - fix: the position itself;
    - proximity: a detection, with a chance that falls through one half at `reach`, over about `noise` metres.

    Attributes
    ----------
    above
        How far above the target it is mounted.
    noise
        The scale of the error, whose tails are heavy.
    skew
        Above 1, readings stray further below the law than above it, as fading makes them.
    lasting
        The share of the error's variance that stays the same from one reading to the next.
    """

    name: str
    x: float = 0.0
    y: float = 0.0
    kind: Kind = "signal"
    above: float = 0.0
    power: float | None = None
    exponent: float = 2.0
    bias: float = 0.0
    reach: float | None = None
    noise: float | None = None
    skew: float = 1.0
    lasting: float = 0.0
    shadows: Floats | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.kind not in get_args(Kind):
            raise InputError(f"sensor {self.name!r}: its kind must be one of {', '.join(get_args(Kind))}")
        checks.finite(
            [self.x, self.y, self.above, self.power or 0, self.exponent, self.bias],
            f"sensor {self.name!r}: its numbers",
        )
        checks.fraction(self.lasting, f"sensor {self.name!r}: lasting")
        for name in "reach", "noise", "skew":
            if getattr(self, name) is not None:
                checks.positive(getattr(self, name), f"sensor {self.name!r}: {name}")

    @property
    def spread(self) -> float:
        """`noise`, or the usual one for the kind."""
        return self.noise or _USUAL_NOISE.get(self.kind) or 0.15 * (self.reach or 1)

    def distances(self, points: Floats) -> Floats:
        """From the sensor to each of (n, 2) points. The law of signals does not hold within a metre."""
        above = max(abs(self.above), 1.0) if self.kind == "signal" else self.above
        return np.asarray(np.sqrt(np.square(points - (self.x, self.y)).sum(axis=1) + above**2))

    def expected(self, plan: Plan) -> Floats:
        """On each cell: the likeliest reading, or for proximity the chance of a detection."""
        distances = self.distances(plan.centres)
        if self.kind == "signal":
            levels = (self.power or 0) - 10 * self.exponent * np.log10(distances)
            return levels if self.shadows is None else levels + self.shadows
        if self.kind == "proximity":
            return 0.5 + 0.5 * np.tanh(((self.reach or 0) - distances) / hypot(self.spread, plan.cell / 4) / 2)
        return self.bias + distances


@dataclass(frozen=True, eq=False)
class Site:
    """A plan, its sensors, and how targets move.

    Attributes
    ----------
    blur
        How far off, in metres, the fitted laws may place a target however many readings there are.
    report
        From `fit`: for each sensor, how well the survey is explained.
    """

    plan: Plan
    sensors: tuple[Sensor, ...]
    motion: Motion = field(default_factory=Motion)
    blur: float = 0.0
    report: tuple[dict[str, Any], ...] = ()

    def __post_init__(self) -> None:
        names = Counter(sensor.name.casefold() for sensor in self.sensors)
        if not 0 < len(self.sensors) <= MAX_SENSORS:
            raise InputError(f"a site needs from 1 to {MAX_SENSORS} sensors")
        for sensor in self.sensors:
            if names[sensor.name.casefold()] > 1:
                raise InputError(f"two sensors are called {sensor.name!r}")
            needed = {"signal": "power", "proximity": "reach"}.get(sensor.kind)
            if needed and getattr(sensor, needed) is None:
                raise InputError(
                    f"sensor {sensor.name!r} has no law: survey it, or give its {needed} in the table of sensors"
                )
            if sensor.shadows is not None and sensor.shadows.shape != (self.plan.grid.n_cells,):
                raise InputError(f"sensor {sensor.name!r}: its shadows belong to another plan")

    def moving(self, **changes: Any) -> "Site":
        """The same site with another `speed`, `step` or `heading`. Those that are None stay."""
        changes = {name: value for name, value in changes.items() if value is not None}
        return replace(self, motion=replace(self.motion, **changes)) if changes else self

    @cached_property
    def chain(self) -> tuple[Floats, Chain]:
        """The start and the transition of the motion's states."""
        start, transition = self.motion.tables(self.plan)
        return start, Chain(transition)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "chain"}

    def save(self, path: PathLike) -> None:
        """Write one versioned file that holds everything, and no pickle."""
        plan = {"is_open": self.plan.grid.is_open, "cell": self.plan.cell, "origin": tuple(self.plan.origin)}
        sensors = tuple(map(asdict, self.sensors))
        motion = asdict(self.motion)
        archive.save(
            path,
            *_FORMAT,
            {"plan": plan, "sensors": sensors, "motion": motion, "blur": self.blur, "report": self.report},
        )

    @classmethod
    def load(cls, path: PathLike) -> "Site":
        """Read what `save` wrote."""

        def build(plan: Any, sensors: Any, motion: Any, **rest: Any) -> "Site":
            floor = Plan(Grid(plan.pop("is_open")), **plan)
            return cls(floor, tuple(Sensor(**each) for each in sensors), Motion(**motion), **rest)

        return archive.load(path, *_FORMAT, build)

    def __repr__(self) -> str:
        return f"Site({self.plan.grid!r}, {len(self.sensors)} sensors)"
