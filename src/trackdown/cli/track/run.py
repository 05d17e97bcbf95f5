"""``trackdown track run``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from trackdown.cli.options import AsJson, Scheduler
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
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError

if TYPE_CHECKING:
    from trackdown.tracking import Learned, Score

_MOST_TARGETS = 5


def run(
    site_file: Annotated[Path, typer.Argument(metavar="SITE", help="From `track fit`.")],
    logs: Annotated[list[Path], typer.Argument(metavar="LOG", help="CSV logs; with --live, - is standard input.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The CSV to write; a folder for several logs.", show_default="standard output"
        ),
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Use only the past.")] = False,
    forecast: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="Say where the target will be.")] = 0,
    draw: Annotated[Path | None, typer.Option(help="Save a picture of the track; a .gif is an animation.")] = None,
    moves: Annotated[
        Path | None, typer.Option(help="A CSV of the target's steps (dx, dy) or odometry (forward, turn).")
    ] = None,
    forget: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS",
            help="Live, write no rows for a target that is silent for so long.",
            show_default="600, or 200 steps",
        ),
    ] = None,
    speed: Speed = None,
    step: Step = None,
    columns: Columns = None,
    time_unit: TimeUnit = None,
    day_first: DayFirst = None,
    skip_unknown: SkipUnknown = False,
    ignore: Ignore = None,
    not_heard: NotHeard = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Write where the target was at each time step, with a 90% radius and a path that crosses no wall."""
    from trackdown import tracking
    from trackdown.cli import terminal
    from trackdown.cli.cluster import executor_at
    from trackdown.cli.track import writing
    from trackdown.core.storage.files import check_outputs

    several, streaming = len(logs) > 1, Path("-") in logs
    if streaming and (several or draw or not live):
        raise InputError("standard input needs --live, and goes with no other log and no picture")
    if (several or as_json) and (output is None or (several and draw)):
        raise InputError("--json and several logs need -o; only a single log can be drawn")
    if moves and (several or streaming or scheduler):
        raise InputError("--moves goes with one log that is a file; to stream moves, use tracking.Tracker in Python")
    if forget is not None and not live:
        raise InputError("--forget needs --live")
    outputs = [output / f"{log.stem}.track.csv" if several and output else output for log in logs]
    if several and output and not output.exists():
        check_outputs([output], [])
        output.mkdir()
    check_outputs([*outputs, draw], [site_file, *logs, moves])
    if output is None:
        terminal.check_standard_output([site_file, *logs, *([moves] if moves else [])])
    site = tracking.Site.load(site_file).moving(speed=speed, step=step)
    form = log_format(columns, time_unit, day_first, skip_unknown, ignore, not_heard)
    if streaming:
        count = writing.follow_standard_input(site, output, forecast, forget, form)
        if as_json:
            terminal.print_json({"log": "-", "rows": count})
        return

    summaries: list[_Summary] = []
    with executor_at(scheduler) as executor, terminal.showing_progress() as progress:
        options: dict[str, Any] = {"live": live, "forecast": forecast, "forget": forget, "form": form}
        if several or executor:
            tracks = tracking.track_many(
                site, [log.absolute() if executor else log for log in logs], executor=executor, **options
            )
        else:
            tracks = iter([tracking.track(site, logs[0], moves=moves, progress=progress, **options)])
        for log, target, track in zip(logs, outputs, tracks, strict=True):
            if target:
                writing.write(track, target, site)
            summaries.append(_Summary(log, len(track), track.attrs["score"], track.attrs["learned"]))
            if several:
                progress("Tracking", len(summaries), len(logs))
    if output is None:
        writing.write(track, None, site)
    if draw:
        writing.draw(site, track, draw)
    if as_json:
        terminal.print_json([each.figures() for each in summaries] if several else summaries[0].figures())
    else:
        for each in summaries:
            (terminal.out if output else terminal.err).print(each.sentence(), soft_wrap=True)


class _Summary(NamedTuple):
    """What is said about one log's track."""

    log: Path
    rows: int
    score: "Score | None"
    learned: "dict[str | None, Learned]"

    def figures(self) -> dict[str, object]:
        learned = [{"target": name, **each.figures()} for name, each in self.learned.items()]
        return {
            "log": str(self.log),
            "rows": self.rows,
            **(self.score.figures() if self.score else {}),
            "learned": learned,
        }

    def sentence(self) -> str:
        parts, figures = [f"{self.log}: {counted(self.rows, 'row')}"], self.score.figures() if self.score else {}
        if "mean_error" in figures:
            error, held = figures["mean_error"], figures["within_radius"]
            parts.append(f"mean error {error:.2f} m, and the radius holds the truth {held:.0%} of the time")
        parts += [
            f"the {name} is right {figures[key]:.0%} of the time"
            for name in ("room", "floor")
            if (key := f"right_{name}") in figures
        ]
        lines = ["; ".join(parts)]
        for name, learned in list(self.learned.items())[:_MOST_TARGETS]:
            lines.append(f"Learned{'' if name is None else f' of {name!r}'}: {learned}")
        return "\n".join(lines + ["--json has the other targets."] * (len(self.learned) > _MOST_TARGETS))
