"""The one reader of tables: CSV as people save it, and the same rows in any Python container."""

import io
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.core.storage.files import PathLike, reading
from trackdown.core.tables.headers import MAX_LINE, Aliases, Header, distinct, no_column, recognise

with needs_extra("tables"):
    import pandas as pd

from trackdown.core.tables.containers import as_frame

MAX_MEGABYTES = 1000
_BLANKS = ["", "na", "n/a", "nan", "null", "none", "-", "--", "#n/a"]

# A path, an open file, a data frame, a mapping of columns, records, or rows below a row of names.
TableSource: TypeAlias = PathLike | IO[str] | IO[bytes] | io.IOBase | Mapping[str, object] | Iterable[object]


class RowError(InputError):
    """Some rows are bad, and the others could be read without them. The message is about the first."""

    rows: Array
    column: str
    complaint: str


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that are not empty, indexed by the `unit` ("line" or "row") that messages name them by.

    Attributes
    ----------
    written
        Each column's name as the user wrote it.
    partial
        These are only some rows of a stream, so no cell may be judged by the others.
    """

    frame: Any
    unit: str = "row"
    separator: str = ","
    written: Mapping[str, str] = field(default_factory=dict)
    partial: bool = False

    @classmethod
    def of(
        cls, data: TableSource, aliases: Aliases, required: Collection[str], *, text: Collection[str] = ()
    ) -> "Table":
        """Read any `TableSource`. Columns are found by their names, never by their places."""
        if isinstance(data, str | os.PathLike):
            return cls.read(data, aliases, required, text=text)
        if hasattr(data, "read") and hasattr(data, "readline") and not isinstance(data, pd.DataFrame):
            return cls._from_text(_text_of(data), aliases, required, text)
        frame = as_frame(data, aliases, required)
        written = [_as_text(name) for name in frame.columns]
        frame.columns = distinct(recognise(written, aliases))
        if absent := [name for name in required if name not in frame]:
            raise no_column(absent[0], aliases, f"; the columns are {', '.join(written)[:80] or 'none'}")
        return cls(frame, written=dict(zip(frame.columns, written, strict=True)))._without_empty_rows()

    @classmethod
    def read(
        cls, path: PathLike, aliases: Aliases, required: Collection[str], *, text: Collection[str] = ()
    ) -> "Table":
        """Read a file. The columns in `text` stay as they are written, so that "007" is not 7."""
        with reading(path) as file:
            if Path(path).stat().st_size > MAX_MEGABYTES * 1_000_000:
                raise InputError(f"is larger than the limit of {MAX_MEGABYTES} MB")
            return cls._from_text(file, aliases, required, text)

    @classmethod
    def _from_text(cls, file: IO[str], aliases: Aliases, required: Collection[str], text: Collection[str]) -> "Table":
        header = Header.find(iter(lambda: file.readline(MAX_LINE), ""), aliases, required)
        return cls.parse(file, header, first_line=header.line + 1, text=text)

    @classmethod
    def parse(cls, rows: IO[str], header: Header, *, first_line: int, text: Collection[str] = ()) -> "Table":
        """Read the rows below a header from a text stream."""
        # Spare columns catch cells too many, which pandas would drop or take for an index, and let empty ones pass.
        spares = [f"beyond the header {k}" for k in range(len(header.names), header.widest)]
        # Beside semicolons a point can part thousands, and pandas would read it as a fraction without a word.
        kinds = str if header.separator == ";" else dict.fromkeys(text, str)
        try:
            frame = pd.read_csv(
                _WithoutNul(rows), sep=header.separator, names=[*header.names, *spares], header=None,
                skip_blank_lines=False, dtype=kinds, keep_default_na=False, na_values=[""], skipinitialspace=True,
                low_memory=False,
            )  # fmt: skip
        except pd.errors.ParserError as error:
            raise InputError(_parser_fault(str(error), first_line)) from None
        if not isinstance(frame.index, pd.RangeIndex) or frame.index.start != 0 or frame.index.step != 1:
            raise InputError(f"line {first_line}: has more cells than the header")
        frame.index += first_line
        if (beyond := np.any([pd.notna(frame[name].array) for name in spares], axis=0)).any():
            raise InputError(f"line {first_line + beyond.argmax()}: has more cells than the header")
        written = dict(zip(header.names, header.written, strict=True))
        return cls(frame.iloc[:, : len(written)], "line", header.separator, written)._without_empty_rows()

    def _without_empty_rows(self) -> "Table":
        empty = np.ones(len(self), np.bool_)
        for column in sorted(self.frame.columns, key=lambda name: self.frame[name].dtype.kind == "O"):
            empty &= self.blank(column)
            if not empty.any():
                return self
        return self[~empty]

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, rows: Array | slice) -> "Table":
        return replace(self, frame=self.frame.iloc[rows])

    def without(self, columns: Iterable[str]) -> "Table":
        """The table less those of these columns that it has."""
        present = [name for name in columns if name in self]
        return replace(self, frame=self.frame.drop(columns=present)) if present else self

    def blank(self, column: str) -> Bools:
        """Where a column's cells hold nothing but spaces."""
        cells = self.frame[column]
        if cells.dtype.kind != "O":
            return np.asarray(pd.isna(cells.array))
        codes, words = self._words(column)
        return np.asarray(np.array([*(not word for word in words), True])[codes])

    def refuse(self, faulty: Bools, column: str, complaint: str, *, error: type[RowError] = RowError) -> None:
        """Name the first `faulty` cell of a column, if there is one."""
        if faulty.any():
            rows = self.frame.index.to_numpy()[faulty]
            raised = error(self.describe(rows[0], column, complaint))
            raised.rows, raised.column, raised.complaint = rows, column, complaint
            raise raised

    def describe(self, row: int, column: str, complaint: str) -> str:
        """A message about one cell."""
        cell = self.frame[column].loc[row]
        shown = "is empty" if pd.isna(cell) is True else f"{str(cell)[:60]!r} {complaint}"
        return f"{self.unit} {row}, {column}: {shown}"

    def _words(self, column: str) -> tuple[Array, list[str]]:
        """Each row's index into the column's different cells, or -1; and those cells as text."""
        try:
            codes, cells = pd.factorize(self.frame[column].array)
        except TypeError:
            raise InputError(f"the column {column!r} holds lists or the like; give each value a row") from None
        return codes, [_as_text(cell).strip() for cell in cells.tolist()]

    def try_numbers(self, column: str) -> tuple[Floats, Bools]:
        """A column as floats, NaN where it is blank or no number; and where it is the latter."""
        cells = self.frame[column]
        if cells.dtype.kind in "iuf":
            values = cells.to_numpy(np.float64, na_value=np.nan)
            return values, np.isinf(values)
        codes, listed = self._words(column)
        words = pd.Series(listed, dtype=str).str.replace("\N{MINUS SIGN}", "-")
        # Thousands are plain where spaces part them, or where the other mark follows.
        for group, mark in (",", r"\."), (r"\.", ","), ("[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", "[.,]?"):
            plain = words.str.fullmatch(rf"[+-]?\d{{1,3}}(?:{group}\d{{3}})+{mark}\d*")
            words = words.where(~plain, words.str.replace(group, "", regex=True))
        if not self.partial:
            unclear = np.append(self._could_be_thousands(words), False)[codes]
            remedy = "save the numbers without marks for thousands"
            self.refuse(unclear, column, f"could be thousands or a fraction; {remedy}")
        parsed = pd.to_numeric(words.str.replace(",", "."), errors="coerce").to_numpy(np.float64, na_value=np.nan)
        wrong = ~np.isfinite(parsed) & ~words.str.casefold().isin(_BLANKS).to_numpy()
        return np.append(parsed, np.nan)[codes], np.append(wrong, False)[codes]

    def _could_be_thousands(self, words: Any) -> Any:
        """Where "1,234" or "1.234" is not settled by the file's separator, or by the other numbers in its column."""
        grouped = words.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
        commas = words.str.contains(",")
        points = words.str.contains(".", regex=False)
        if self.separator == ",":
            return grouped & commas & (grouped == commas).all()
        if commas.any() and points.any():
            return grouped & (points | (grouped[commas].all() & ~grouped[points].all()))
        # Fractions that always have three digits would write whole numbers with three too.
        marked = commas | points
        return grouped & grouped[marked].all() & words[~marked].str.fullmatch(r"[+-]?\d{1,3}").any()

    def numbers(self, column: str, *, gaps: bool = False) -> Floats:
        """A column as finite floats. With `gaps`, blank cells are NaN."""
        values, wrong = self.try_numbers(column)
        self.refuse(wrong if gaps else ~np.isfinite(values), column, "is not a number")
        return values

    def names(self, column: str, *, gaps: bool = False) -> tuple[Array, list[str]]:
        """A column of names: each row's index into the list, in order of appearance. With `gaps`, blanks are -1.

        An accent is the same however it was typed, and comes back composed (Unicode's NFC).
        """
        codes, words = self._words(column)
        numbers: dict[str, int] = {}
        merged = [
            numbers.setdefault(unicodedata.normalize("NFC", word), len(numbers)) if word else -1 for word in words
        ]
        codes = np.array([*merged, -1], np.intp)[codes]
        self.refuse((codes < 0) & (not gaps), column, "is blank")
        return codes, list(numbers)


class _WithoutNul(io.TextIOBase):
    """pandas ends a cell at a NUL, such as a power cut leaves, and would read "-6\\x005" as -6."""

    def __init__(self, file: IO[str]) -> None:
        self._file = file

    def read(self, size: int | None = -1) -> str:
        return self._file.read(-1 if size is None else size).replace("\0", "\N{REPLACEMENT CHARACTER}")


def _as_text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    # One blank turns a column of whole numbers into floats, and 7.0 is still the name 7.
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _text_of(file: Any) -> IO[str]:
    try:
        content = file.read(MAX_MEGABYTES * 1_000_000 + 1)
        if len(content) > MAX_MEGABYTES * 1_000_000:
            raise InputError(f"the table is larger than the limit of {MAX_MEGABYTES} MB")
        text = content if isinstance(content, str) else content.decode()
    except UnicodeDecodeError:
        raise InputError("the table is not UTF-8 text; save it as UTF-8") from None
    return io.StringIO(text.removeprefix("\ufeff"), newline=None)


def _parser_fault(message: str, first_line: int) -> str:
    if found := re.search(r"in line (\d+)", message):
        return f"line {int(found[1]) + first_line - 1}: has more cells than the header"
    if found := re.search(r"inside string starting at row (\d+)", message):
        return f"line {int(found[1]) + first_line}: opens a quote that is never closed"
    return message.strip()
