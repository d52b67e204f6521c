"""The `marginlab` command. Commands import their libraries when they run, so that `--help` is quick."""

import typer

from marginlab._collector import collect_less
from marginlab.cli import budgetedsvm, fit, init, predict, report, runs, study

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for _command in (
    init.init,
    study.plan,
    study.train,
    study.status,
    report.report,
    report.diff,
    runs.verify,
    runs.prune,
    runs.forget,
    runs.export,
):
    app.command()(_command)
app.command("import")(runs.import_)
app.command()(fit.fit)
app.command()(predict.predict)
app.add_typer(budgetedsvm.app, name="budgetedsvm")


@app.callback()
def _main() -> None:
    """Large-margin learning studies."""
    collect_less()
