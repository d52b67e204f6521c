"""Study folders for tests: run in this process, or through the real commands."""

import csv
import json
import os
import subprocess
import sys
import zipfile
from contextlib import chdir
from pathlib import Path
from urllib.parse import urlsplit

from ruamel.yaml import YAML
from typer.testing import CliRunner

from marginlab.cli import app
from marginlab.datasets.catalogue import SOURCES
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.summary import write_summary
from marginlab.study import paths
from marginlab.study.new_folder import start_study
from marginlab.study.planning.planner import make_plan
from marginlab.study.running.data_jobs import download_data, make_split, prepare_data
from marginlab.study.running.train_job import train
from marginlab.study.settings.params_file import load_settings

ROOT = Path(__file__).resolve().parents[1]
BOARD = {"source": "checkerboard", "train": 300, "test": 200, "pattern": "2x2"}
MACHINES = {"datasets": ["board"], "methods": ["amm", "gamm"], "repeats": 2, "svm": {"alpha": 0.001}}
NETS = {
    "datasets": ["board"],
    "methods": ["ce", "ce+lm"],
    "repeats": 2,
    "nets": {"network": "mlp", "epochs": 2},
}


def settings_with(datasets=None, **experiments):
    """A fresh copy, so that a test may change it."""
    settings = {
        "study": "s",
        "datasets": datasets or {"board": BOARD},
        "studies": {"s": {"experiments": experiments}},
    }
    return json.loads(json.dumps(settings))


def write_settings(settings, path=paths.SETTINGS):
    yaml = YAML(typ="safe", pure=True)
    yaml.sort_base_mapping_type_on_output = False
    yaml.dump(settings, path)


def plan_of(settings):
    write_settings(settings)
    return make_plan(load_settings(paths.SETTINGS))


def run_here(plan, tasks=None):
    """What the rules do, without Snakemake. Only a loopback server may be downloaded from."""
    for task in plan.data.values():
        absent = {file.name for file in task.files if file.status == "download"}
        files = (file.otherwise or file for file in SOURCES[task.source].files)
        urls = (url for file in files if file.name in absent for url in file.urls)
        assert all(urlsplit(url).hostname == "127.0.0.1" for url in urls), f"no local copy of {absent}"
        download_data(task)
        prepare_data(task)
    for task in plan.splits.values():
        make_split(task)
    for task in plan.tasks.values() if tasks is None else tasks:
        train(task, threads=1, gpu="none")


def undisturbed_summary(folder, settings):
    """What a study should give, from this process, which has imported the libraries already."""
    folder.mkdir()
    with chdir(folder):
        run_here(plan := plan_of(settings))
        write_summary(load_results(plan))
        return Path("reports/s/summary.csv").read_bytes()


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8-sig").splitlines()))


def means(summary, metric):
    rows = (row for row in read_csv(summary) if row["metric"] == metric)
    return {(row["dataset"], row["method"], row["setting"]): float(row["mean"]) for row in rows}


class Folder:
    """A study folder, driven from the command line."""

    def __init__(self, path, settings=None, **environment):
        self.path = path
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("MARGINLAB_", "SNAKEMAKE_"))}
        self.environment = inherited | {"CUDA_VISIBLE_DEVICES": "", "DVC_NO_ANALYTICS": "1"} | environment
        self.environment["PATH"] = os.pathsep.join(
            [str(Path(sys.executable).parent), self.environment["PATH"]]
        )
        self.prefix = []
        self.output = ""
        if not (path / "Snakefile").exists():
            start_study(path)
        if settings:
            self.set(settings)

    def set(self, settings):
        write_settings(settings, self.path / "params.yaml")

    def start(self, *command):
        return subprocess.Popen(
            [*self.prefix, *map(str, command)],
            cwd=self.path,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *command, fails=False):
        """The records that the command wrote."""
        before = {(record["id"], record["sha256"]) for record in self.records()}
        process = self.start(*command)
        self.output = process.communicate(timeout=900)[0]
        assert bool(process.returncode) == fails, self.output
        return [record for record in self.records() if (record["id"], record["sha256"]) not in before]

    def snakemake(self, *arguments, target="reports/s/summary.csv", fails=False):
        return self.run("snakemake", target, "--cores", "2", *arguments, fails=fails)

    def records(self):
        texts = (file.read_text() for file in sorted(self.path.glob("results/runs/*/record.json")))
        return [json.loads(text) for text in texts if text.endswith("}\n")]

    def summary(self, study="s"):
        return (self.path / "reports" / study / "summary.csv").read_bytes()

    def use_dvc(self):
        self.run("git", "init", "--quiet")
        self.run("git", "config", "user.name", "test")
        self.run("git", "config", "user.email", "test@example.invalid")
        (self.path / ".dvc").mkdir(exist_ok=True)
        for name in (".dvc/config", ".dvc/.gitignore"):
            (self.path / name).write_bytes((ROOT / name).read_bytes())

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--message", "Record the study")


def unpack_released_study(path):
    """A study that release 0.1.0 made and finished: nets, machines, baselines, a head and own data."""
    with zipfile.ZipFile(ROOT / "tests/released/study-0.1.0.zip") as archive:
        archive.extractall(path)


def marginlab(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))
