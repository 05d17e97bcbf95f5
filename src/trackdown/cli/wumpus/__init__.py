"""``trackdown wumpus``, one file a command."""

import typer

from trackdown.cli.wumpus import check, decide, design, evaluate, grades, learn, play, watch

app = typer.Typer(no_args_is_help=True, help="Catch the Wumpus, offline or on an AISysProj server.")
app.command()(evaluate.evaluate)
app.command()(decide.decide)
app.command()(watch.watch)
app.command()(play.play)
app.command()(learn.learn)
app.command()(check.check)
app.command()(design.design)
app.command()(grades.grades)
