"""The user's own rules, settings and hooks around a study."""

import re

import pytest
from PIL import Image

from tests.support import MACHINES, ROOT, Folder, read_csv, settings_with

pytestmark = pytest.mark.slow

PRODUCTS = (
    "clean.csv",
    "paper/seeds.png",
    "paper/best.txt",
    "results/experiments/wine/sizes.csv",
    "reports/wine/index.html",
)


def how_to(tmp_path):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/own-rules.md").read_text(), re.DOTALL))
    folder = Folder(tmp_path / "elsewhere", CORES="2")
    folder.path = tmp_path
    folder.run("sh", "-ec", blocks["sh"])
    folder.path = tmp_path / "wine-study"
    (folder.path / "params.yaml").write_text(blocks["yaml"])
    (folder.path / "Snakefile").write_text(blocks["python"])
    return folder


def remade_by(folder, *command):
    """The number of runs that the command trained, and the products that it wrote."""

    def times():
        return {name: file.stat().st_mtime_ns for name in PRODUCTS if (file := folder.path / name).exists()}

    before, trained = times(), folder.run(*command)
    return len(trained), [name for name, time in times().items() if time != before.get(name)]


def drop_rows(folder):
    raw = folder.path / "raw.csv"
    header, *rows = raw.read_text().splitlines(keepends=True)
    raw.write_text(header + "".join(rows[:100] + rows[105:]))


def test_the_how_to_runs_with_snakemake(tmp_path):
    folder, snakemake = how_to(tmp_path), ("snakemake", "--cores", "2")
    folder.run("marginlab", "plan")
    assert "Not made yet: clean.csv" in folder.output
    assert remade_by(folder, *snakemake) == (12, list(PRODUCTS))
    assert "The files for the paper are in paper/." in folder.output
    assert "Report: reports/wine/index.html" in folder.output
    assert read_csv(folder.path / PRODUCTS[3]) == read_csv(folder.path / "reports/wine/runs.csv")
    assert remade_by(folder, *snakemake) == (0, [])
    assert "Nothing to be done" in folder.output

    folder.run("snakemake", "--rulegraph")
    pictured = re.findall(r">(\w+)</text>", (ROOT / "docs/figures/rule-graph.svg").read_text())
    assert sorted(re.findall(r'label = "(\w+)', folder.output)) == sorted(pictured)

    assert remade_by(folder, *snakemake, "--config", "dpi=300") == (0, ["paper/seeds.png"])
    assert Image.open(folder.path / "paper/seeds.png").size == (1_200, 900)
    drop_rows(folder)
    assert remade_by(folder, *snakemake) == (12, list(PRODUCTS))

    (folder.path / "raw.csv").write_text("a,b\n1,2\n")
    folder.run(*snakemake, fails=True)
    assert "inspect_data" in folder.output and "target" in folder.output and "Traceback" not in folder.output


def test_the_how_to_runs_with_dvc(tmp_path):
    folder = how_to(tmp_path)
    folder.use_dvc()
    assert remade_by(folder, "dvc", "repro") == (12, list(PRODUCTS))
    assert "The files for the paper are in paper/." in folder.output
    assert remade_by(folder, "dvc", "repro") == (0, [])
    drop_rows(folder)
    assert remade_by(folder, "dvc", "repro") == (12, list(PRODUCTS))


OWN_RULES = """
rule copy:
    input: "results/experiments/2026_03/second.csv"
    output: "copy.csv"
    shell: "cp {input} {output}"

onstart:
    print("mine starts", config["user"])
"""


def test_a_rule_that_asks_for_one_experiment_trains_only_that_and_follows_only_that(tmp_path):
    second = MACHINES | {"methods": [{"method": "gamm", "name": "again"}, "mm"], "repeats": 1}
    settings = settings_with(first=MACHINES, second=second) | {"user": {"tag": "a", "rate": 1}}
    study = settings["studies"]["2026_03"] = settings["studies"]["s"]
    folder = Folder(tmp_path, settings)
    with (tmp_path / "Snakefile").open("a") as snakefile:
        snakefile.write(OWN_RULES)

    def make():
        records = folder.snakemake("--config", "study=2026_03", "tag=1_0", "rate=1e-3", target="copy.csv")
        return sorted((record["method"], record["seed"]) for record in records)

    assert make() == [("gamm", 0), ("mm", 0)]
    assert "mine starts {'tag': '1_0', 'rate': 0.001}" in folder.output
    assert not (tmp_path / "reports").exists()
    assert [row["method"] for row in read_csv(tmp_path / "copy.csv")] == ["again", "mm"]

    study["title"], study["experiments"]["first"]["repeats"] = "Another title", 3
    folder.set(settings)
    assert make() == [] and "Nothing to be done" in folder.output
    study["experiments"]["second"]["repeats"] = 2
    folder.set(settings)
    assert make() == [("gamm", 1), ("mm", 1)]
    study["experiments"]["second"]["repeats"] = 1
    folder.set(settings)
    assert make() == [] and len(read_csv(tmp_path / "copy.csv")) == 2


def test_the_users_onerror_runs_and_the_study_still_says_what_is_kept(tmp_path):
    (tmp_path / "mine.py").write_text("def broken():\n    raise ValueError('no such layer')\n")
    folder = Folder(tmp_path, settings_with(e=MACHINES | {"methods": ["mine:broken"]}))
    with (tmp_path / "Snakefile").open("a") as snakefile:
        snakefile.write('\nonerror:\n    print("mine has failed")\n')
    folder.snakemake(fails=True)
    assert "mine has failed" in folder.output and "0 of 2 runs are finished and kept" in folder.output
