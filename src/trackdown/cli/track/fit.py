"""``trackdown track fit``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trackdown.cli.options import AsJson
from trackdown.cli.track import plans
from trackdown.cli.track.options import (
    Columns,
    DayFirst,
    Ignore,
    NotHeard,
    SkipUnknown,
    Speed,
    Step,
    TimeUnit,
    log_format,
)

if TYPE_CHECKING:
    from trackdown.tracking import Site

_MOST_LINES = 30
_OF_ROOMS = """\
Recognised: how often one moment's readings, when left out of the survey, were
placed in the right room."""
_OF_SENSORS = """\
Law: what the sensor should read at each place. It is fitted to the survey,
  stated in --sensors, or borrowed from the other sensors.
Points, Readings: how many places and readings the survey has for the sensor.
Error: how far the law is typically off. For signals, each point is predicted
  from the others alone.
Explained: the share of the variation that the law accounts for."""


def fit(
    output: Annotated[Path, typer.Option("--output", "-o", help="The site file to write.")],
    sensors: Annotated[
        Path | None, typer.Option(help="A CSV of the sensors' names and positions, and any stated laws.")
    ] = None,
    survey: Annotated[Path | None, typer.Option(help="A CSV of readings at known points, or in known rooms.")] = None,
    floor: plans.Floors = None,
    cell: plans.Cell = None,
    origin: plans.Origin = None,
    pixel: plans.Pixel = None,
    y_up: plans.YUp = False,
    stairs: plans.Stairs = None,
    rooms: plans.Rooms = None,
    coordinates: plans.Coordinates = None,
    height: Annotated[float | None, typer.Option(help="The target's height, to go with the sensors' z.")] = None,
    speed: Speed = None,
    step: Step = None,
    heading: Annotated[bool, typer.Option(help="Whether targets tend to keep their direction.")] = True,
    log: Annotated[Path | None, typer.Option(help="A log to fit the speed and the step to.")] = None,
    columns: Columns = None,
    time_unit: TimeUnit = None,
    day_first: DayFirst = None,
    skip_unknown: SkipUnknown = False,
    ignore: Ignore = None,
    not_heard: NotHeard = None,
    as_json: AsJson = False,
) -> None:
    """Build a site from a floor plan, its sensors and a survey. Either of the last two is enough."""
    from dataclasses import asdict, replace

    from trackdown import tracking
    from trackdown.cli import terminal
    from trackdown.core.errors import InputError
    from trackdown.core.storage.files import check_outputs

    if sensors is None and survey is None:
        raise InputError("a site needs --sensors, --survey or both")
    check_outputs([output], [*plans.floor_files(floor).values(), rooms, sensors, survey, log])
    form = log_format(columns, time_unit, day_first, skip_unknown, ignore, not_heard)
    plan = plans.plan_from(
        floor, cell=cell, pixel=pixel, origin=origin, y_up=y_up, stairs=stairs, rooms=rooms, coordinates=coordinates
    )
    # With a log, these are the names of its columns, which the survey need not have.
    of_the_log = ("time", "date", "target") if log else ()
    timeless = replace(form, columns={role: name for role, name in form.columns.items() if role not in of_the_log})
    with terminal.showing_progress() as progress:
        progress("Fitting", 0, 1)
        site = tracking.fit(plan, sensors, survey, cell=None if plan else cell, height=height, form=timeless)
        site = site.moving(speed=speed, heading=heading)
        site = (tracking.fit_motion(site, log, form=form, progress=progress) if log else site).moving(step=step)
    motion = {"speed": site.motion.speed, "step": site.step}
    site.save(output)
    if as_json:
        recognised = {"rooms": [line._asdict() for line in site.room_report]} if site.room_report else {}
        terminal.print_json({"sensors": list(map(asdict, site.report))} | recognised | motion)
        return
    _print_report(site)
    summary = repr(site).removeprefix("Site(").removesuffix(")")
    terminal.out.print(f"Wrote {output}: {summary}, step {site.step:g} s.", soft_wrap=True)


def _print_report(site: "Site") -> None:
    from math import isnan

    from trackdown.cli import terminal
    from trackdown.tracking import Kind

    if site.room_report:
        rows = [
            [room, f"{count:,}", "-" if isnan(share) else f"{share:.0%}"] for room, count, share in site.room_report
        ]
        terminal.print_table(["Room", "Readings", "Recognised"], rows)
        terminal.out.print(f"\n{_OF_ROOMS}", style="dim")
    lines = (
        site.report if len(site.report) <= _MOST_LINES else sorted(site.report, key=lambda line: -line.readings)[:10]
    )
    rows = [
        [
            *(str(cell) for cell in (line.sensor, line.kind, line.law, line.points, line.readings)),
            "-" if line.error is None else f"{line.error:.2f} {Kind.named(line.kind).unit}".strip(),
            "-" if line.explained is None else f"{line.explained:.0%}",
        ]
        for line in lines
    ]
    if rows:
        terminal.print_table(["Sensor", "Kind", "Law", "Points", "Readings", "Error", "Explained"], rows)
        some = f"These are the {len(rows)} that were heard most; --json has all.\n" * (len(rows) < len(site.report))
        terminal.out.print(f"\n{some}{_OF_SENSORS}", style="dim")
