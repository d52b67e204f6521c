"""The default study, as a newcomer runs it."""

import os
import shutil
import subprocess

import pytest

from tests.support import ROOT, Folder, means

pytestmark = pytest.mark.slow

# In its own user namespace a process keeps its files but loses root's powers over them.
AS_A_USER = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("quick") / "my large margins"
    for name in ("src", "workflow", "profiles"):
        shutil.copytree(ROOT / name, path / name)
    for name in ("Snakefile", "params.yaml", "dvc.yaml", ".dvcignore"):
        shutil.copy(ROOT / name, path)
    folder = Folder(path, PYTHONPATH=str(path / "src"))
    if os.geteuid() == 0:
        if not shutil.which("unshare") or subprocess.run([*AS_A_USER, "true"]).returncode:
            pytest.skip("needs a user who is not root, or user namespaces to become one")
        folder.prefix = AS_A_USER
    return folder


def test_quick_shows_both_effects_as_a_plain_user_in_a_path_with_spaces(folder):
    folder.run("id", "-u")
    assert folder.output.strip() != "0"
    assert len(folder.run("snakemake", "--cores", "8", "--resources", "gpu=4")) == 114
    assert folder.output.count("No GPU found") == 1
    assert "Report: reports/quick/index.html" in folder.output
    assert "ce+lm-0.001" in folder.output

    summary = folder.path / "reports/quick/summary.csv"
    accuracy, error = means(summary, "accuracy"), means(summary, "error")
    assert accuracy["mnist-5k", "ce+lm-0.001", "600"] >= accuracy["mnist-5k", "ce", "600"] + 1.5
    assert error["checkerboard", "gamm", "4x4"] < 10
    assert error["checkerboard", "amm", "4x4"] > 25

    before = folder.summary("quick")
    folder.use_dvc()
    assert folder.run("dvc", "repro") == []
    assert folder.summary("quick") == before
