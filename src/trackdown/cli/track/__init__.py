"""``trackdown track``, one file a command."""

import typer

from trackdown.cli.track import demo, fit, run

app = typer.Typer(no_args_is_help=True, help="Track a real target on a floor plan, from a sensor log.")
app.command()(fit.fit)
app.command()(run.run)
app.command()(demo.demo)
