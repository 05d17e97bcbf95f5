"""``trackdown track fit``."""

from pathlib import Path
from typing import Annotated

import typer

from trackdown.cli.options import AsJson, point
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

_UNITS = {"signal": " dB", "range": " m", "fix": " m", "proximity": ""}


def fit(
    floor: Annotated[
        Path, typer.Option(help="The plan: text, a Moving AI map, or a picture in which dark is blocked.")
    ],
    cell: Annotated[float, typer.Option(help="The side of a cell, in metres.")],
    sensors: Annotated[Path, typer.Option(help="A CSV of the sensors' names and positions, and any stated laws.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The site file to write.")],
    survey: Annotated[Path | None, typer.Option(help="A CSV of readings at known points.")] = None,
    origin: Annotated[str, typer.Option(metavar="X,Y", help="The centre of the plan's first square.")] = "0,0",
    pixel: Annotated[
        float | None, typer.Option(help="The side of the plan's own squares, if finer than a cell.")
    ] = None,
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
    """Build a site from a floor plan, its sensors and a survey."""
    from dataclasses import asdict, replace

    from trackdown import tracking
    from trackdown.cli import terminal
    from trackdown.core.storage.files import check_outputs

    check_outputs([output], [floor, sensors, survey, log])
    form = log_format(columns, time_unit, day_first, skip_unknown, ignore, not_heard)
    plan = tracking.Plan.load(floor, cell, origin=point(origin, "--origin", float), pixel=pixel)
    # With a log, these are the names of its columns, which the survey need not have.
    of_the_log = ("time", "date", "target") if log else ()
    timeless = replace(form, columns={role: name for role, name in form.columns.items() if role not in of_the_log})
    with terminal.showing_progress() as progress:
        progress("Fitting", 0, 1)
        site = tracking.fit(plan, sensors, survey, height=height, form=timeless).moving(speed=speed, heading=heading)
        site = (tracking.fit_motion(site, log, form=form, progress=progress) if log else site).moving(step=step)
    site.save(output)
    motion = {"speed": site.motion.speed, "step": site.step}
    if as_json:
        terminal.print_json({"sensors": list(map(asdict, site.report))} | motion)
        return
    rows = [
        [
            *(str(cell) for cell in (line.sensor, line.kind, line.law, line.points, line.readings)),
            "-" if line.error is None else f"{line.error:.2f}{_UNITS[line.kind]}",
            "-" if line.explained is None else f"{line.explained:.0%}",
        ]
        for line in site.report
    ]
    if rows:
        terminal.print_table(["Sensor", "Kind", "Law", "Points", "Readings", "Error", "Explained"], rows)
        terminal.out.print("\nFor signals, each point is predicted from the others alone.", style="dim")
    pace = "speed {speed:g} m/s, step {step:g} s".format(**motion)
    terminal.out.print(
        f"Wrote {output}: {plan.grid.n_cells:,} cells, {len(site.sensors)} sensors, {pace}.", soft_wrap=True
    )
