"""Keep the arena's list of students in step with a roster. Nobody is ever removed."""

import logging
import re
import unicodedata
from collections import defaultdict
from dataclasses import astuple
from itertools import count
from sqlite3 import Connection, Row

from trackdown.arena.accounts import MAX_NAME
from trackdown.arena.roster import Student
from trackdown.core.errors import InputError
from trackdown.core.tables.headers import folded

_log = logging.getLogger(__name__)
_MAX_FOLDER = 50  # Letters of up to four bytes, where a file's name can have 255.
_WINDOWS_DEVICES = r"con|prn|aux|nul|(com|lpt)[0-9¹²³]"


def register(db: Connection, roster: dict[int, Student], *, renames: bool = False) -> list[Row]:
    """Add those who are new and update the others. Returns each one's row of `students`.

    A student is known by student ID, username or email, and failing those by name. A new name for a known ID, or a
    new email for a known name, could be another person as well as a change, so it takes `renames`.
    """
    rows = db.execute("SELECT id, name, student_id, username, email, agent, folder FROM students").fetchall()
    known = {row["id"]: Student(*row[1:6]) for row in rows}
    lines = _by_identifier(roster, known, renames)
    _add_by_name(lines, roster, known, renames)
    numbers = {line: number for number, line in lines.items()}
    agents = {folded(row["agent"]) for row in rows}
    folders = {folded(row["folder"]) for row in rows}
    strangers = {row["name"] for row in db.execute("SELECT name FROM agents EXCEPT SELECT agent FROM students")}
    for line, student in roster.items():
        if line in numbers:
            _update(db, numbers[line], student, known[numbers[line]], line)
            continue
        agent = _agent_name(student, line, agents, strangers)
        folder = _unused(_folder_name(student.label), "{}-{}", folders)
        query = "INSERT INTO students (name, student_id, username, email, agent, folder) VALUES (?, ?, ?, ?, ?, ?)"
        numbers[line] = db.execute(query, (*astuple(student)[:4], agent, folder)).lastrowid or 0
    if absent := [known[number].label for number in sorted(known.keys() - numbers.values())]:
        _log.info("Not on this roster, and kept: %s%s", ", ".join(absent[:5]), ", ..." * (len(absent) > 5))
    return [db.execute("SELECT * FROM students WHERE id = ?", (numbers[line],)).fetchone() for line in roster]


def _by_identifier(roster: dict[int, Student], known: dict[int, Student], renames: bool) -> dict[int, int]:
    """The roster's line for each known student whose ID, username or email is in it."""
    owners = {key: number for number, student in known.items() for key in student.identifiers.items()}
    lines: dict[int, int] = {}
    for line, student in roster.items():
        agreeing = [owners[key] for key in student.identifiers.items() if key in owners]
        if not agreeing:
            continue
        earlier = known[number := agreeing[0]]
        if others := [known[other].label for other in agreeing if other != number]:
            raise InputError(f"line {line}: fits both {earlier.label!r} and {others[0]!r}; correct its ID or email")
        if number in lines:
            raise InputError(f"lines {lines[number]} and {line} both fit {earlier.label!r}; take one out")
        is_renamed = student.name and earlier.name and student.plain_name != earlier.plain_name
        if is_renamed and len(agreeing) == 1 and not renames:
            raise InputError(
                f"line {line}: {student.label!r} has the ID, username or email of {earlier.label!r}; "
                "correct it, or if they are one person, add --renames"
            )
        lines[number] = line
    return lines


def _add_by_name(lines: dict[int, int], roster: dict[int, Student], known: dict[int, Student], renames: bool) -> None:
    namesakes = defaultdict(list)
    for number, earlier in known.items():
        if number not in lines and earlier.plain_name:
            namesakes[earlier.plain_name].append(number)
    for line in sorted(roster.keys() - lines.values()):
        student = roster[line]
        # Where both have an identifier of one kind, it differs, or they would have been matched above.
        fitting = [
            number for number in namesakes[student.plain_name] if not (student.student_id and known[number].student_id)
        ]
        if len(fitting) > 1 or (fitting and fitting[0] in lines):
            raise InputError(
                f"line {line}: several students are called {student.label!r}, and it is not clear which one this is; "
                "first run a roster that has only those who are enrolled, each with an ID, username or email"
            )
        if fitting:
            if student.identifiers.keys() & known[fitting[0]].identifiers.keys() and not renames:
                raise InputError(
                    f"line {line}: {student.label!r} is enrolled with another username or email; "
                    "if they are two people, list both, and if they are one, add --renames"
                )
            lines[fitting[0]] = line


def _update(db: Connection, number: int, student: Student, earlier: Student, line: int) -> None:
    if student.agent not in ("", earlier.agent):
        raise InputError(f"line {line}: {earlier.label!r} plays as {earlier.agent!r}, and an agent keeps its name")
    details = [new or old for new, old in zip(astuple(student)[:4], astuple(earlier), strict=False)]
    db.execute("UPDATE students SET name = ?, student_id = ?, username = ?, email = ? WHERE id = ?", (*details, number))


def _agent_name(student: Student, line: int, taken: set[str], strangers: set[str]) -> str:
    """Leaderboards are public, so it is never an ID or an email address."""
    if student.agent:
        if folded(student.agent) in taken:
            raise InputError(f"line {line}: another student's agent is called {student.agent!r}")
        if len(student.agent) > MAX_NAME or not student.agent.isprintable():
            raise InputError(f"line {line}: an agent's name must be at most {MAX_NAME} printable characters")
        taken.add(folded(student.agent))
        return student.agent
    wish = student.name or student.username
    if "@" in wish[1:] or wish.isdecimal() or wish == student.student_id:
        wish = ""
    wish = "".join(filter(str.isprintable, wish))[: MAX_NAME - 9].strip()
    name = _unused(wish or "student", "{} ({})", taken)
    if name in strangers:
        raise InputError(
            f"line {line}: the arena already has an agent {name!r}, who is on no roster; add a column 'agent' with "
            "that name to give it to this student, or with another name to keep them apart"
        )
    if wish and name != wish:
        _log.warning("Line %d: another student plays as %r, so this one plays as %r", line, wish, name)
    return name


def _folder_name(label: str) -> str:
    """Letters, digits and hyphens alone, which every system and shell takes as they are."""
    kept = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in label)
    name = "-".join(kept.split())[:_MAX_FOLDER].rstrip("-") or "student"
    return f"{name}-student" if re.fullmatch(_WINDOWS_DEVICES, name, re.IGNORECASE) else name


def _unused(name: str, numbered: str, taken: set[str]) -> str:
    """Take a name, with a number if need be. Letter case does not count, as on Windows and macOS."""
    if folded(name) in taken:
        name = next(each for number in count(2) if folded(each := numbered.format(name, number)) not in taken)
    taken.add(folded(name))
    return name
