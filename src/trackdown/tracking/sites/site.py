"""A site: all that is known before a log is read."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import KW_ONLY, asdict, astuple, dataclass, field, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Floats
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.core.tables.headers import folded
from trackdown.tracking.plans.plan import Plan
from trackdown.tracking.sites import open_space
from trackdown.tracking.sites.kinds import Kind
from trackdown.tracking.sites.knots import knots_of
from trackdown.tracking.sites.motion import Motion, Timing
from trackdown.tracking.sites.projection import Projection
from trackdown.tracking.sites.sensor import LARGEST, Sensor, check_plan

if TYPE_CHECKING:
    from pandas import DataFrame

    from trackdown.tracking.rooms.model import RoomModel, RoomReport

MAX_SENSORS = 20_000
SHARP_KINDS = "range", "fix"
_FORMAT = "site", 2
# Ranges place a target so well that it must not go far between rows.
_RANGING_STEP, _RANGING_STEP_ON_CELLS, _PLAIN_STEP = 0.05, 0.1, 1.0


class Coverage(NamedTuple):
    """What a survey of signals shows besides each sensor's law, at knots that are `stride` cells apart.

    `doubt` is the variance of the maps at each knot, over that of the noise. Where many sensors are out of reach,
    `hearing` is how often each is heard there, (sensors, knots) in 255ths; and if readings come `in_scans`, what a scan
    misses is evidence too. `still_blur` is the site's blur for a target at rest.
    """

    stride: int
    doubt: Floats
    hearing: Array | None = None
    in_scans: bool = False
    still_blur: float = 0.0


@dataclass(frozen=True)
class SensorFit:
    """How well a survey is explained for one sensor.

    Attributes
    ----------
    sensor, kind : str
        Its name and its kind.
    points, readings : int
        How many of each the survey has for it.
    law : {"fitted", "stated", "borrowed"}
        Where its law comes from: its survey, the table of sensors, or the other sensors' surveys.
    error : float or None
        The root mean square error of a fitted law. For a signal, each point is predicted from the others alone.
    explained : float or None
        The share of the variance that a fitted law explains.
    """

    sensor: str
    kind: str
    points: int
    readings: int
    law: Literal["fitted", "stated", "borrowed"] = "stated"
    error: float | None = None
    explained: float | None = None


@dataclass(frozen=True, eq=False)
class Site(Tabular):
    """A plan, its sensors, and how targets move. `fit` makes one from tables.

    Parameters
    ----------
    plan : Plan or None
        Where a target can be. None is open space.
    sensors : sequence of Sensor
        Up to 20,000, each with a name of its own and a complete law.
    motion : Motion
        By default, a stroll.
    blur : float
        How far off, in metres, the fitted laws may place a moving target however many readings there are.
    report : tuple of SensorFit
        From `fit`, if it had a survey.
    projection : Projection, optional
        What turns latitude and longitude into the site's metres. By default the plan's.

    Examples
    --------
    >>> from trackdown import Grid
    >>> Site(Plan(Grid.from_text("....\\n.#.."), cell=0.5), [Sensor("gps", kind="fix")])
    Site(7 cells of 0.5 m, 1 sensor, speed 1 m/s)
    """

    plan: Plan | None
    sensors: tuple[Sensor, ...]
    motion: Motion = field(default_factory=Motion)
    blur: float = 0.0
    report: tuple[SensorFit, ...] = ()
    _: KW_ONLY
    projection: Projection | None = None
    # What `fit` adds: the cells to track on, if they are not the plan's; and what the survey showed.
    _space: Plan | None = None
    _coverage: Coverage | None = None
    _room_model: "RoomModel | None" = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "sensors", tuple(self.sensors))
        object.__setattr__(self, "report", tuple(self.report))
        parts: list[tuple[object, Any]] = [
            (self.plan, Plan | None),
            (self.motion, Motion),
            (self.projection, Projection | None),
        ]
        parts += [(sensor, Sensor) for sensor in self.sensors] + [(line, SensorFit) for line in self.report]
        if not all(isinstance(part, kind) for part, kind in parts):
            raise InputError("a site is made of a Plan, Sensor objects and a Motion; `fit` makes one from tables")
        if self.plan and not self.projection:
            object.__setattr__(self, "projection", self.plan.projection)
        if not 0 <= checks.finite(self.blur, "blur") <= LARGEST:
            raise InputError(f"blur must be a number of metres, not {self.blur!r}")
        if not 0 < len(self.sensors) <= MAX_SENSORS:
            raise InputError(f"a site needs from 1 to {MAX_SENSORS:,} sensors")
        name, count = Counter(folded(sensor.name) for sensor in self.sensors).most_common(1)[0]
        if count > 1:
            raise InputError(f"two sensors are called {next(s.name for s in self.sensors if folded(s.name) == name)!r}")
        if not self._room_model:
            self._check_laws()

    def _check_laws(self) -> None:
        for sensor in self.sensors:
            needed = Kind.named(sensor.kind)._needs
            if needed and getattr(sensor, needed) is None:
                raise InputError(
                    f"sensor {sensor.name!r} has no law: survey it, or give its {needed} in the table of sensors"
                )
            if np.isnan(sensor.x) and sensor.kind != "fix" and sensor.shadows is None:
                raise InputError(f"sensor {sensor.name!r} has no position: survey it, or give its x and y")
            if sensor.shadows is not None:
                check_plan(sensor, self._area)
        if coverage := self._coverage:
            count = len(knots_of(self._area, coverage.stride).points)
            hearing_fits = coverage.hearing is None or coverage.hearing.shape == (len(self.sensors), count)
            if coverage.doubt.shape != (count,) or not hearing_fits:
                raise InputError("the survey was of another plan or other sensors; fit it again")

    @cached_property
    def _area(self) -> Plan:
        """The cells on which a target is looked for."""
        floors = tuple(dict.fromkeys(sensor.floor for sensor in self.sensors if sensor.floor is not None))
        return self._space or self.plan or open_space.round_sensors(self.sensors, floors if floors[1:] else (), None)

    @cached_property
    def _needs_cells(self) -> bool:
        """Ranges and fixes need none, on one floor without walls."""
        return bool(self.plan or self.floors or any(sensor.kind not in SHARP_KINDS for sensor in self.sensors))

    @cached_property
    def step(self) -> float:
        """The seconds between a track's rows: the motion's own, or the default that `Motion` describes."""
        has_ranges = any(sensor.kind == "range" for sensor in self.sensors)
        if self._room_model or not self._needs_cells:
            return self.motion.step or (_RANGING_STEP if has_ranges else _PLAIN_STEP)
        crossing = Timing.of(self.motion, self._area.cell).step
        return self.motion.step or (min(crossing, _RANGING_STEP_ON_CELLS) if has_ranges else crossing)

    @property
    def _timing(self) -> Timing:
        return Timing.of(replace(self.motion, step=self.step), self._area.cell)

    @cached_property
    def floors(self) -> tuple[str, ...]:
        """The names of its floors, if it has several."""
        return () if self._room_model or self._area.n_floors == 1 else self._area.floors

    @property
    def rooms(self) -> tuple[str, ...]:
        """The names of its rooms, from the survey or the plan."""
        return self._room_model.rooms if self._room_model else self._area.rooms

    @property
    def room_report(self) -> "tuple[RoomReport, ...]":
        """For a site of rooms alone: each room, its readings in the survey, and the share recognised when held out."""
        return self._room_model.report if self._room_model else ()

    def moving(self, *, speed: float | None = None, step: float | None = None, heading: bool | None = None) -> "Site":
        """The same site with another motion.

        Parameters
        ----------
        speed, step, heading
            As for `Motion`. Those that are None stay.

        Returns
        -------
        Site
        """
        given: dict[str, Any] = {"speed": speed, "step": step, "heading": heading}
        changes = {name: value for name, value in given.items() if value is not None}
        return replace(self, motion=replace(self.motion, **changes)) if changes else self

    def to_frame(self) -> "DataFrame":
        """The sensors as a table.

        Returns
        -------
        DataFrame
            A row a sensor, with its kind, its position and the numbers of its law, which are NaN where its kind has no
            use for them. The columns of the `report` follow, if there is one.
        """
        columns: dict[Hashable, Any] = {
            name: [getattr(each, name) for each in self.sensors] for name in ("kind", "x", "y")
        }
        for name in "power", "exponent", "bias", "reach":
            columns[name] = [
                getattr(each, name) if name in Kind.named(each.kind)._numbers else np.nan for each in self.sensors
            ]
        columns["noise"] = [each.spread for each in self.sensors]
        table = frame(columns, [each.name for each in self.sensors], "sensor")
        if not self.report:
            return table
        names = "points", "readings", "law", "error", "explained"
        fits: dict[Hashable, Any] = {name: [getattr(line, name) for line in self.report] for name in names}
        report = frame(fits, [line.sensor for line in self.report], "sensor")
        return table.join(report.astype({"error": float, "explained": float}))

    def save(self, path: PathLike) -> None:
        """Write one versioned file that holds everything, and no pickle.

        Parameters
        ----------
        path : str or Path
            It is replaced only once the new file is whole.
        """
        archive.save(path, *_FORMAT, content_of(self))

    @classmethod
    def load(cls, path: PathLike) -> "Site":
        """Read what `save` wrote, on any machine.

        Parameters
        ----------
        path : str or Path

        Returns
        -------
        Site
        """
        return archive.load(path, *_FORMAT, site_from, [_stack_shadows])

    def __repr__(self) -> str:
        sensors = counted(len(self.sensors), "sensor")
        if self._room_model:
            return f"Site({counted(len(self.rooms), 'room')}, {sensors})"
        place = repr(self.plan).removeprefix("Plan(").removesuffix(")") if self.plan else "open space"
        return f"Site({place}, {sensors}, speed {self.motion.speed:g} m/s)"


def content_of(site: Site) -> dict[str, Any]:
    """A site as an archive holds it. One array has all the shadows, since each array takes time to open."""
    names = [each.name for each in fields(Sensor) if each.name not in ("shadows", "surveyed_on")]
    sensors = tuple({name: getattr(each, name) for name in [*names, "shadows"]} for each in site.sensors)
    return _stack_shadows(
        {
            "plan": site.plan and site.plan.content(),
            "sensors": sensors,
            "motion": asdict(site.motion),
            "blur": site.blur,
            "report": tuple(map(asdict, site.report)),
            "projection": site.projection and astuple(site.projection),
            "space": site._space and site._space.content(),
            "coverage": site._coverage and site._coverage._asdict(),
            "room_model": site._room_model and site._room_model.content(),
        }
    )


def _stack_shadows(content: dict[str, Any]) -> dict[str, Any]:
    """From version 1 to 2: a sensor has the number of its shadows, which follow each other in one array."""
    own = [each["shadows"] for each in content["sensors"]]
    shadows = np.concatenate([np.empty(0), *(each for each in own if each is not None)])
    halves = shadows.clip(-6e4, 6e4).astype(np.float16)
    sensors = tuple(
        each | {"shadows": part if part is None else len(part)}
        for each, part in zip(content["sensors"], own, strict=True)
    )
    return content | {"sensors": sensors, "shadows": halves if np.array_equal(halves, shadows) else shadows}


def site_from(
    plan: Any,
    sensors: Any,
    shadows: Array,
    motion: Any,
    blur: float,
    report: Any,
    projection: Any = None,
    space: Any = None,
    coverage: Any = None,
    room_model: Any = None,
) -> Site:
    """The site that gave this content."""
    from trackdown.tracking.rooms.model import RoomModel  # It reads surveys, whose readers need a site.

    floor, area = (each and Plan.from_content(each) for each in (plan, space))
    parts = iter(np.split(shadows, np.cumsum([each["shadows"] for each in sensors if each["shadows"]], dtype=np.intp)))
    placed = tuple(
        Sensor(**each | {"shadows": each["shadows"] and next(parts)}, surveyed_on=area or floor) for each in sensors
    )
    return Site(
        floor,
        placed,
        Motion(**motion),
        blur,
        tuple(SensorFit(**line) for line in report),
        projection=projection and Projection(*projection),
        _space=area,
        _coverage=coverage and Coverage(**coverage),
        _room_model=room_model and RoomModel.from_content(room_model),
    )
