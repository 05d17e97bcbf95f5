"""A sensor, and the law by which its readings follow from where the target is."""

from dataclasses import dataclass, field
from math import isnan

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, frozen
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.tracking.plans.plan import Plan
from trackdown.tracking.sites.kinds import Kind
from trackdown.tracking.sites.knots import knots_of

LARGEST = 1e12


@dataclass(frozen=True, eq=False)
class Sensor:
    """One sensor and its law.

    With d the distance from it, in metres, the built-in kinds read:

    - signal: ``power - 10 * exponent * log10(d) + shadows[cell]``, in dB;
    - range: ``bias + d``;
    - fix: the position itself;
    - proximity: a detection, with a probability that falls through one half at `reach`, over about `noise` metres.

    Parameters
    ----------
    name : str
        As logs have it. Letter case plays no part.
    x, y : float
        Where it is, in metres. A fix needs no position. NaN for both means that it is not known.
    kind : str
        What it reads: one of those four, or the name of your own `Kind`.
    above : float
        How far above the target it is mounted.
    power, exponent : float
        Of a signal: its strength at one metre, which a survey or the user must give, and how fast it falls.
    bias : float
        Of a range, or of your own kind: how much too large its readings are.
    reach : float
        Of proximity: the distance at which half of all targets are detected.
    noise : float, optional
        The scale of the error, whose tails are heavy. By default 6 dB for a signal, 0.5 m for a range, 1 m for a fix
        and 15% of `reach` for proximity.
    skew : float
        Above 1, readings stray further below the law than above it, as fading makes them.
    lasting : float
        A first guess at the share of the error's variance that stays the same from one reading to the next.
    shadows : array, optional
        What walls add to a signal on each open cell, as `fit` learns it.
    surveyed_on : Plan, optional
        The plan whose cells `shadows` are for. A site with another plan refuses the sensor.
    floor : str, optional
        The name of its floor, on a site with several.
    stride : int
        On a large site, one of the `shadows` stands for a square of so many cells a side.

    Examples
    --------
    >>> Sensor("door", 20, 6, "proximity", reach=1.5)
    Sensor('door', x=20, y=6, kind='proximity', reach=1.5)
    """

    name: str
    x: float = 0.0
    y: float = 0.0
    kind: str = "signal"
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
    floor: str | None = None
    stride: int = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", str(self.name).strip())
        try:
            Kind.named(self.kind)
        except InputError as error:
            raise InputError(f"sensor {self.name!r}: {error}") from None
        checks.whole_number(self.stride, f"sensor {self.name!r}: stride")
        is_unplaced = all(isinstance(each, float) and isnan(each) for each in (self.x, self.y))
        numbers = [*(() if is_unplaced else (self.x, self.y)), self.above, self.power or 0, self.exponent, self.bias]
        if np.abs(checks.finite(numbers, f"sensor {self.name!r}: its numbers")).max() > LARGEST:
            raise InputError(f"sensor {self.name!r}: its numbers must be within {LARGEST:g} of zero; check their unit")
        checks.fraction(self.lasting, f"sensor {self.name!r}: lasting")
        for name in "reach", "noise", "skew":
            value, subject = getattr(self, name), f"sensor {self.name!r}: {name}"
            if value is not None and not 1 / LARGEST <= checks.positive(value, subject) <= LARGEST:
                raise InputError(f"{subject} must be from {1 / LARGEST:g} to {LARGEST:g}, not {value:g}")
        if self.shadows is not None:
            object.__setattr__(self, "shadows", frozen(checks.finite(self.shadows, f"sensor {self.name!r}: shadows")))

    @property
    def spread(self) -> float:
        """`noise`, or the usual one for the kind."""
        return self.noise or Kind.named(self.kind)._usual_noise(self)

    def distances(self, points: Floats, *, above: float | None = None) -> Floats:
        """The d of the law, from the sensor to each of some points.

        Parameters
        ----------
        points : (n, 2) array
            In metres.
        above : float, optional
            In place of the sensor's own.

        Returns
        -------
        (n,) array
        """
        height = self.above if above is None else above
        return np.asarray(np.sqrt((points[:, 0] - self.x) ** 2 + (points[:, 1] - self.y) ** 2 + height**2))

    def expected(self, plan: Plan) -> Array:
        """What the law says on each open cell of a plan.

        Parameters
        ----------
        plan : Plan
            If the sensor was surveyed, the plan of that survey.

        Returns
        -------
        (cells,) array
            The likeliest reading, or for proximity the probability of a detection.
        """
        check_plan(self, plan)
        law = law_at(self, plan.centres, plan.floor_of, plan.floors)
        return law if self.shadows is None else law + self.shadows[knots_of(plan, self.stride).of_cell]

    def __repr__(self) -> str:
        stated = [
            f"{name}={value!r}" if name in ("kind", "floor") else f"{name}={value:.6g}"
            for name, value in vars(self).items()
            if name not in ("name", "shadows", "surveyed_on", "stride") and value != getattr(Sensor, name)
        ]
        return f"Sensor({', '.join([repr(self.name), *stated])})"


def law_at(sensor: Sensor, points: Floats, floor_of: Ints, floors: tuple[str, ...]) -> Array:
    """What a sensor reads at points on some of the `floors`, but for its shadows."""
    kind = Kind.named(sensor.kind)
    expected = np.asarray(kind.expects(sensor, points))
    if expected.shape != (len(points),) or not np.isfinite(expected).all():
        raise InputError(f"sensor {sensor.name!r}: its kind must expect one finite number at each point")
    if sensor.floor in floors:
        expected = kind._from_other_floors(expected, np.abs(floor_of - floors.index(sensor.floor)))
    return expected + sensor.bias if "bias" in kind._numbers else expected


def check_plan(sensor: Sensor, plan: Plan) -> None:
    """Refuse a plan whose cells are not those of the sensor's shadows."""
    if sensor.shadows is None:
        return
    own = sensor.surveyed_on or plan
    is_alike = own is plan or np.array_equal(own.centres, plan.centres)
    if not is_alike or sensor.shadows.shape != (len(knots_of(plan, sensor.stride).points),):
        raise InputError(f"sensor {sensor.name!r}: its shadows belong to another plan; fit the survey on this one")
