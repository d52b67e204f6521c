"""The `marginlab` command. Commands import their libraries when they run, so that `--help` is quick."""

import typer

from marginlab.cli import budgetedsvm, fit, predict, study

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _command in (study.init, study.plan, study.report, study.verify, study.prune):
    app.command()(_command)
app.command()(fit.fit)
app.command()(predict.predict)
app.add_typer(budgetedsvm.app, name="budgetedsvm")


@app.callback()
def _main() -> None:
    """Large-margin learning studies."""
