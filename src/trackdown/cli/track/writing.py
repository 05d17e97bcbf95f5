"""Where ``trackdown track run`` puts a track: in a CSV file, whole or row by row, in GeoJSON, or in a picture."""

import gzip
import io
import json
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import BinaryIO, cast

from pandas import DataFrame

from trackdown.cli import terminal
from trackdown.core.errors import InputError
from trackdown.core.storage.files import as_cell, blaming, replacing
from trackdown.tracking import LogFormat, Site, follow, to_geojson
from trackdown.tracking.geojson import DEGREE_DECIMALS, METRE_DECIMALS, iso_times

_HEAD_BYTES = 4096


def write(track: DataFrame, path: Path | None, site: Site) -> None:
    """Write a whole track to standard output, or to a file whose name says whether it is GeoJSON, or compressed."""
    if _has_suffix(path, ".geojson"):
        content = json.dumps(to_geojson(site, track), ensure_ascii=False).encode() + b"\n"
    else:
        content = _as_csv(track, header=True)
    with replacing(path) if path else nullcontext(sys.stdout.buffer) as file:
        file.write(gzip.compress(content, compresslevel=6, mtime=0) if _has_suffix(path, ".gz") else content)
        file.flush()


def draw(site: Site, track: DataFrame, path: Path) -> None:
    """Save a picture, or for a .gif an animation."""
    from trackdown import plot

    if path.suffix.lower() == ".gif":
        with terminal.showing_progress() as progress:
            plot.save_gif(plot.track_frames(site, track, progress=progress), path, seconds=0.1)
    else:
        plot.save(plot.track_on_plan(site, track), path)


def follow_standard_input(site: Site, path: Path | None, forecast: float, forget: float | None, form: LogFormat) -> int:
    """Write rows where they will stay, as soon as they come. Returns how many there were."""
    if _has_suffix(path, ".geojson") or _has_suffix(path, ".gz"):
        raise InputError(f"{path}: could not be read until the stream ended; write its rows to a plain .csv")
    stream, count = _StandardInput(), 0

    def frames() -> Iterator[DataFrame]:
        with blaming("standard input"):
            yield from follow(site, stream, forecast=forecast, forget=forget, form=form)

    # Ctrl-C is how a stream is ended.
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        file: BinaryIO = sys.stdout.buffer
        for frame in frames():
            try:
                # Not before the first row, so that a stream that is refused leaves an older file alone.
                if path and not count:
                    stream.check_output(path)
                    file = stack.enter_context(path.open("wb"))
                file.write(_as_csv(frame, header=not count))
                file.flush()
            except OSError as error:
                if path is None:
                    raise
                raise InputError(f"{path}: cannot be written ({error.strerror})") from None
            count += len(frame)
    return count


class _StandardInput(io.BufferedIOBase):
    """Keeps its first bytes. A pipe does not say which file feeds it, but that file begins as the pipe does."""

    def __init__(self) -> None:
        self._head = b""

    def read1(self, size: int = -1, /) -> bytes:
        chunk = cast("io.BufferedIOBase", sys.stdin.buffer).read1(size)
        self._head += chunk[: _HEAD_BYTES - len(self._head)]
        return chunk

    def check_output(self, path: Path) -> None:
        """Refuse to write over the log, whatever name or program it came through."""
        with suppress(PermissionError):
            if path.is_file():
                with path.open("rb") as file:
                    is_log = _first_line(file.read(_HEAD_BYTES)) == _first_line(self._head)
                if is_log:
                    raise InputError(f"{path}: begins as the log does, and would be written over; choose another name")


def _first_line(text: bytes) -> list[bytes]:
    return text.lstrip().splitlines()[:1]


def _has_suffix(path: Path | None, suffix: str) -> bool:
    return path is not None and suffix in (path.suffix.lower(), Path(path.name.lower().removesuffix(".gz")).suffix)


def _as_csv(frame: DataFrame, *, header: bool) -> bytes:
    in_degrees = "longitude", "latitude"
    decimals = {name: DEGREE_DECIMALS if name.endswith(in_degrees) else METRE_DECIMALS for name in frame.columns[1:]}
    rows = frame.round(decimals)
    if "target" in rows:
        rows["target"] = rows["target"].map(as_cell)
    for name in {"room", "forecast_room", "floor"} & set(rows):
        rows[name] = rows[name].map(_as_place)
    if rows["time"].dtype.kind == "M":
        rows["time"] = iso_times(rows["time"])
    return rows.to_csv(index=False, header=header, lineterminator="\n").encode()


def _as_place(name: object) -> object:
    """A floor such as -1 is a number, and no formula."""
    return name if re.fullmatch(r"-\d+(\.\d+)?", str(name)) else as_cell(name)
