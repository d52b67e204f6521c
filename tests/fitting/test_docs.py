import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import typer.main
from sklearn.datasets import load_wine

from marginlab.cli import app

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    blocks = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    return "".join(blocks)


def test_the_reading_example():
    exec(examples("data-files.md", "python"), {})


@pytest.mark.slow
def test_the_command_examples(run, photos):
    printed = ""
    for line in examples("fit-predict.md", "sh").splitlines():
        command, _, target = line.partition(" > ")
        if command.startswith("python "):
            subprocess.run([sys.executable, *shlex.split(command)[1:]], check=True)
        else:
            printed += (output := run(command.removeprefix("marginlab ")).stdout)
            Path(target or "output").write_text(output)
    assert np.mean(np.loadtxt("labels.txt") == load_wine().target) > 0.95
    assert Path("probabilities.csv").read_text().startswith("prediction,probability_0,probability_1,")
    assert printed.count(",dark,") == 10 and "ExtraTreesClassifier with max_depth" in printed


@pytest.mark.slow
def test_the_python_example():
    load_wine(as_frame=True).frame.to_csv("wine.csv", index=False)
    exec(examples("fit-predict.md", "python"), names := {})
    assert np.mean(names["probabilities"].argmax(axis=1) == load_wine().target) > 0.95


def test_every_option_is_documented():
    commands = typer.main.get_command(app).commands
    options = {option for name in ("fit", "predict") for p in commands[name].params for option in p.opts}
    page = (DOCS / "fit-predict.md").read_text(encoding="utf-8")
    assert set(re.findall(r"`(--[a-z-]+)", page)) == {option for option in options if option.startswith("--")}
