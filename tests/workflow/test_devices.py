"""GPU scheduling, on declared devices. With no real one behind them, the jobs fall back on the CPU."""

import os
from itertools import combinations

import pytest

from marginlab.study.running.gpus import visible_gpus
from tests.support import NETS, Folder, settings_with


@pytest.fixture
def six_gpus(tmp_path, monkeypatch):
    lister = tmp_path / "bin/nvidia-smi"
    lister.parent.mkdir()
    lister.write_text("#!/bin/sh\n" + "".join(f"echo 'GPU {index}: Declared'\n" for index in range(6)))
    lister.chmod(0o755)
    monkeypatch.setenv("PATH", f"{lister.parent}{os.pathsep}{os.environ['PATH']}")


def separate_jobs(count):
    return settings_with(
        nets=NETS | {"methods": ["ce"], "repeats": count, "nets": NETS["nets"] | {"stack": 1}}
    )


def concurrent(records):
    pairs = combinations((record["context"] for record in records), 2)
    return [(a, b) for a, b in pairs if a["started"] < b["finished"] and b["started"] < a["finished"]]


def test_eight_jobs_never_share_one_of_four_devices(tmp_path, six_gpus):
    folder = Folder(tmp_path / "study", separate_jobs(8), CUDA_VISIBLE_DEVICES="1,2,4,5")
    records = folder.run("snakemake", "runs", "--cores", "8", "--resources", "gpu=4")
    assert len(records) == 8
    assert {record["context"]["gpu_id"] for record in records} == {"1", "2", "4", "5"}
    assert concurrent(records)
    assert all(a["gpu_id"] != b["gpu_id"] for a, b in concurrent(records))


@pytest.mark.parametrize("resources", [[], ["--resources", "gpu=4"]])
def test_one_gpu_is_used_and_not_overloaded(tmp_path, six_gpus, resources):
    folder = Folder(tmp_path / "study", separate_jobs(2), CUDA_VISIBLE_DEVICES="3")
    records = folder.run("snakemake", "runs", "--cores", "8", *resources)
    assert [record["context"]["gpu_id"] for record in records] == ["3", "3"]
    assert not concurrent(records)
    assert ("Found 1 GPU of the 4 asked for" in folder.output) == bool(resources)


@pytest.mark.parametrize(
    ("declared", "usable"),
    [
        (None, list("012345")),
        ("", []),
        ("-1", []),
        ("4, 1,4", ["4", "1"]),
        ("0,9,1", ["0"]),
        ("GPU-ab", ["GPU-ab"]),
    ],
)
def test_cuda_visible_devices_is_honoured(six_gpus, monkeypatch, declared, usable):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if declared is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", declared)
    assert visible_gpus() == usable


def test_threads_stay_within_the_cores_given(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import pathlib, threadpoolctl, torch\n"
        "def net(input_shape, n_classes, **_):\n"
        "    pools = [pool['num_threads'] for pool in threadpoolctl.threadpool_info()]\n"
        "    pathlib.Path('threads').write_text(str(max(torch.get_num_threads(), *pools)))\n"
        "    return torch.nn.Sequential(torch.nn.Linear(2, 4), torch.nn.Linear(4, n_classes))\n"
    )
    nets = NETS | {"threads": 4, "nets": {"network": "mine:net", "epochs": 1}}
    records = Folder(tmp_path, settings_with(nets=nets)).run("snakemake", "runs", "--cores", "1")
    assert {record["context"]["threads"] for record in records} == {1}
    assert (tmp_path / "threads").read_text() == "1"
