"""``trackdown arena add-class`` and ``trackdown arena host``."""

from collections import Counter
from contextlib import closing
from pathlib import Path
from sqlite3 import Connection
from typing import Annotated, Any

import typer

from trackdown.cli.arena.agents import Dialect
from trackdown.cli.options import DEFAULT_ARENA, ArenaFile, AsJson, Protocol
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError

Places = Annotated[list[str], typer.Argument(metavar="ENV...", help="Environments, or cave files to host.")]
MaxRuns = Annotated[int | None, typer.Option(min=0, max=10**9, help="The most runs for an agent in each environment.")]
Secret = Annotated[
    bool | None, typer.Option("--secret/--public", help="Whether the rules of your own caves stay on the server.")
]

_STATES = {
    "new": "new",
    "unchanged": "unchanged",
    "updated": "updated, with the same password",
    "replaced": "replaced, with a new password",
    "missing": "missing from the folder (their passwords still work; --replace-missing makes new ones)",
}


def add_class(
    roster: Annotated[Path, typer.Argument(metavar="ROSTER", help="A CSV file with a row for each student.")],
    places: Places,
    url: Annotated[str, typer.Option(help="The address under which the students reach the arena.")],
    db: ArenaFile = DEFAULT_ARENA,
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the config files.")] = Path("configs"),
    max_runs: MaxRuns = None,
    secret: Secret = None,
    protocol: Dialect = Protocol.v1,
    renames: Annotated[
        bool, typer.Option("--renames", help="Accept a new name or email for an enrolled student.")
    ] = False,
    replace_missing: Annotated[
        bool, typer.Option("--replace-missing", help="Give a new password to agents whose config is not in the folder.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Give each student an agent and a config file in each environment. Run it again for those who come late."""
    from trackdown import aisysproj
    from trackdown.arena import configs, students
    from trackdown.arena.database import connect
    from trackdown.arena.roster import read_roster
    from trackdown.cli import terminal
    from trackdown.core.storage.files import blaming

    listed, issued = read_roster(roster), list[dict[str, Any]]()
    with (
        closing(connect(db, create=True)) as arena,
        configs.issuing(arena, url, aisysproj.Dialect(protocol.value)) as issuer,
    ):
        places = _host(arena, places, max_runs, secret)
        with blaming(roster):
            enrolled = students.register(arena, listed, renames=renames)
        for student in enrolled:
            person = {key: student[key] for key in ("name", "student_id", "username", "email", "agent")}
            for place in places:
                path = output / student["folder"] / f"{place}.json"
                state = issuer.issue(place, student["agent"], path, replace_missing=replace_missing)
                issued.append(person | {"environment": place, "config": str(path), "state": state})
    if as_json:
        terminal.print_json(issued)
        return
    if changed := [each for each in issued if each["state"] != "unchanged"]:
        terminal.print_table(
            ["Agent", "Config", "State"], [[each["agent"], each["config"], each["state"]] for each in changed]
        )
    counts = Counter(each["state"] for each in issued)
    summary = ", ".join(f"{counts[state]:,} {words}" for state, words in _STATES.items() if counts[state])
    print(f"{counted(len(enrolled), 'student')}. Configs: {summary}.")


def host(
    places: Places,
    db: ArenaFile = DEFAULT_ARENA,
    max_runs: MaxRuns = None,
    no_cap: Annotated[bool, typer.Option("--no-cap", help="Take the cap on runs away.")] = False,
    secret: Secret = None,
) -> None:
    """Host caves, cap the runs, or keep rules secret. What you leave out stays as it is."""
    from trackdown.arena import accounts
    from trackdown.arena.database import connect, transaction
    from trackdown.cli import terminal

    if no_cap and max_runs is not None:
        raise InputError("give either --max-runs or --no-cap")
    with closing(connect(db, create=True)) as arena, transaction(arena):
        places = _host(arena, places, max_runs, secret)
        for place in places if no_cap else ():
            accounts.set_cap(arena, place, None)
        hosted = [accounts.hosted(arena, place) for place in places]
    rows = [
        [
            row["name"],
            "none" if row["max_runs"] is None else f"{row['max_runs']:,}",
            "secret" if row["secret"] else "public",
        ]
        for row in hosted
    ]
    terminal.print_table(["Environment", "Cap on runs", "Rules"], rows)


def _host(db: Connection, given: list[str], max_runs: int | None, secret: bool | None) -> list[str]:
    from trackdown.arena import accounts
    from trackdown.cli import terminal
    from trackdown.wumpus import RATED_RUNS

    places = list(dict.fromkeys(accounts.host(db, each) for each in given))
    if secret is not None:
        # In a mix, the switch is meant for those that can have a secret.
        for place in [place for place in places if place not in accounts.BUILT_IN] or places:
            accounts.set_secret(db, place, secret)
    if max_runs is not None:
        for place in places:
            accounts.set_cap(db, place, max_runs)
        if 0 < max_runs < RATED_RUNS:
            terminal.err.print(
                f"A rating takes {RATED_RUNS:,} runs, so under this cap nobody earns points.", soft_wrap=True
            )
    return places
