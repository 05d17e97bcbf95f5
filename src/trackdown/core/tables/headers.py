"""Find the header of a table, and tell its columns by their names."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from trackdown.core.errors import InputError

MAX_LINE = 100_000
_HEAD_LINES = 60
_DATE_OR_TIME = r"\s*\d{1,4}[-./:]\d{1,2}([-./:]\d{1,4})?(\s|T|$)"

# For each column we know, the names that it goes by.
Aliases = Mapping[str, Sequence[str]]


def plain_name(name: object) -> str:
    """A column's name without letter case, separators or a unit in brackets."""
    return re.sub(r"[(\[].*?[)\]]|[\s_\-.#\ufeff]", "", unicodedata.normalize("NFKC", str(name))).casefold()


def folded(name: str) -> str:
    """What is left of a name without its letter case, and however its accents were typed."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


@dataclass(frozen=True)
class Header:
    """Where a file's header is, how its cells are parted, and what each column is called."""

    line: int
    separator: str
    names: list[str]
    written: list[str]

    @property
    def widest(self) -> int:
        """The most cells that a row may have, if those beyond the header are empty."""
        return len(self.names) + 3

    @classmethod
    def find(cls, lines: Iterable[str], aliases: Aliases, required: Collection[str]) -> "Header":
        """Search the first lines, with each usual separator. It reads no further than the header."""
        missing, nearest = list(required), ""
        for number, line in enumerate(islice(lines, _HEAD_LINES), 1):
            if len(line) >= MAX_LINE:
                raise InputError(f"line {number}: is longer than the limit of {MAX_LINE:,} characters")
            line = line.rstrip("\n")
            for separator in ",;\t|":
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                names = recognise(cells, aliases)
                absent = [name for name in required if name not in names]
                if not absent and not _is_title(cells):
                    return cls(number, separator, distinct(names), cells)
                if len(absent) < len(missing) or not nearest:
                    missing, nearest = absent or missing, line.strip()[:80]
        detail = f"; the closest line is {nearest!r}" if nearest else "; the file is empty"
        raise no_column(missing[0], aliases, detail)


def _is_title(cells: list[str]) -> bool:
    """Such as "Date", or "Date,2024-03-04"."""
    filled = [cell for cell in cells if cell.strip()]
    return len(filled) < 2 or (len(filled) == 2 and bool(re.match(_DATE_OR_TIME, filled[1])))


def recognise(cells: Sequence[object], aliases: Aliases) -> list[str]:
    """Give known columns our name for them. Where two could be it, the earlier alias wins."""
    names = [unicodedata.normalize("NFC", str(cell).strip()) for cell in cells]
    plain = [plain_name(cell) for cell in cells]
    known: dict[int, str] = {}
    for ours, theirs in aliases.items():
        best = next((alias for alias in map(plain_name, theirs) if alias in plain), None)
        known |= {index: ours for index, name in enumerate(plain) if name == best and index not in known}
    return [known.get(index, f"{name} (again)" if name in aliases else name) for index, name in enumerate(names)]


def distinct(names: list[str]) -> list[str]:
    """The names, with one made up for each column that has none."""
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"two columns are called {twice[0]!r}")
    return [name or f"column {index}" for index, name in enumerate(names, 1)]


def no_column(name: str, aliases: Aliases, detail: str) -> InputError:
    """The error for a column that is missing."""
    return InputError(f"no column is called {' or '.join(map(repr, aliases[name]))}{detail}")
