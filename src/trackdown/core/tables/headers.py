"""Find the header of a table, and tell its columns by their names."""

import csv
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice

from trackdown.core.errors import InputError

MAX_LINE = 1_000_000
HEAD_LINES = 60
_ALIASES_SHOWN = 6
_DATE_OR_TIME = r"\s*\d{1,4}[-./:]\d{1,2}([-./:]\d{1,4})?(\s|T|$)"

TOO_LONG = f"is longer than the limit of {MAX_LINE:,} characters"

# For each column we know, the names that it goes by.
Aliases = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Schema:
    """The columns to look for.

    Attributes
    ----------
    required
        Those without which a table is refused.
    text
        Those that stay as they are written, so that "007" is not 7.
    marks
        Where tables of several forms will do: for each, the columns that tell its header from a title. The surest
        come first.
    verbatim
        Every column stays as it is written.
    lone
        A header may have a single name, if no line with several will do.
    hashed
        A full row may begin with "#", as an ID does in some exports. With a space after that, it is still a comment.
    """

    aliases: Aliases
    required: Collection[str]
    text: Collection[str] = ()
    marks: Sequence[Collection[str]] = ()
    verbatim: bool = False
    lone: bool = False
    hashed: bool = False

    def recognise(self, cells: Sequence[object]) -> list[str]:
        """Give known columns our name for them. Where two could be it, the earlier alias wins."""
        places = defaultdict[str, list[int]](list)
        for place, cell in enumerate(cells):
            places[plain_name(str(cell))].append(place)
        best: dict[str, str] = {}
        for _, _, ours, alias in sorted(claim for name in places for claim in self._claims.get(name, ())):
            best.setdefault(ours, alias)
        known = {place: ours for ours, alias in reversed(best.items()) for place in places[alias]}
        names = [unicodedata.normalize("NFC", str(cell).strip()) for cell in cells]
        # A column that lost to a better alias must not keep a name of ours.
        others = [f"{name} (again)" if name in self.aliases else name for name in names]
        return [known.get(place, name) for place, name in enumerate(others)]

    @cached_property
    def _claims(self) -> dict[str, list[tuple[int, int, str, str]]]:
        """For each plain alias: the rank of a column that goes by it, its own rank there, that column, and itself."""
        claims = defaultdict(list)
        for first, (ours, theirs) in enumerate(self.aliases.items()):
            for second, alias in enumerate(map(plain_name, theirs)):
                claims[alias].append((first, second, ours, alias))
        return dict(claims)

    def missing_from(self, names: Collection[str]) -> list[str]:
        """The required columns that are not among these."""
        return [name for name in self.required if name not in names]

    def no_column(self, name: str, detail: str) -> InputError:
        """The error for a column that is missing."""
        names = " or ".join(map(repr, self.aliases[name][:_ALIASES_SHOWN]))
        return InputError(f"no column is called {names}; {detail}")


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column's name without letter case, separators or a unit in brackets."""
    return re.sub(r"[(\[].*?[)\]]|[\s_\-.#\ufeff]", "", unicodedata.normalize("NFKC", str(name))).casefold()


def folded(name: str) -> str:
    """What is left of a name without its letter case, and however its accents were typed."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", name).casefold())


@dataclass(frozen=True)
class Header:
    """Where a file's header is, how its cells are parted, and what each column is called.

    Attributes
    ----------
    lines
        Its own text, and that of the titles above it.
    """

    line: int
    separator: str
    names: list[str]
    written: list[str]
    lines: frozenset[str]

    @property
    def widest(self) -> int:
        """The most cells that a row may have, if those beyond the header are empty."""
        return len(self.names) + 3

    @classmethod
    def among(cls, lines: Sequence[str], schema: Schema) -> "Header":
        """`find`, with each of the schema's marks in turn."""
        faults = []
        for mark in schema.marks or [()]:
            try:
                return cls.find(lines, replace(schema, required=[*schema.required, *mark]) if mark else schema)
            except InputError as fault:
                faults.append(fault)
        if schema.lone and (header := cls._lone(lines, schema)):
            return header
        raise faults[0]

    @classmethod
    def _lone(cls, lines: Sequence[str], schema: Schema) -> "Header | None":
        """The first line that has the one required name. Semicolons come first, to let a single column have commas."""
        for number, line in enumerate(lines, 1):
            for separator in ";,\t":
                cells = cells_of(line.rstrip("\n"), separator)
                if not schema.missing_from(names := schema.recognise(cells)):
                    return cls(number, separator, distinct(names), cells, frozenset([line.rstrip("\n")]))
        return None

    @classmethod
    def find(cls, lines: Iterable[str], schema: Schema) -> "Header":
        """Search the first lines, with each usual separator. It reads no further than the header."""
        misses: list[tuple[tuple[bool, bool], list[str], str]] = []
        seen, number = set(), 0
        for number, line in enumerate(islice(lines, HEAD_LINES), 1):
            if len(line) >= MAX_LINE:
                raise InputError(f"line {number}: {TOO_LONG}")
            line = line.rstrip("\n")
            seen.add(line)
            for separator in ",;\t|":
                cells = cells_of(line, separator)
                names = schema.recognise(cells)
                absent = schema.missing_from(names)
                if not absent and not _is_title(cells):
                    return cls(number, separator, distinct(names), cells, frozenset(seen - {""}))
                if line.strip():
                    unlike_header = _is_title(cells), any(cell.strip().isdecimal() for cell in cells)
                    misses.append((unlike_header, absent or list(schema.required), line.strip()[:80]))
        if not misses:
            raise schema.no_column(next(iter(schema.required)), "the file is empty")
        _, missing, nearest = min(misses, key=lambda miss: (miss[0], len(miss[1])))
        among = f" among the first {HEAD_LINES}" if number == HEAD_LINES else ""
        raise schema.no_column(missing[0], f"the line most like a header{among} is {nearest!r}")


def cells_of(line: str, separator: str) -> list[str]:
    """A line's cells; none if one is too long to be a cell, as it is with the wrong separator."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _is_title(cells: list[str]) -> bool:
    """Such as "Date", or "Date,2024-03-04"."""
    filled = [cell for cell in cells if cell.strip()]
    return len(filled) < 2 or (len(filled) == 2 and bool(re.match(_DATE_OR_TIME, filled[1])))


def distinct(names: list[str]) -> list[str]:
    """The names, with one made up for each column that has none."""
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"two columns are called {twice[0]!r}")
    return [name or f"column {index}" for index, name in enumerate(names, 1)]
