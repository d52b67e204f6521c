"""A study through submission, review and a colleague's clone."""

import re
import shutil

import pytest
from ruamel.yaml import YAML

from tests.support import ROOT, Folder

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
