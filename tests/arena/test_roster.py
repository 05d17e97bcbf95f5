import json
import re
import sqlite3
from contextlib import closing
from dataclasses import astuple

import pytest

from trackdown.arena import accounts, configs
from trackdown.arena.database import connect
from trackdown.arena.roster import read_roster
from trackdown.core.errors import InputError

PLACES = "ss26-2.2.1", "ss26-2.2.5"
ANNA = "Anna Müller", "007", "", "anna@example.org", ""
TWO = "name,id\nAnna Müller,007\nBen Li,8\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('\ufeff"First name","Last name","ID number","Email address"\nAnna,Müller,007,anna@example.org', ANNA),
        ("KI 2;;\r\n\r\nName;Vorname;Matr.-Nr.;E-Mail\r\nMu\u0308ller;Anna;007;anna@example.org\r\n;;;\r\n", ANNA),
        ("Name\tFirst name\tStudent ID\tEmail\n Anna\u00a0 Müller \tAnna\t007\tanna@example.org", ANNA),
        ("Name,Course 2\nname,id,email\nAnna Müller,007,anna@example.org\nAnna Müller,007,anna@example.org", ANNA),
        (
            'Student,ID,SIS User ID,SIS Login ID,Quiz\n,,,,Manual Posting\n  Points Possible,,,,10\n"Li, Ben",5,08,bl,',
            ("Li, Ben", "08", "bl", "", ""),
        ),
        ("Class list\n\nName\nMüller, Anna\n", ("Müller, Anna", "", "", "", "")),
        ("OrgDefinedId,Name,End\n# a, short, note\n#08,Ben Li,#\n```", ("Ben Li", "#08", "", "", "")),
        ("email\nanna@example.org\n", ("", "", "", "anna@example.org", "")),
        ("#,name,alias,email\n1,NA,owl,-\nTotal,,,", ("NA", "", "", "", "owl")),
    ],
)
def test_rosters_as_they_are_exported(tmp_path, text, expected):
    (path := tmp_path / "roster.csv").write_bytes(text.encode())
    assert [astuple(student) for student in read_roster(path).values()] == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Anna,7\nBen,8", "needs a header"),
        ("name,id\n", "lists no students"),
        ("name\nAnna Müller\nMÜLLER, Anna", "lines 2 and 3 both name"),
        ("name,id\nAnna,7\nAnna,", "lines 2 and 3 both name"),
        ("name,id\nAnna,007\nBen,7", "lines 2 and 3 differ, but have the same student id '7'"),
    ],
)
def test_an_unclear_roster_is_refused(tmp_path, text, message):
    (path := tmp_path / "roster.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match=f"roster.csv: {message}"):
        read_roster(path)


@pytest.fixture
def enrol(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options, url="https://arena.example.org"):
        (tmp_path / "roster.csv").write_bytes(text.encode())
        return cli("arena", "add-class", "roster.csv", *PLACES, "--url", url, "--json", *options)

    return run


def everything(folder):
    with closing(sqlite3.connect(folder / "arena.db")) as db:
        rows = list(db.iterdump())
    return rows, {path: path.is_file() and path.read_bytes() for path in (folder / "configs").rglob("*")}


def check_logins(folder, issued):
    with closing(connect(folder / "arena.db")) as db:
        for each in issued:
            config = json.loads((folder / each["config"]).read_bytes())
            assert (
                accounts.authenticate(db, each["environment"], config["agent"], config["pwd"])["name"] == each["agent"]
            )


def test_any_name_gets_a_safe_folder_and_a_working_config_of_its_own(enrol, tmp_path):
    names = ["Zoë Groß", "zoë groß", "../../up", "/a/b", "a\\b", "a:b", "CON", "..", "-rf", "李雷", "𠮷" * 200, "=1+1"]
    issued = enrol("name,id\n" + "".join(f"{name},{k}\n" for k, name in enumerate([*names, ""]))).json
    check_logins(tmp_path, issued)
    files = list(tmp_path.rglob("*.json"))
    assert len({str(path).casefold() for path in files}) == len(issued) == 26
    for path in files:
        assert (path.parent.parent.name, path.stat().st_mode & 0o777) == ("configs", 0o600)
        assert re.fullmatch(r"\w[\w-]*", path.parent.name)
    assert {"Zoë-Groß", "zoë-groß-2", "CON-student"} < {path.parent.name for path in files}
    assert [each["agent"] for each in issued[:4:2]] == ["Zoë Groß", "zoë groß (2)"]


def test_a_public_name_is_never_an_id_or_an_email(enrol):
    issued = enrol("name,id,username,email\n,1,,\n,,,b@example.org\nc@example.org,,,\n,s4,s4,\n,5,eve,").json
    assert [each["agent"] for each in issued[::2]] == ["student", *(f"student ({k})" for k in (2, 3, 4)), "eve"]


def test_late_students_change_nothing_for_the_others(enrol, tmp_path):
    first = enrol(TWO).json
    rows, files = everything(tmp_path)
    # Sorted anew, with a namesake in front, a new column, and the zeros that a spreadsheet drops. Ben has left.
    later = enrol('name,id,email\nAnna Müller,9,new@example.org\n"Müller, Anna",7,anna@example.org').json
    assert [(each["agent"], each["state"]) for each in later[::2]] == [
        ("Anna Müller (2)", "new"),
        ("Anna Müller", "unchanged"),
    ]
    rows_now, files_now = everything(tmp_path)
    assert files.items() < files_now.items()
    assert {row for row in rows if 'INTO "agents"' in row} < set(rows_now)
    check_logins(tmp_path, first + later)
    assert "not clear which" in enrol("name\nAnna Müller").err


def test_a_roster_of_names_can_gain_ids(enrol):
    enrol("name\nBen Li\nAnna Müller")
    assert "not clear which" in enrol(TWO + "Ben Li,9").err
    assert {each["state"] for each in enrol(TWO).json} == {"unchanged"}


def test_row_numbers_do_not_hand_an_account_to_another_student(enrol):
    enrol(TWO)
    renamed = "name,id\nAnna Schmidt,007"
    assert "line 2: 'Anna Schmidt' has the ID, username or email of 'Anna Müller'" in enrol(renamed).err
    (each, _) = enrol(renamed, "--renames").json
    assert (each["name"], each["agent"], each["state"]) == ("Anna Schmidt", "Anna Müller", "unchanged")


def test_a_new_email_is_not_taken_for_a_new_student(enrol):
    enrol("name,email\nBen Li,old@example.org")
    changed = "name,email\nBen Li,new@example.org"
    assert "enrolled with another username or email" in enrol(changed).err
    assert [each["state"] for each in enrol(changed, "--renames").json] == ["unchanged"] * 2
    assert [each["state"] for each in enrol(changed + "\nBen Li,other@example.org").json[::2]] == ["unchanged", "new"]


def test_an_agent_from_before_is_given_to_a_student_only_on_request(enrol, cli):
    cli("arena", "add-agent", PLACES[0], "Ben Li")
    assert "line 3: the arena already has an agent 'Ben Li'" in enrol(TWO).err
    assert [each["state"] for each in enrol("name,agent\nBen Li,Ben Li").json] == ["missing", "new"]


def test_configs_are_updated_or_replaced_only_as_asked(enrol, tmp_path):
    first = enrol(TWO).json
    before = json.loads((tmp_path / first[0]["config"]).read_bytes())
    (tmp_path / first[3]["config"]).unlink()
    url = "https://other.example.org"
    assert [each["state"] for each in enrol(TWO, url=url).json] == ["updated"] * 3 + ["missing"]
    assert json.loads((tmp_path / first[0]["config"]).read_bytes()) == before | {"url": url}
    assert [each["state"] for each in enrol(TWO, "--replace-missing", url=url).json] == ["unchanged"] * 3 + ["replaced"]
    check_logins(tmp_path, first)


@pytest.mark.parametrize("fault", ["a file in the way", "a file for a folder", "the address", "the commit"])
def test_all_or_nothing(enrol, tmp_path, monkeypatch, fault):
    enrol(TWO)
    if fault == "a file in the way":
        (tmp_path / "configs/Dora").mkdir()
        (tmp_path / "configs/Dora/ss26-2.2.5.json").write_text("{}")
    elif fault == "a file for a folder":
        (tmp_path / "configs/Dora").write_text("notes")
    elif fault == "the commit":
        plain = configs.transaction

        def doomed(db):
            db.set_authorizer(lambda _, name, *__: sqlite3.SQLITE_DENY if name == "COMMIT" else sqlite3.SQLITE_OK)
            return plain(db)

        monkeypatch.setattr(configs, "transaction", doomed)
    before = everything(tmp_path)
    url = "nonsense" if fault == "the address" else "https://other.example.org"
    assert enrol(TWO + "Cem,10\nDora,11", "--max-runs", 2000, url=url).code > 0
    assert everything(tmp_path) == before
