"""The setting `log`."""

import json
import re
from pathlib import Path

import pytest

from marginlab._errors import InputError
from marginlab.report.analysis.results import load_results
from marginlab.study import paths
from marginlab.study.running.live_curves import check_loggers
from marginlab.study.store.forget import forget
from tests.support import NETS, ROOT, plan_of, run_here, settings_with

WATCH = """
import json, random
from pathlib import Path

def note(run, epoch, values):
    random.random()
    with open(Path("where.txt").read_text(), "a") as file:
        print(json.dumps([run, epoch, values]), file=file)

def fail(run, epoch, values):
    raise OSError("the server is down")
"""
ENTRIES = ["ce", {"method": "ce+lm", "name": "../a/b", "nets": {"tune": {"alpha": [0.1, 0.01]}}}]
STUDY = settings_with(e=NETS | {"methods": ENTRIES, "sweep": {"count": [100]}})


def records_of(**top):
    run_here(plan := plan_of(STUDY | top))
    return list(load_results(plan).records.values())


@pytest.mark.slow
def test_each_logger_gets_each_runs_curves_and_changes_nothing(here, capsys):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    (here / "watch.py").write_text(WATCH)
    (here / "where.txt").write_text("seen.jsonl")
    forget(plain := records_of())
    logged = records_of(log=["watch:fail", "tensorboard", "watch:note"])
    kept = ("id", "metrics", "curves", "dependencies")
    assert [[each[key] for key in kept] for each in logged] == [[each[key] for key in kept] for each in plain]
    assert "the server is down. This task trains on" in capsys.readouterr().out

    record, seen = logged[-1], list(map(json.loads, Path("seen.jsonl").read_text().splitlines()))
    run = {"id": record["id"], "experiment": "e", "dataset": "board", "method": "../a/b", "setting": "100"}
    losses, accuracy = record["curves"]["loss"], record["metrics"]["accuracy"]
    assert len(seen) == 4 * 2 and [each[1:] for each in seen if each[0] == run | {"seed": 1}] == [
        [1, {"loss": losses[0]}],
        [2, {"loss": losses[1], "accuracy": accuracy}],
    ]
    events = EventAccumulator(str(paths.TENSORBOARD / "e/board/..%2Fa%2Fb/100/seed 1")).Reload()
    assert [(each.step, each.value) for each in events.Scalars("loss")] == list(enumerate(losses, 1))


def test_a_mistake_in_log_is_found_before_training(here):
    with pytest.raises(InputError, match=r"unknown logger 'tensorbord'.*tensorboard"):
        plan_of(STUDY | {"log": "tensorbord"})
    with pytest.raises(InputError, match=r"must take \(run, epoch, values\)"):
        check_loggers(["json:loads"])


@pytest.mark.slow
def test_the_manuals_dvclive_example(here):
    pytest.importorskip("dvclive")
    (code,) = re.findall(
        r"```python\n(from dvclive.*?)```", (ROOT / "docs/running.md").read_text(), re.DOTALL
    )
    (here / "watch.py").write_text(code)
    record, *_ = records_of(log=["watch:to_dvclive"])
    rows = (here / "logs/dvclive" / record["id"] / "plots/metrics/loss.tsv").read_text().splitlines()[1:]
    assert [float(row.split()[-1]) for row in rows] == record["curves"]["loss"]
