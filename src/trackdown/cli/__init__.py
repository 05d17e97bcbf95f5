"""The command line. Each command imports what it needs when it runs, which keeps ``--help`` quick."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from trackdown.cli import (
    arena_agents,
    arena_export,
    arena_serve,
    ghosts_evaluate,
    ghosts_play,
    ghosts_watch,
    search,
    solve,
    track_demo,
    track_fit,
    track_run,
    wumpus_decide,
    wumpus_design,
    wumpus_evaluate,
    wumpus_play,
    wumpus_watch,
)
from trackdown.core.errors import InputError, TrackdownError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

wumpus = typer.Typer(no_args_is_help=True, help="Catch the Wumpus, offline or on an AISysProj server.")
wumpus.command()(wumpus_evaluate.evaluate)
wumpus.command()(wumpus_decide.decide)
wumpus.command()(wumpus_watch.watch)
wumpus.command()(wumpus_play.play)
wumpus.command()(wumpus_design.design)
app.add_typer(wumpus, name="wumpus")

ghosts = typer.Typer(no_args_is_help=True, help="Hunt invisible ghosts in a maze.")
ghosts.command()(ghosts_evaluate.evaluate)
ghosts.command()(ghosts_watch.watch)
ghosts.command()(ghosts_play.play)
app.add_typer(ghosts, name="ghosts")

track = typer.Typer(no_args_is_help=True, help="Track a real target on a floor plan, from a sensor log.")
track.command()(track_fit.fit)
track.command()(track_run.run)
track.command()(track_demo.demo)
app.add_typer(track, name="track")

app.command()(solve.solve)
app.command()(search.search)

arena = typer.Typer(no_args_is_help=True, help="Run an AISysProj server of your own, with replays.")
arena.command()(arena_serve.serve)
arena.command()(arena_serve.demo)
arena.command()(arena_agents.add_agent)
arena.command()(arena_agents.agents)
arena.command()(arena_agents.new_password)
arena.command()(arena_agents.block)
arena.command()(arena_agents.unblock)
arena.command()(arena_export.export)
app.add_typer(arena, name="arena")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"trackdown {version('trackdown')}")
        raise typer.Exit


@app.callback()
def _options(
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks. Works after any command.")] = False,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Find what you cannot see, and decide what to do about it."""
    from trackdown.cli.terminal import show_logs

    show_logs()


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input exits with 2, any other failure with 1."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Numba's modules hold so many objects that collecting among them, above all at exit, is much of a short run.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        app([argument for argument in arguments if argument != "--debug"], prog_name="trackdown")
    except Exception as error:
        if "--debug" in arguments:
            raise
        message = str(error)
        if isinstance(error, MemoryError):
            message = f"this machine has too little memory for the job. {error}"
        elif not isinstance(error, TrackdownError):
            message = f"unexpected {type(error).__name__}: {error} (--debug shows where)"
        print("Error:", "".join(c if c.isprintable() else " " for c in message), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
