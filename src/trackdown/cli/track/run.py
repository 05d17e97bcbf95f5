"""``trackdown track run``."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any, BinaryIO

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
from trackdown.core.errors import InputError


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
    """Write where the target was at each time step, with a 90% radius and the likeliest path."""
    from trackdown import tracking
    from trackdown.cli import terminal
    from trackdown.cli.cluster import executor_at
    from trackdown.core.storage.files import check_outputs

    several, streaming = len(logs) > 1, Path("-") in logs
    if streaming and (several or draw or not live):
        raise InputError("standard input needs --live, and goes with no other log and no picture")
    if (several or as_json) and (output is None or (several and draw)):
        raise InputError("--json and several logs need -o; only a single log can be drawn")
    outputs = [output / f"{log.stem}.track.csv" if several and output else output for log in logs]
    if several and output and not output.exists():
        check_outputs([output], [])
        output.mkdir()
    check_outputs([*outputs, draw], [site_file, *logs])
    site = tracking.Site.load(site_file).moving(speed=speed, step=step)
    options: dict[str, Any] = {
        "forecast": forecast,
        "form": log_format(columns, time_unit, day_first, skip_unknown, ignore, not_heard),
    }
    if streaming:
        count = _write_live(_from_standard_input(site, options), output)
        if as_json:
            terminal.print_json({"log": "-", "rows": count})
        return
    summaries: list[dict[str, Any]] = []
    with executor_at(scheduler) as executor, terminal.showing_progress() as progress:
        options |= {} if several or executor else {"progress": progress}
        tracks = tracking.track_many(
            site, [log.absolute() if executor else log for log in logs], executor=executor, live=live, **options
        )
        for log, target, track in zip(logs, outputs, tracks, strict=True):
            if target:
                _write(track, target)
            if several:
                progress("Tracking", len(summaries) + 1, len(logs))
            score = track.attrs["score"]
            summaries.append({"log": str(log), "rows": len(track)} | (score.figures() if score else {}))
    if output is None:
        _write(track, None)
    if draw:
        from trackdown import plot

        if draw.suffix.lower() == ".gif":
            with terminal.showing_progress() as progress:
                plot.save_gif(plot.track_frames(site, track, progress=progress), draw, seconds=0.1)
        else:
            plot.save(plot.track_on_plan(site, track), draw)
    if as_json:
        terminal.print_json(summaries if several else summaries[0])
    for each in [] if as_json else summaries:
        scored = "; mean error {mean_error:.2f} m, and the radius holds the truth {within_radius:.0%} of the time"
        line = ("{log}: {rows:,} rows" + scored * ("mean_error" in each)).format(**each)
        (terminal.out if output else terminal.err).print(line, soft_wrap=True)


def _write(track: Any, path: Path | None) -> None:
    from trackdown.core.storage.files import replacing

    with replacing(path) if path else nullcontext(sys.stdout.buffer) as file:
        file.write(_as_csv(track, header=True))
        file.flush()


def _from_standard_input(site: Any, options: dict[str, Any]) -> Iterator[Any]:
    from trackdown.core.storage.files import blaming
    from trackdown.tracking import follow

    with blaming("standard input"):
        yield from follow(site, sys.stdin.buffer, **options)


def _write_live(frames: Iterable[Any], path: Path | None) -> int:
    """Write rows where they will stay, as soon as they come. Returns how many there were."""
    count = 0
    # Ctrl-C is how a stream is ended.
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        file: BinaryIO | None = None if path else sys.stdout.buffer
        for frame in frames:
            try:
                # Not before the first row, so that a stream that is refused leaves an older file alone.
                file = file or stack.enter_context(Path(path or "").open("wb"))
                file.write(_as_csv(frame, header=not count))
                file.flush()
            except OSError as error:
                if path is None:
                    raise
                raise InputError(f"{path}: cannot be written ({error.strerror})") from None
            count += len(frame)
    return count


def _as_csv(frame: Any, *, header: bool) -> bytes:
    from trackdown.core.storage.files import as_cell

    rows = frame.round(dict.fromkeys(frame.columns[1:], 3))
    if "target" in rows:
        rows["target"] = rows["target"].map(as_cell)
    if rows["time"].dtype.kind == "M":
        rows["time"] = [each.isoformat(timespec="milliseconds") for each in rows["time"]]
    return str(rows.to_csv(index=False, header=header, lineterminator="\n")).encode()
