"""``trackdown arena add-agent``, and the other commands about agents."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from trackdown.cli.options import DEFAULT_ARENA, ArenaFile, Protocol
from trackdown.core.errors import InputError

_URL = "http://127.0.0.1:8000"
_URL_HELP = "The address under which the agent reaches the arena."

Place = Annotated[str, typer.Argument(metavar="ENV", help="An environment, such as ss26-2.2.5 or debug.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The agent's name.")]
Url = Annotated[str, typer.Option(help=_URL_HELP)]
Dialect = Annotated[Protocol, typer.Option(help="The config file's dialect.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Also save the config file, as UTF-8.")]


def add_agent(
    place: Annotated[str, typer.Argument(metavar="ENV", help="An environment, or a cave file to host.")],
    name: Name,
    db: ArenaFile = DEFAULT_ARENA,
    url: Annotated[str | None, typer.Option(help=_URL_HELP, show_default=_URL)] = None,
    protocol: Dialect = Protocol.v1,
    output: Output = None,
    secret: Annotated[bool, typer.Option("--secret", help="From now on, keep the cave's rules on the server.")] = False,
    server: Annotated[
        str | None, typer.Option(metavar="ID", help="A server that you run, as its pages name it: sets --db and --url.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", hidden=True)] = True,
) -> None:
    """Create an agent, and print its config file. The password is shown only this once."""
    if server is not None:
        from trackdown.arena import served

        if db != DEFAULT_ARENA:
            raise InputError("--server and --db each name an arena; give one of them")
        found = served.find(server)
        db, url = found.db, url or found.url
    _print_config(db, place, name, url or _URL, protocol, output, new_agent=True, secret=secret)


def new_password(
    place: Place,
    name: Name,
    db: ArenaFile = DEFAULT_ARENA,
    url: Url = _URL,
    protocol: Dialect = Protocol.v1,
    output: Output = None,
) -> None:
    """Give an agent a new password, and print its new config file."""
    _print_config(db, place, name, url, protocol, output, new_agent=False)


def _print_config(
    path: Path,
    place: str,
    name: str,
    url: str,
    protocol: Protocol,
    output: Path | None,
    *,
    new_agent: bool,
    secret: bool = False,
) -> None:
    from trackdown.aisysproj import Dialect
    from trackdown.arena import accounts, configs
    from trackdown.arena.database import connect, transaction
    from trackdown.cli import terminal
    from trackdown.core.storage.files import check_outputs, replacing

    check_outputs([output], [path, place])
    # Printed inside the transaction, so that a bad address or a closed pipe leaves nobody locked out.
    with closing(connect(path, create=new_agent)) as db, transaction(db):
        place = accounts.host(db, place)
        if secret:
            accounts.set_secret(db, place, True)
        password = (accounts.add_agent if new_agent else accounts.new_password)(db, place, name)
        config = configs.config(db, place, name, password, url, Dialect(protocol.value))
        terminal.print_json(config)
        sys.stdout.flush()
        if output:
            with replacing(output) as file:
                if Path(file.name).is_file():
                    Path(file.name).chmod(0o600)
                file.write(configs.as_bytes(config))


def agents(db: ArenaFile = DEFAULT_ARENA) -> None:
    """List the agents, with their results."""
    from trackdown.arena.database import connect
    from trackdown.arena.standings import standings
    from trackdown.cli import terminal

    with closing(connect(db)) as arena:
        rows = [
            [each.agent, each.environment, f"{each.runs:,}"]
            + ["-" if rate is None else f"{rate:.3f}" for rate in (each.rating, each.expected_score)]
            + ["blocked" if each.blocked else "active"]
            for each in standings(arena)
        ]
    terminal.print_table(["Agent", "Environment", "Runs", "Rating", "Expected", "State"], rows)


def block(place: Place, name: Name, db: ArenaFile = DEFAULT_ARENA) -> None:
    """Stop an agent from playing. Its results stay."""
    _set_blocked(db, place, name, True)


def unblock(place: Place, name: Name, db: ArenaFile = DEFAULT_ARENA) -> None:
    """Let a blocked agent play again."""
    _set_blocked(db, place, name, False)


def _set_blocked(path: Path, place: str, name: str, blocked: bool) -> None:
    from trackdown.arena import accounts
    from trackdown.arena.database import connect

    with closing(connect(path)) as db:
        accounts.set_blocked(db, place, name, blocked)
    print(f"{name} is {'blocked' if blocked else 'active'} in {place}")
