"""Read CSV files as people save them. The header is the first row that names the columns we need."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.core.files import PathLike, reading

with needs_extra("tables"):
    import pandas as pd

MAX_MEGABYTES = 1000
MAX_LINE = 100_000
_HEAD_LINES = 60
_SPARE_COLUMNS = 3
_DATE_OR_TIME = r"\s*\d{1,4}[-./:]\d{1,2}([-./:]\d{1,4})?(\s|T|$)"
_BLANKS = ["", "na", "n/a", "nan", "null", "none", "-"]

# For each column we know, the names that it goes by.
Aliases = Mapping[str, Sequence[str]]


def plain_name(name: object) -> str:
    """A column's name without letter case, separators or a unit in brackets."""
    return re.sub(r"[(\[].*?[)\]]|[\s_\-.]", "", str(name)).casefold()


def folded(name: str) -> str:
    """What is left of a name without its letter case, and however its accents were typed."""
    return unicodedata.normalize("NFC", name).casefold()


@dataclass(frozen=True)
class Header:
    """Where a file's header is, how its cells are parted, and what each column is called."""

    line: int
    separator: str
    names: list[str]
    written: list[str]

    @classmethod
    def find(cls, lines: Iterable[str], aliases: Aliases, required: Collection[str]) -> "Header":
        """Search the first lines, with each usual separator. It reads no further than the header."""
        missing, nearest = list(required), ""
        for number, line in enumerate(islice(lines, _HEAD_LINES), 1):
            if len(line) >= MAX_LINE:
                raise InputError(f"line {number}: is longer than the limit of {MAX_LINE:,} characters")
            if "\r" in (line := line.strip("\r\n")):
                raise InputError("its lines must end in a line feed, not in a carriage return alone")
            for separator in ",;\t|":
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                names = recognise(cells, aliases)
                absent = [name for name in required if name not in names]
                if not absent and not _is_title(cells):
                    return cls(number, separator, _distinct(names), cells)
                if len(absent) < len(missing) or not nearest:
                    missing, nearest = absent or missing, line.strip()[:80]
        detail = f"; the closest line is {nearest!r}" if nearest else "; the file is empty"
        raise _no_column(missing[0], aliases, detail)


def _is_title(cells: list[str]) -> bool:
    """Such as "Date", or "Date,2024-03-04"."""
    filled = [cell for cell in cells if cell.strip()]
    return len(filled) < 2 or (len(filled) == 2 and bool(re.match(_DATE_OR_TIME, filled[1])))


def recognise(cells: Sequence[Any], aliases: Aliases) -> list[str]:
    """Give known columns our name for them. Where two could be it, the earlier alias wins."""
    names = [str(cell).strip() for cell in cells]
    plain = [plain_name(cell) for cell in cells]
    known: dict[int, str] = {}
    for ours, theirs in aliases.items():
        best = next((alias for alias in map(plain_name, theirs) if alias in plain), None)
        known |= {index: ours for index, name in enumerate(plain) if name == best and index not in known}
    return [known.get(index, f"{name} (again)" if name in aliases else name) for index, name in enumerate(names)]


def _distinct(names: list[str]) -> list[str]:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"two columns are called {twice[0]!r}")
    return [name or f"column {index}" for index, name in enumerate(names, 1)]


def _parser_fault(message: str, first_line: int) -> str:
    if found := re.search(r"in line (\d+)", message):
        return f"line {int(found[1]) + first_line - 1}: has more cells than the header"
    if found := re.search(r"inside string starting at row (\d+)", message):
        return f"line {int(found[1]) + first_line}: opens a quote that is never closed"
    return message.strip()


def _no_column(name: str, aliases: Aliases, detail: str) -> InputError:
    return InputError(f"no column is called {' or '.join(map(repr, aliases[name]))}{detail}")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows that are not empty, indexed by the `unit` ("line" or "row") that messages name them by.

    `written` has each column's name as the user wrote it.
    """

    frame: Any
    unit: str = "row"
    separator: str = ","
    written: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def read(
        cls, path: PathLike, aliases: Aliases, required: Collection[str], *, text: Collection[str] = ()
    ) -> "Table":
        """Read a file. The columns in `text` stay as they are written, so that "007" is not 7."""
        with reading(path) as file:
            if Path(path).stat().st_size > MAX_MEGABYTES * 1_000_000:
                raise InputError(f"is larger than the limit of {MAX_MEGABYTES} MB")
            header = Header.find(iter(lambda: file.readline(MAX_LINE), ""), aliases, required)
            return cls.parse(file, header, first_line=header.line + 1, text=text)

    @classmethod
    def parse(cls, rows: Any, header: Header, *, first_line: int, text: Collection[str] = ()) -> "Table":
        """Read the rows below a header from a text stream."""
        # Spare columns catch cells too many, which pandas would drop or take for an index, and let empty ones pass.
        spares = [f"beyond the header {k}" for k in range(_SPARE_COLUMNS)]
        # Beside semicolons a point can part thousands, and pandas would read it as a fraction without a word.
        kinds = str if header.separator == ";" else dict.fromkeys(text, str)
        try:
            frame = pd.read_csv(
                rows, sep=header.separator, names=[*header.names, *spares], header=None, skip_blank_lines=False,
                dtype=kinds, keep_default_na=False, na_values=[""], skipinitialspace=True, low_memory=False,
            )  # fmt: skip
        except pd.errors.ParserError as error:
            raise InputError(_parser_fault(str(error), first_line)) from None
        if not isinstance(frame.index, pd.RangeIndex) or frame.index.start != 0 or frame.index.step != 1:
            raise InputError(f"line {first_line}: has more cells than the header")
        frame.index += first_line
        if (beyond := frame[spares].notna().any(axis=1)).any():
            raise InputError(f"line {beyond.idxmax()}: has more cells than the header")
        written = dict(zip(header.names, header.written, strict=True))
        return cls(frame[header.names].dropna(how="all"), "line", header.separator, written)

    @classmethod
    def of(cls, data: Any, aliases: Aliases, required: Collection[str], *, text: Collection[str] = ()) -> "Table":
        """A path is read; anything else is taken as a data frame, or a mapping of columns."""
        if isinstance(data, str | Path):
            return cls.read(data, aliases, required, text=text)
        frame = pd.DataFrame(data).reset_index(drop=True)
        written = list(map(str, frame.columns))
        frame.columns = _distinct(recognise(written, aliases))
        if absent := [name for name in required if name not in frame]:
            raise _no_column(absent[0], aliases, "")
        return cls(frame.dropna(how="all"), written=dict(zip(frame.columns, written, strict=True)))

    def __contains__(self, column: str) -> bool:
        return column in self.frame

    def __len__(self) -> int:
        return len(self.frame)

    def refuse(self, faulty: Bools, column: str, complaint: str) -> None:
        """Name the first `faulty` cell of a column, if there is one."""
        if faulty.any():
            row = int(faulty.argmax())
            cell = self.frame[column].iloc[row]
            shown = "is empty" if pd.isna(cell) else f"{str(cell)[:60]!r} {complaint}"
            raise InputError(f"{self.unit} {self.frame.index[row]}, {column}: {shown}")

    def try_numbers(self, column: str) -> tuple[Floats, Bools]:
        """A column as floats, NaN where it is blank or no number; and where it is the latter."""
        cells = self.frame[column]
        if pd.api.types.is_numeric_dtype(cells):
            values = cells.to_numpy(np.float64, na_value=np.nan)
            return values, np.isinf(values)
        codes, distinct = pd.factorize(cells)
        words = pd.Series(np.asarray(distinct), dtype=str).str.strip().str.replace("\N{MINUS SIGN}", "-")
        # Thousands are plain where spaces part them, or where the other mark follows.
        for group, mark in (",", r"\."), (r"\.", ","), ("[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]", "[.,]?"):
            plain = words.str.fullmatch(rf"[+-]?\d{{1,3}}(?:{group}\d{{3}})+{mark}\d*")
            words = words.where(~plain, words.str.replace(group, "", regex=True))
        unclear = np.append(self._could_be_thousands(words), False)[codes]
        self.refuse(unclear, column, "could be thousands or a fraction; save the numbers without marks for thousands")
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

    def names(self, column: str, *, gaps: bool = False, any_case: bool = False) -> tuple[Array, list[str]]:
        """A column of names: each row's index into the list, in order of appearance. With `gaps`, blanks are -1."""
        codes, distinct = pd.factorize(self.frame[column])
        written = [str(name).strip() for name in distinct]
        if any_case:
            spellings = {folded(name): name for name in sorted(written)}
            written = [spellings[folded(name)] for name in written]
        merged, names = pd.factorize(np.array([name or None for name in written], dtype=object))
        codes = np.append(merged, -1)[codes]
        self.refuse((codes < 0) & (not gaps), column, "is blank")
        return codes, list(names)
