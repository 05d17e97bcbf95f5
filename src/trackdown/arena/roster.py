"""Read a list of students, as learning platforms and spreadsheets export it."""

import logging
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike, blaming
from trackdown.core.tables.headers import Schema, folded
from trackdown.core.tables.reader import read_table
from trackdown.core.tables.table import Table

_log = logging.getLogger(__name__)

_NAMES = {
    "name": "name, full name, student name, student, display name, vollständiger Name, Teilnehmer, Teilnehmer/in",
    "first_name": "first name, given name, first names, given names, forename, first, Vorname, Vornamen",
    "last_name": "last name, surname, family name, last, Nachname, Familienname",
    "student_id": "student ID, student number, student no, matriculation number, matriculation, Matrikelnummer, "
    "Matrikelnr, MatrNr, Matrikel, ID number, ID-Nummer, SIS user ID, OrgDefinedId, identifier, user ID, ID",
    "username": "username, login, user, SIS login ID, login ID, Benutzername, Anmeldename, Nutzername, Kennung",
    "email": "email, email address, mail, E-Mail-Adresse",
    "agent": "agent, agent name, alias, pseudonym",
}
_ALIASES = {column: names.split(", ") for column, names in _NAMES.items()}
KEYS = "student_id", "username", "email"
# Two known names tell a header from a title more surely than one, and a single column comes last.
_MARKS = [("first_name", "last_name"), ("first_name", "name"), *(("name", key) for key in KEYS)]
_ENOUGH = "name", "last_name", "first_name", *KEYS, "agent"
_NOTHING = r"\W*|#?n/a"
_SUMMARY = r"(points possible|total|summe|gesamt|anzahl)\W*\d*"


@dataclass(frozen=True)
class Student:
    """One person. What the roster does not tell is empty. `agent` is the name on the leaderboards."""

    name: str
    student_id: str = ""
    username: str = ""
    email: str = ""
    agent: str = ""

    @property
    def label(self) -> str:
        """What to call them in a message."""
        return self.name or self.username or self.email or self.student_id or self.agent

    @property
    def plain_name(self) -> str:
        """The same for "Anna Müller" and "MÜLLER, Anna"."""
        last, _, first = (self.name or self.agent).partition(",")
        return folded(f"{first} {last}".strip())

    @property
    def identifiers(self) -> dict[str, str]:
        """What tells namesakes apart. A spreadsheet may have dropped the zeros before a number."""
        cells = {key: folded(getattr(self, key)) for key in KEYS}
        return {key: re.sub(r"^#?0*(\d+)(\.0)?$", r"\1", cell) for key, cell in cells.items() if cell}


def read_roster(path: PathLike) -> dict[int, Student]:
    """The students, by their lines. One who is listed twice, as for two groups, counts once."""
    with blaming(path):
        table = _table(path)
        columns = {column: table.look_up(column, _tidy, blank="") for column in _ALIASES if column in table}
        students = {}
        for place, line in enumerate(table.rows.tolist()):
            student = _student({column: str(cells[place]) for column, cells in columns.items()})
            if student.identifiers or (student.label and not re.fullmatch(_SUMMARY, student.plain_name)):
                students[line] = student
            else:
                _log.warning("%s: line %d names no student, and is left out", path, line)
        if not students:
            raise InputError("lists no students")
        if not any(student.plain_name or student.username for student in students.values()):
            _log.warning("%s: no column 'name' tells the students' names, so their agents get numbers", path)
        return _without_repeats(students)


def _table(path: PathLike) -> Table:
    if Path(path).suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError("is a spreadsheet's own file; save it as CSV in UTF-8")
    schemas = [Schema(_ALIASES, (), marks=[*_MARKS, *((column,) for column in _ENOUGH)], verbatim=True, hashed=True)]
    schemas += [Schema(_ALIASES, [column], verbatim=True, hashed=True, lone=True) for column in _ENOUGH]
    for schema in schemas:
        try:
            return read_table(path, schema)
        except InputError as error:
            if "no column is called" not in str(error):
                raise
            detail = str(error).partition("; ")[2]
    raise InputError(
        f"needs a header with 'name' (or 'first name' and 'last name'), 'student ID', 'username' or 'email'; {detail}"
    )


def _tidy(cell: str) -> str:
    words = "".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in cell).split()
    return "" if re.fullmatch(_NOTHING, cell, re.IGNORECASE) else " ".join(words)


def _student(cells: dict[str, str]) -> Student:
    name, first, last = (cells.pop(column, "") for column in ("name", "first_name", "last_name"))
    if first and last:
        name = f"{first} {last}"
    elif not set(first.split()) < set(name.replace(",", " ").split()):
        # Beside "Vorname", a column "Name" is the surname.
        name = f"{first} {name or last}".strip()
    return Student(name, **cells)


def _essence(student: Student) -> tuple[object, ...]:
    return student.plain_name, student.identifiers, student.agent


def _without_repeats(students: dict[int, Student]) -> dict[int, Student]:
    kept: dict[int, Student] = {}
    owners: dict[tuple[str, str], int] = {}
    namesakes: dict[str, list[int]] = {}
    for line, student in students.items():
        if shared := [key for key in student.identifiers.items() if key in owners]:
            earlier = owners[shared[0]]
            if _essence(student) != _essence(kept[earlier]):
                column = shared[0][0]
                raise InputError(
                    f"lines {earlier} and {line} differ, but have the same {column.replace('_', ' ')} "
                    f"{getattr(student, column)[:60]!r}; correct one, or take it out"
                )
            _log.warning("Line %d repeats line %d, and counts once", line, earlier)
            continue
        for earlier in namesakes.get(student.plain_name, []):
            if not student.identifiers.keys() & kept[earlier].identifiers.keys():
                raise InputError(
                    f"lines {earlier} and {line} both name {student.label[:60]!r}; take one out, or if they are two "
                    "people, give each a student ID, a username or an email"
                )
        kept[line] = student
        owners |= dict.fromkeys(student.identifiers.items(), line)
        if student.plain_name:
            namesakes.setdefault(student.plain_name, []).append(line)
    return kept
