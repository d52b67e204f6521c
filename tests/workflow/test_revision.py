"""A study through submission, review and a colleague's clone."""

import re
import shutil
import sys

import pytest
from ruamel.yaml import YAML

from tests.support import MACHINES, ROOT, Folder, settings_with

pytestmark = pytest.mark.slow
AUTHOR = {
    f"GIT_{role}_{key}": value
    for role in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
}


def test_the_tutorials_revision(tmp_path):
    chapter = (ROOT / "docs/tutorial.md").read_text().partition("## 7.")[2]
    submit, revise, clone = re.findall(r"```sh\n(.*?)```", chapter, re.DOTALL)
    settings = YAML(typ="safe").load(ROOT / "examples/digits/params.yaml")
    experiments = settings["studies"]["digits"]["experiments"]
    del experiments["strengths"]
    sizes = experiments["sizes"]
    sizes |= {"methods": sizes["methods"][1:3], "sweep": {"count": [30]}, "repeats": 2}
    sizes["nets"] |= {"epochs": 3, "folds": 2}
    folder = Folder(tmp_path / "my-paper", settings, CORES="1", **AUTHOR)
    shutil.copy(ROOT / "examples/digits/mine.py", folder.path)
    assert len(folder.run("sh", "-ec", submit)) == 4

    sizes["methods"][1]["name"] = "Margin loss (ours)"
    sizes |= {"methods": [*sizes["methods"], "linear-svm"], "repeats": 3, "metrics": ["f1_macro", "accuracy"]}
    sizes |= YAML(typ="safe").load(re.search(r"`(tests: .*?)`", chapter)[1])
    folder.set(settings)
    assert len(folder.run("sh", "-ec", revise)) == 5
    assert "retrained" not in folder.output
    for line in (
        "the method Hinge (ours) is now Margin loss (ours)",
        "digits/linear-svm/30 is new",
        "runs 2 → 3",
        "digits/ce+lm/30/f1_macro@noisy: none → ",
    ):
        assert line in folder.output
    assert re.search(r"digits/ce\+lm/30/f1_macro: .*\(n = 2\) → .*\(n = 3\)", folder.output)

    folder.run("sh", "-ec", clone)
    colleague = Folder(tmp_path / "co-author")
    assert colleague.summary("digits") == folder.summary("digits")
    assert (colleague.path / "reports/digits/report.pdf").exists()


def test_dvc_reaches_methods_by_name_costs_no_run_and_needs_no_raw_file(tmp_path):
    (tmp_path / "t.csv").write_text(
        "a,label\n" + "".join(f"{row * 37 % 101 / 7},{row * 37 % 101 > 50}\n" for row in range(100))
    )
    methods = {"amm": {}, "gamm": {"svm": {"clone_prob": 0.2}}}
    settings = settings_with({"board": {"path": "../../t.csv"}}, e=MACHINES | {"methods": methods})
    folder = Folder(tmp_path / "a/study", settings, CORES="1")
    folder.use_dvc()
    folder.run("dvc", "remote", "add", "--default", "store", tmp_path / "store")
    folder.run("dvc", "repro")
    folder.commit()
    folder.run("dvc", "push")

    folder.run("git", "clone", "--quiet", ".", tmp_path / "b/far/clone")
    clone = Folder(tmp_path / "b/far/clone")
    clone.run("dvc", "pull")
    clone.run(
        sys.executable,
        "-c",
        "import marginlab; assert len(marginlab.load_study().runs.dropna(subset='error')) == 4",
    )
    clone.run("marginlab", "report")
    assert clone.summary() == folder.summary()

    folder.set(
        settings | {"studies": {"s": {"experiments": {"e": MACHINES | {"methods": methods, "repeats": 3}}}}}
    )
    unrecorded = folder.run("marginlab", "train")
    change = "studies.s.experiments.e.methods.gamm.svm.clone_prob=0.5"
    folder.run("dvc", "exp", "run", "--temp", "--name", "trial", "--set-param", change)
    folder.run("dvc", "exp", "apply", "trial")
    folder.run("dvc", "params", "diff")
    assert re.search(r"methods.gamm.svm.clone_prob +0.2 +0.5", folder.output)
    assert "6 of 6 runs done" in (folder.run("marginlab", "plan"), folder.output)[1]
    assert len(unrecorded) == 2 and all(record in folder.records() for record in unrecorded)

    for name in ("report.pdf", "tables/e.tex"):
        (folder.path / "reports/s" / name).unlink()
        assert (
            folder.snakemake(target=f"reports/s/{name}") == [] and (folder.path / "reports/s" / name).exists()
        )
