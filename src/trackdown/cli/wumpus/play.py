"""``trackdown wumpus play``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from trackdown.cli.options import AsJson, CaveFile, Policy, PolicyChoice, Protocol, Threshold

if TYPE_CHECKING:
    from trackdown.aisysproj import Scorecard


def play(
    config: Annotated[Path, typer.Argument(help="The JSON config file that the course issued.")],
    runs: Annotated[int, typer.Option(min=1, help="How many runs to finish.")] = 1000,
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
    from trackdown.core.storage.documents import validate
    from trackdown.core.storage.files import blaming

    settings = aisysproj.Config.load(config, dialect=aisysproj.Dialect(protocol.value) if protocol else None)
    rules = wumpus.Cave.load(cave) if cave else None
    with blaming(config):
        rules = rules or (validate(wumpus.Cave, settings.cave) if settings.cave else None)
        connection = aisysproj.Connection(settings, allow_http=allow_http)
    score = aisysproj.Scorecard()
    try:
        with connection, terminal.showing_progress(connection.printable(settings.environment)) as progress:
            agent = wumpus.Agent(rules, policy.value, threshold=threshold, progress=progress)

            def move(percept: Any) -> aisysproj.Move:
                decision = agent.decide(percept)
                return aisysproj.Move(decision.action, decision.opens_portal, decision.portal_chance)

            progress("Playing", 0, runs)
            for finished in aisysproj.play(connection, move, runs):
                score.add(finished)
                progress(f"Playing: {_summary(score)}", score.runs, runs)
    except KeyboardInterrupt:
        terminal.err.print("Stopped. The server keeps the open runs, and the next match picks them up.", soft_wrap=True)
        _report(score, as_json)
        raise typer.Exit(130) from None
    except Exception:
        if score.runs:
            _report(score, as_json)
        raise
    _report(score, as_json)


def _summary(score: "Scorecard") -> str:
    parts = [f"{score.runs:,} run{'s' * (score.runs != 1)}"]
    if score.expected_rate is not None:
        parts.append(f"expected rate {score.expected_rate:.3f}")
    if score.win_rate is not None:
        parts.append(f"captured {score.win_rate:.3f}")
    return ", ".join(parts)


def _report(score: "Scorecard", as_json: bool) -> None:
    from trackdown.cli import terminal

    if as_json:
        terminal.print_json(
            {
                "runs": score.runs,
                "expected_rate": score.expected_rate,
                "capture_rate": score.win_rate,
                "known_outcomes": score.scored,
                "far_below_expected": score.far_below_expected,
            }
        )
    else:
        unknown = score.runs - score.scored
        note = f" The server did not tell the outcome of {unknown:,} of them." if unknown else ""
        terminal.out.print(f"Finished {_summary(score)}.{note}", soft_wrap=True)
    if score.far_below_expected:
        warning = "Captures are far below the expected rate, too far for luck: the server's rules may differ from ours."
        terminal.err.print(warning, style="yellow", soft_wrap=True)
