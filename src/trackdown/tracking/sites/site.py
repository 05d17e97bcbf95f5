"""A site: all that is known before a log is read."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from math import hypot
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.core.tables.headers import folded
from trackdown.grid import Grid
from trackdown.hmm import Chain
from trackdown.tracking.sites.motion import Motion
from trackdown.tracking.sites.plan import Plan

Kind: TypeAlias = Literal["signal", "range", "fix", "proximity"]
MAX_SENSORS = 2000
_LARGEST = 1e12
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
    surveyed_on
        The plan whose cells `shadows` are for. A site with another plan refuses the sensor.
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
    surveyed_on: Plan | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", str(self.name).strip())
        if self.kind not in get_args(Kind):
            raise InputError(f"sensor {self.name!r}: its kind must be one of {', '.join(get_args(Kind))}")
        numbers = [self.x, self.y, self.above, self.power or 0, self.exponent, self.bias]
        if np.abs(checks.finite(numbers, f"sensor {self.name!r}: its numbers")).max() > _LARGEST:
            raise InputError(f"sensor {self.name!r}: its numbers must be within {_LARGEST:g} of zero; check their unit")
        checks.fraction(self.lasting, f"sensor {self.name!r}: lasting")
        for name in "reach", "noise", "skew":
            value, subject = getattr(self, name), f"sensor {self.name!r}: {name}"
            if value is not None and not 1 / _LARGEST <= checks.positive(value, subject) <= _LARGEST:
                raise InputError(f"{subject} must be from {1 / _LARGEST:g} to {_LARGEST:g}, not {value:g}")
        if self.shadows is not None:
            object.__setattr__(self, "shadows", checks.finite(self.shadows, f"sensor {self.name!r}: shadows"))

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
        self._check_plan(plan)
        distances = self.distances(plan.centres)
        if self.kind == "signal":
            levels = (self.power or 0) - 10 * self.exponent * np.log10(distances)
            return levels if self.shadows is None else levels + self.shadows
        if self.kind == "proximity":
            return 0.5 + 0.5 * np.tanh(((self.reach or 0) - distances) / hypot(self.spread, plan.cell / 4) / 2)
        return self.bias + distances

    def _check_plan(self, plan: Plan) -> None:
        if self.shadows is None:
            return
        own = self.surveyed_on or plan
        if self.shadows.shape != (plan.grid.n_cells,) or not (own is plan or np.array_equal(own.centres, plan.centres)):
            raise InputError(f"sensor {self.name!r}: its shadows belong to another plan; fit the survey on this one")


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
        object.__setattr__(self, "sensors", tuple(self.sensors))
        kinds = [(self.plan, Plan), (self.motion, Motion), *((sensor, Sensor) for sensor in self.sensors)]
        if not all(isinstance(part, kind) for part, kind in kinds):
            raise InputError("a site is made of a Plan, Sensor objects and a Motion; `fit` makes one from tables")
        if not 0 <= checks.finite(self.blur, "blur") <= _LARGEST:
            raise InputError(f"blur must be a number of metres, not {self.blur!r}")
        names = Counter(folded(sensor.name) for sensor in self.sensors)
        if not 0 < len(self.sensors) <= MAX_SENSORS:
            raise InputError(f"a site needs from 1 to {MAX_SENSORS} sensors")
        for sensor in self.sensors:
            if names[folded(sensor.name)] > 1:
                raise InputError(f"two sensors are called {sensor.name!r}")
            needed = {"signal": "power", "proximity": "reach"}.get(sensor.kind)
            if needed and getattr(sensor, needed) is None:
                raise InputError(
                    f"sensor {sensor.name!r} has no law: survey it, or give its {needed} in the table of sensors"
                )
            sensor._check_plan(self.plan)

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
        sensors = tuple(
            {key: value for key, value in vars(each).items() if key != "surveyed_on"} for each in self.sensors
        )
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
            return cls(floor, tuple(Sensor(**each, surveyed_on=floor) for each in sensors), Motion(**motion), **rest)

        return archive.load(path, *_FORMAT, build)

    def __repr__(self) -> str:
        return f"Site({self.plan.grid!r}, {len(self.sensors)} sensors)"
