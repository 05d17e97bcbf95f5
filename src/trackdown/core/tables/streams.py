"""A table that is still being written, as the rows that have arrived."""

import codecs
import csv
import io
import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from trackdown.core.errors import InputError
from trackdown.core.tables.containers import is_record
from trackdown.core.tables.headers import MAX_LINE, Aliases, Header
from trackdown.core.tables.reader import Table, TableSource

_CHUNK = 2**16
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"


def arriving(
    source: TableSource, aliases: Aliases, required: Collection[str], text: Collection[str], skip: Callable[[str], None]
) -> Iterator[Table]:
    """Each batch of rows as soon as it is there. A line that is no row is left out, and `skip` is told why.

    An iterator may give records or whole tables. In text each line is a row, so that a stray quote cannot swallow
    all that follows.
    """
    if isinstance(source, str | os.PathLike):
        try:
            file = Path(source).open("rb")  # noqa: SIM115
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})") from None
        with file:
            yield from _from_lines(_lines(file), aliases, required, text, skip)
    elif isinstance(source, io.IOBase) or callable(getattr(source, "readline", None)):
        yield from _from_lines(_lines(source), aliases, required, text, skip)
    else:
        first = 0
        for item in source if isinstance(source, Iterator) else [source]:
            if isinstance(item, str | bytes):
                raise InputError("text must come from an open file, or from another object with `readline`")
            table = Table.of([item] if is_record(item) else item, aliases, required)
            if len(table):
                table.frame.index += first
                first = table.frame.index[-1] + 1
                yield replace(table, partial=True)


def _lines(stream: Any) -> Iterator[list[str]]:
    """Whatever whole lines have arrived. Those over the limit are cut short at it."""
    # A pipe's `read` would wait for a full chunk.
    is_pipe = not isinstance(stream, io.StringIO | io.RawIOBase)
    read = getattr(stream, "read1", None) or (stream.readline if is_pipe else stream.read)
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    rest = ""
    while chunk := read(_CHUNK):
        text = newlines.decode(chunk if isinstance(chunk, str) else decoder.decode(chunk))
        # Each of the files that were joined into the stream may begin with a byte order mark.
        *lines, rest = (rest + text.replace("\ufeff", "")).split("\n")
        rest = rest[:MAX_LINE]
        yield lines
    yield (rest + newlines.decode(decoder.decode(b"", True), True)).split("\n")


def _from_lines(
    batches: Iterator[list[str]],
    aliases: Aliases,
    required: Collection[str],
    text: Collection[str],
    skip: Callable[[str], None],
) -> Iterator[Table]:
    unread: Iterator[str] = iter(())

    def head() -> Iterator[str]:
        nonlocal unread
        for batch in batches:
            unread = iter(batch)
            for line in unread:
                if _UNREADABLE in line:
                    raise InputError("is not UTF-8 text; save it as UTF-8")
                yield line

    header = Header.find(head(), aliases, required)
    first = header.line + 1
    for lines in chain([list(unread)], batches):
        for number, line in enumerate(lines):
            if fault := _fault(line, header):
                skip(f"line {first + number}: {fault}")
                lines[number] = ""
        if any(lines):
            table = Table.parse(io.StringIO("\n".join(lines)), header, first_line=first, text=text)
            if len(table):
                yield replace(table, partial=True)
        first += len(lines)


def _fault(line: str, header: Header) -> str | None:
    if len(line) >= MAX_LINE:
        return f"is longer than the limit of {MAX_LINE:,} characters"
    if _UNREADABLE in line:
        return "is not UTF-8 text"
    if '"' not in line and line.count(header.separator) < len(header.names):
        return None
    reader = csv.reader([line, ""], delimiter=header.separator, skipinitialspace=True)
    cells = next(reader)
    if reader.line_num > 1:
        return "opens a quote that is never closed"
    return "has more cells than the header" if any(cells[len(header.names) :]) or len(cells) > header.widest else None
