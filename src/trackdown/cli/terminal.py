"""Results go to standard output; progress and warnings go to standard error."""

import json
import logging
import os
import stat
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box, progress
from rich.console import Console, RenderableType
from rich.live import Live
from rich.table import Table

from trackdown.cli.flags import in_flags
from trackdown.core.errors import InputError
from trackdown.core.running.progress import Progress

if TYPE_CHECKING:
    from trackdown.core.numerics.estimates import Estimate

# Markup is off, so that users' names stay text.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)
_REPEATS = 10
_FIRST_PAUSE = 2.0


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._seen: Counter[str] = Counter()

    def emit(self, record: logging.LogRecord) -> None:
        self._seen[record.msg] += 1
        if self._seen[record.msg] <= _REPEATS:
            more = " (no more of these will be shown)" if self._seen[record.msg] == _REPEATS else ""
            style = "yellow" if record.levelno >= logging.WARNING else "dim"
            err.print(in_flags(record.getMessage()) + more, style=style, soft_wrap=True)


class _ProgressLines:
    """A command's lines come after 2, 6, 14 seconds and so on, so that even a day's work leaves few."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._next, self._pause = 0.0, _FIRST_PAUSE

    def is_due(self) -> bool:
        if (now := time.monotonic()) < self._next:
            return False
        self._next, self._pause = now + self._pause, 2 * self._pause
        return True


_lines = _ProgressLines()


def begin_command() -> None:
    """Print what the library logs, and count progress lines anew."""
    _lines.reset()
    logger = logging.getLogger("trackdown")
    logger.setLevel(logging.INFO)
    logger.handlers = [_Handler()]


def check_standard_output(inputs: Iterable[Path]) -> None:
    """Refuse to let the shell append a result to one of its own inputs, of which "-" is standard input."""
    for path in inputs:
        with suppress(OSError, AttributeError):  # Either may be no real file.
            source = os.fstat(sys.stdin.fileno()) if path == Path("-") else path.stat()
            if stat.S_ISREG(source.st_mode) and os.path.samestat(source, os.fstat(sys.stdout.fileno())):
                raise InputError("standard output goes to a file that is being read; choose another name")


def print_json(value: Any) -> None:
    """Print strict JSON: numbers that are not finite become null."""

    def strict(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: strict(part) for key, part in item.items()}
        if isinstance(item, list | tuple):
            return [strict(part) for part in item]
        return None if isinstance(item, float) and not isfinite(item) else item

    print(json.dumps(strict(value), indent=2))


def print_fields(fields: dict[str, Any]) -> None:
    """Print what `print_json` would, as one labelled line each."""
    width = max(map(len, fields))
    for key, value in fields.items():
        shown = f"{value:,.6g}" if isinstance(value, float) else f"{value:,}" if type(value) is int else value
        out.print(f"{key.replace('_', ' ').capitalize():<{width}}  {shown}", soft_wrap=True)


def plus_minus(estimate: "Estimate", digits: int = 1) -> str:
    """A mean with half its 95% interval."""
    return f"{estimate.mean:.{digits}f}" + (f" ±{estimate.margin:.{digits}f}" if estimate.count > 1 else "")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a table whose first column is names and whose others are numbers. No cell is ever cut short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for index, header in enumerate(headers):
        table.add_column(header, justify="right" if index else "left")
    for row in rows:
        table.add_row(*row)
    table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    out.print(table, crop=False)


@contextmanager
def showing_progress(subject: str = "") -> Iterator[Progress]:
    """A progress bar in a terminal. Elsewhere, a line at first, and more at longer and longer intervals."""
    prefix = f"{subject}: " if subject else ""
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )

    def print_line(task: str, done: int, total: int) -> None:
        if _lines.is_due():
            err.print(f"{prefix}{task} ({done / max(total, 1):.0%} done)", soft_wrap=True)

    if not err.is_terminal:
        yield print_line
        return
    with progress.Progress(*columns, console=err, transient=True, redirect_stdout=False) as bar:
        row = bar.add_task("", visible=False)
        yield lambda task, done, total: bar.update(
            row, description=prefix + task, completed=done, total=total, visible=True
        )


def animate(frames: Iterable[RenderableType], delay: float) -> None:
    """Show frames in one place in a terminal, and one below the other elsewhere."""
    if not out.is_terminal:
        for frame in frames:
            out.print(frame, crop=False)
            out.print()
        return
    with Live(console=out, auto_refresh=False, vertical_overflow="crop") as live:
        for frame in frames:
            live.update(frame, refresh=True)
            time.sleep(delay)
