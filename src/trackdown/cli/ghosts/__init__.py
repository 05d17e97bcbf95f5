"""``trackdown ghosts``, one file a command."""

import typer

from trackdown.cli.ghosts import check, evaluate, play, watch

app = typer.Typer(no_args_is_help=True, help="Hunt invisible ghosts in a maze.")
app.command()(evaluate.evaluate)
app.command()(check.check)
app.command()(watch.watch)
app.command()(play.play)
