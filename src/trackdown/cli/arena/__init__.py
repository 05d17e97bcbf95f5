"""``trackdown arena``, one file a command."""

import typer

from trackdown.cli.arena import agents, classes, export, serve

app = typer.Typer(no_args_is_help=True, help="Run an AISysProj server of your own, with replays.")
app.command()(serve.serve)
app.command()(serve.demo)
app.command()(agents.add_agent)
app.command()(classes.add_class)
app.command()(classes.host)
app.command()(agents.agents)
app.command()(agents.new_password)
app.command()(agents.block)
app.command()(agents.unblock)
app.command()(export.export)
app.command()(export.grades)
app.command()(export.backup)
