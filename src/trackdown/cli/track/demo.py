"""``trackdown track demo``."""

from pathlib import Path
from typing import Annotated

import typer

from trackdown.core.errors import InputError


def demo(
    folder: Annotated[Path, typer.Option("--output", "-o", help="The folder for its files.")] = Path("track-demo"),
) -> None:
    """Simulate an office, fit it and track a walk. Its files show what each input looks like."""
    from trackdown.cli import terminal
    from trackdown.cli.track.fit import fit
    from trackdown.cli.track.run import run
    from trackdown.tracking import demo as office

    inputs = "floor.txt", "sensors.csv", "survey.csv", "walk.csv"
    paths = [folder / name for name in (*inputs, "office.site", "track.csv", "track.png", "live.csv", "live.gif")]
    floor, sensors, survey, walk, site, track, picture, live, animation = paths
    ours = floor.is_file() and floor.read_bytes() == office.FLOOR.encode()
    if taken := [path for path in paths if path.exists() and not ours]:
        raise InputError(f"{taken[0]}: exists already; choose another folder with -o")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        floor.write_bytes(office.FLOOR.encode())
    except OSError as error:
        raise InputError(f"{folder}: cannot be written ({error.strerror}); choose another folder with -o") from None
    for frame, path in zip(office.simulate(), (sensors, survey, walk), strict=True):
        frame.to_csv(path, index=False)

    def show(command: str) -> None:
        terminal.out.print(f"\n$ trackdown track {command}", style="bold", soft_wrap=True)

    show(f"fit --floor {floor} --cell {office.CELL} --sensors {sensors} --survey {survey} -o {site}")
    fit(site, sensors, survey, [str(floor)], office.CELL)
    show(f"run {site} {walk} -o {track} --draw {picture}")
    run(site, [walk], track, draw=picture)
    show(f"run {site} {walk} -o {live} --draw {animation} --live --forecast 3")
    run(site, [walk], live, live=True, forecast=3, draw=animation)
