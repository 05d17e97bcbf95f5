"""``trackdown wumpus watch``."""

import secrets
from typing import Annotated

import typer

from trackdown.cli.options import Delay, FreshSeed, Policy, PolicyChoice, Threshold


def watch(
    environment: Annotated[str, typer.Argument(metavar="ENV", help="An environment, or a cave file.")] = "ss26-2.2.5",
    seed: FreshSeed = None,
    delay: Delay = 0.8,
    policy: PolicyChoice = Policy.optimal,
    threshold: Threshold = None,
) -> None:
    """Watch one run, step by step: the belief, the readings and the truth."""
    from trackdown import wumpus
    from trackdown.cli import terminal
    from trackdown.cli.wumpus.frames import frames

    chosen = wumpus.environment(environment)
    seed = secrets.randbelow(100_000) if seed is None else seed
    run = wumpus.simulate(chosen.cave, rng=seed)
    with terminal.showing_progress(chosen.name) as progress:
        agent = wumpus.Agent(policy=policy.value, threshold=threshold, progress=progress)
        shown = list(frames(f"{chosen.name}, seed {seed}", chosen.cave, run, agent, terminal.out.width))
    terminal.animate(shown, delay)
