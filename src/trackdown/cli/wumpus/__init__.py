"""``trackdown wumpus``, one file a command."""

import typer

from trackdown.cli.wumpus import decide, design, evaluate, play, watch

app = typer.Typer(no_args_is_help=True, help="Catch the Wumpus, offline or on an AISysProj server.")
app.command()(evaluate.evaluate)
app.command()(decide.decide)
app.command()(watch.watch)
app.command()(play.play)
app.command()(design.design)
