"""The command line. Each command imports what it needs when it runs, which keeps ``--help`` quick."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from trackdown import __version__
from trackdown.cli import arena, ghosts, hmm, search, solve, track, wumpus
from trackdown.cli.flags import in_flags
from trackdown.cli.plain import make_plain
from trackdown.core.errors import InputError, TrackdownError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

app.add_typer(wumpus.app, name="wumpus")
app.add_typer(ghosts.app, name="ghosts")
app.add_typer(track.app, name="track")
app.add_typer(hmm.app, name="hmm")
app.command()(solve.solve)
app.command()(search.search)
app.add_typer(arena.app, name="arena")
make_plain(app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"trackdown {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    debug: Annotated[bool, typer.Option("--debug", help="Show tracebacks. Works after any command.")] = False,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Find what you cannot see, and decide what to do about it."""
    from trackdown.cli.terminal import begin_command

    begin_command()


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input exits with 2, any other failure with 1."""
    if arguments is None:
        arguments = sys.argv[1:]
        # Numba's modules hold so many objects that collecting among them, above all at exit, is much of a short run.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
    try:
        app([argument for argument in arguments if argument != "--debug"], prog_name="trackdown")
    except Exception as error:
        if "--debug" in arguments:
            raise
        message = in_flags(str(error))
        if isinstance(error, MemoryError):
            message = f"this machine has too little memory for the job. {error}"
        elif not isinstance(error, TrackdownError):
            message = f"unexpected {type(error).__name__}: {error} (--debug shows where)"
        print("Error:", "".join(c if c.isprintable() else " " for c in message), file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
