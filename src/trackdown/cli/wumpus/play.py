"""``trackdown wumpus play``."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from trackdown.cli.options import AsJson, CaveFile, Policy, PolicyChoice, Protocol, Threshold
from trackdown.core.errors import InputError


def play(
    config: Annotated[Path, typer.Argument(help="The JSON config file that the course issued.")],
    runs: Annotated[int, typer.Option(min=1, help="How many runs to finish.")] = 1000,
    top_grade: Annotated[
        bool, typer.Option("--top-grade", help="Then play on, until the server's rating earns all the points.")
    ] = False,
    max_runs: Annotated[int, typer.Option(min=1, help="With --top-grade: the most runs to play in all.")] = 10_000,
    record: Annotated[
        Path | None, typer.Option(help="Add each run's last percept to this file, for the command learn.")
    ] = None,
    learn: Annotated[
        bool, typer.Option(help="Test the rules against the percepts, and play by others where they differ.")
    ] = True,
    protocol: Annotated[
        Protocol | None, typer.Option(help="The dialect.", show_default="as the config implies")
    ] = None,
    allow_http: Annotated[
        bool, typer.Option("--allow-http", help="Send the password unencrypted to another machine.")
    ] = False,
    cave: CaveFile = None,
    policy: PolicyChoice = Policy.optimal,
    threshold: Threshold = None,
    as_json: AsJson = False,
) -> None:
    """Play on an AISysProj server. Ctrl-C stops with a summary, and loses no run."""
    from trackdown import aisysproj, wumpus
    from trackdown.cli import terminal
    from trackdown.cli.wumpus.match import Match
    from trackdown.core.storage.documents import validate
    from trackdown.core.storage.files import blaming

    settings = aisysproj.Config.load(config, dialect=aisysproj.Dialect(protocol.value) if protocol else None)
    rules = wumpus.Cave.load(cave) if cave else None
    with blaming(config):
        rules = rules or (validate(wumpus.Cave, settings.cave) if settings.cave else None)
        connection = aisysproj.Connection(settings, allow_http=allow_http)
    graded = wumpus.ENVIRONMENTS.get(settings.environment.lower()) or wumpus.ENVIRONMENTS.get(config.stem.lower())
    if rules and rules.points:
        graded = wumpus.environment_of(rules)
    if top_grade and graded is None:
        names = ", ".join(wumpus.ENVIRONMENTS)
        raise InputError(
            f"--top-grade needs a cave with a points table, or an environment that the course grades: {names}"
        )

    match = Match(connection, graded)
    try:
        with ExitStack() as stack:
            stack.enter_context(connection)
            keep = stack.enter_context(wumpus.recording(record)) if record else None
            progress = stack.enter_context(terminal.showing_progress(connection.printable(settings.environment)))
            kind = wumpus.LearningAgent if learn else wumpus.Agent
            agent = kind(rules, policy.value, threshold=threshold, progress=progress)
            match.play(agent, runs, max_runs if top_grade else None, keep, progress)
    except KeyboardInterrupt:
        terminal.err.print("Stopped. The server keeps the open runs, and the next match picks them up.", soft_wrap=True)
        match.report(as_json)
        raise typer.Exit(130) from None
    except Exception:
        if match.score.runs:
            match.report(as_json)
        raise
    match.report(as_json)
