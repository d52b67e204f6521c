import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support import MACHINES, NETS, Folder, settings_with, undisturbed_summary

pytestmark = pytest.mark.slow

SETTINGS = settings_with(machines=MACHINES | {"split": {"percent": 50}}, nets=NETS)

# Stands in for a scheduler: it notes the request, loses the first job of nets, and runs the others.
QSUB = """#!/bin/sh
for script; do :; done
echo "$*" >> requests
case "$*" in *ngpus=1*) mkdir lost-once 2>/dev/null && sed -i 's/^cd /false \\&\\& cd /' "$script";; esac
sh "$script" >> logs/cluster.out 2>&1 &
echo $!
"""


def test_the_schedulers_log_folder_is_there_for_the_first_job(tmp_path):
    (tmp_path / "t.csv").write_text("a,label\n" + "".join(f"{row % 7},k{row % 2}\n" for row in range(40)))
    folder = Folder(tmp_path, settings_with({"board": {"path": "t.csv"}}, machines=MACHINES))
    submit = ("--cluster-generic-submit-cmd", "ls -d logs > seen; false", "--retries", "0")
    polling = ("--seconds-between-status-checks", "1")
    folder.run("snakemake", "data", "--profile", "profiles/cluster-generic", *submit, *polling, fails=True)
    assert (tmp_path / "seen").read_text() == "logs\n"


def test_dvc_submits_through_the_generic_profile_and_requests_grow_on_retry(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/qsub").write_text(QSUB)
    (tmp_path / "bin/qsub").chmod(0o755)
    folder = Folder(
        tmp_path / "cluster",
        SETTINGS,
        PATH=f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}",
        SNAKEMAKE_PROFILE="profiles/cluster-generic",
    )
    with (folder.path / "profiles/cluster-generic/config.yaml").open("a") as profile:
        profile.write("seconds-between-status-checks: 1\n")
    folder.use_dvc()
    assert len(folder.run("dvc", "repro")) == 8
    assert folder.summary() == undisturbed_summary(tmp_path / "local", SETTINGS)

    requests = re.findall(
        r"ncpus=1:mem=(\d+)mb:ngpus=(\d) -l walltime=(\d+):00", (folder.path / "requests").read_text()
    )
    assert sorted(gpus for _, gpus, _ in requests) == ["0", "1", "1"]
    first, retry = ((int(memory), int(minutes)) for memory, gpus, minutes in requests if gpus == "1")
    assert retry[0] > 1.9 * first[0]
    assert retry[1] > 1.9 * first[1]


@pytest.fixture
def slurm():
    if not os.environ.get("MARGINLAB_TEST_SLURM"):
        pytest.skip("set MARGINLAB_TEST_SLURM=1, as root with slurm-wlm installed")
    script = Path(__file__).with_name("one-node-slurm")
    # Not under tmp_path, which is too long for the daemons' sockets.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as state:
        try:
            subprocess.run([script, "start", state], check=True)
            yield f"{state}/bin{os.pathsep}{os.environ['PATH']}"
        finally:
            subprocess.run([script, "stop", state], check=True)


def with_profile(folder, lines):
    with (folder.path / "profiles/slurm/config.yaml").open("a") as profile:
        profile.write(lines)
    return "snakemake", "--profile", "profiles/slurm"


PARTITIONS = "default-resources: {slurm_partition: main, gpu_partition: gpus}\n"


@pytest.mark.parametrize(
    ("profile", "arguments", "expected"),
    [
        (PARTITIONS, ["--set-resources", "train:runtime=720"], [("0", "main", "720"), ("1", "gpus", "720")]),
        (
            "default-resources: {slurm_partition: cpu}\n"
            "set-resources: {train: {slurm_partition: gpu, runtime: 90}}\n",
            [],
            [("0", "gpu", "90"), ("1", "gpu", "90")],
        ),
    ],
    ids=["today's profile", "the first release's profile"],
)
def test_partitions_and_overrides_of_train(tmp_path, profile, arguments, expected):
    folder = Folder(tmp_path, SETTINGS)
    folder.run(*with_profile(folder, profile), "runs", "--dry-run", *arguments)
    lines = [line for line in folder.output.splitlines() if "resources:" in line and " gpu=" in line]
    requests = [dict(re.findall(r"(\w+)=([^,]+)", line)) for line in lines]
    assert sorted((job["gpu"], job["slurm_partition"], job["runtime"]) for job in requests) == expected


def test_a_real_slurm_gives_the_local_result(tmp_path, nvidia_smi, slurm, cpu_for_gpu):
    nvidia_smi("GPU 0: Declared (UUID: GPU-0)\nGPU 1: Declared (UUID: GPU-1)\n")
    folder = Folder(tmp_path / "cluster", SETTINGS, PATH=slurm, **cpu_for_gpu)
    # This Slurm keeps no accounts, so sacct cannot answer.
    polling = ("--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "3")
    override = ("--set-resources", "train:runtime=12")
    records = folder.run(*with_profile(folder, PARTITIONS), "--slurm-no-account", *polling, *override)
    assert folder.summary() == undisturbed_summary(tmp_path / "local", SETTINGS)
    devices = {(record["method"].startswith("ce"), record["context"]["gpu_id"]) for record in records}
    assert devices == {(True, "0"), (False, None)}

    folder.run("squeue", "--states=all", "--noheader", "--Format=State,Partition,tres-per-job,TimeLimit")
    assert sorted(line.split() for line in folder.output.splitlines()) == [
        ["COMPLETED", "gpus", "gres:gpu:1", "12:00"],
        ["COMPLETED", "main", "N/A", "12:00"],
    ]


# Each batch adds a line to a file. In its third epoch, the first attempt waits until Slurm cuts it.
SLOW_LOSS = """
import os, time
import torch.nn.functional as F

def loss(scores, targets):
    if "SLURM_JOB_ID" in os.environ and os.system("ls results/jobs/own-code* >/dev/null 2>&1") == 0:
        if os.system("echo >> batches; test $(wc -l < batches) = 25") == 0:
            time.sleep(600)
    return F.cross_entropy(scores, targets)
"""
SAVE_EACH_EPOCH = """
import sys
if any(word.endswith(".train.py") for word in sys.orig_argv):
    from marginlab.nn import train_stack
    train_stack.__kwdefaults__["checkpoint_seconds"] = 0
"""


def test_a_net_that_slurm_cuts_at_its_limit_finishes_with_the_same_result(tmp_path, slurm, patched_python):
    nets = NETS | {
        "methods": ["net"],
        "repeats": 1,
        "nets": {"network": "mlp", "epochs": 6, "loss": "mine:loss"},
    }
    settings = settings_with(nets=nets) | {"device": "cpu", "max_minutes": 1}
    local, cluster = (
        Folder(tmp_path / name, settings, PATH=slurm, **patched_python(SAVE_EACH_EPOCH))
        for name in ("local", "cluster")
    )
    for folder in (local, cluster):
        (folder.path / "mine.py").write_text(SLOW_LOSS)
    (whole,) = local.snakemake(target="runs")
    polling = ("--slurm-status-command", "squeue", "--slurm-init-seconds-before-status-checks", "3")
    (resumed,) = cluster.run(*with_profile(cluster, PARTITIONS), "runs", "--slurm-no-account", *polling)
    assert (resumed["metrics"], resumed["curves"]) == (whole["metrics"], whole["curves"])
    # Of six epochs of ten batches, the second attempt had four left.
    assert (cluster.path / "batches").read_text() == "\n" * (25 + 40)
    cluster.run("squeue", "--states=all", "--noheader", "--Format=State,TimeLimit")
    assert sorted(map(str.split, cluster.output.splitlines())) == [["COMPLETED", "1:00"]] * 2 + [
        ["TIMEOUT", "1:00"]
    ]
