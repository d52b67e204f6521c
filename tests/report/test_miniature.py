"""Every experiment of `paper` and `beyond`, from the real params.yaml, shrunk to run on made-up files."""

import bz2
import gzip
import hashlib
import io
import lzma
import re
import shutil
import subprocess
import tarfile

import numpy as np
import pytest
from ruamel.yaml import YAML

from marginlab.datasets.catalogue import SOURCES
from marginlab.report.analysis.claims import CLAIMS
from marginlab.report.analysis.claims import tests_of as claim_tests
from tests.report.support import train_and_report
from tests.support import ROOT, read_csv

LABELS = np.arange(162) % 10
random = np.random.default_rng(0)


def idx(array):
    shape = b"".join(side.to_bytes(4, "big") for side in array.shape)
    return gzip.compress(b"\0\0\x08" + bytes([array.ndim]) + shape + array.astype(np.uint8).tobytes())


def cifar():
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        for name in ("data_batch_1.bin", "test_batch.bin"):
            content = (
                np.column_stack([LABELS[:4], random.integers(256, size=(4, 3072))]).astype(np.uint8).tobytes()
            )
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


def content_for(name):
    if name.startswith("cifar"):
        return cifar()
    if "idx" in name:
        return idx(LABELS[:40] if "labels" in name else random.integers(256, size=(40, 28, 28)))
    if name.startswith("usps"):
        rows = (
            f"{y + 1}" + "".join(f" {at}:{random.uniform(-1, 1):.2f}" for at in range(1, 257)) + "\n"
            for y in LABELS
        )
        return bz2.compress("".join(rows).encode())
    text = "".join(f"{y % 4} 1:{y % 4 + random.normal():.3f} {2 + y}:1\n" for y in LABELS).encode()
    return {"bz2": bz2.compress, "xz": lzma.compress}.get(name.rsplit(".")[-1], bytes)(text)


def write_data(folder):
    sums = []
    for source in ("mnist", "fashion-mnist", "cifar10", "usps", "letter", "ijcnn1", "rcv1", "mnist8m"):
        (folder / source).mkdir(parents=True)
        for file in SOURCES[source].files:
            content = content_for(file.name)
            (folder / source / file.name).write_bytes(content)
            sums.append(f"{hashlib.sha256(content).hexdigest()}  {source}/{file.name}\n")
    (folder / "SHA256SUMS").write_text("".join(sums))


def miniature():
    settings = YAML(typ="safe").load(ROOT / "params.yaml") | {"study": "paper", "data_dir": "local"}
    settings["datasets"]["checkerboard"] = {"source": "checkerboard"}
    for dataset in settings["datasets"].values():
        dataset |= {"train": 60, "test": 40}
    experiments = settings["studies"]["paper"]["experiments"]
    for experiment in experiments.values():
        experiment |= {"repeats": 2, "baselines": {"folds": 2}}
        experiment["nets"] = experiment.get("nets", {}) | {"epochs": 1}
        if "sweep" in experiment:
            ((axis, values),) = experiment["sweep"].items()
            kept = {"percent": [40, 100], "pattern": ["1x2", "4x4"], "noise": [0, 0.2], "features": [5, 10]}
            experiment["sweep"] = {axis: kept.get(axis, values[4:5])}
    del experiments["cifar10-sample"]  # its 500 images are more than the made-up file has
    experiments["cifar10-decay"] |= {
        "repeats": 1,
        "methods": experiments["cifar10-decay"]["methods"][:1],
        "sweep": {"percent": [100]},
    }
    experiments["mnist"]["repeats"] = 3
    experiments["weights-by-features"]["methods"] = ["amm", "gamm"]
    experiments["cifar10"] |= {"repeats": 1, "methods": ["mh+aug+lm+do"], "sweep": {"percent": [100]}}
    return settings


@pytest.mark.slow
def test_every_experiment_of_paper_runs_and_is_reported(here):
    write_data(here / "local")
    results = train_and_report(miniature())
    plan = results.plan

    folder = here / "reports/paper"
    rows = [row for row in read_csv(folder / "summary.csv") if row["metric"] in ("accuracy", "error")]
    assert {row["experiment"] for row in rows} == {experiment.name for experiment in plan.experiments}
    missing = [(row["dataset"], row["method"], row["verdict"]) for row in rows if not row["mean"]]
    assert missing == [("rcv1", "rbf-svm", "not run"), ("mnist8m", "rbf-svm", "not run")]
    assert {test.claim for test in claim_tests(results)} == set(CLAIMS)

    for experiment in plan.experiments:
        for name in ("tables/{}.tex", "tables/{}.md", "tables/{}.csv", "figures/{}.pdf", "figures/{}.png"):
            assert (folder / name.format(experiment.name)).stat().st_size
    for name in ("checkerboard.regions", "weights-by-features.data", "mnist.bounds"):
        assert (folder / f"figures/{name}.pdf").exists()
    page = (folder / "index.html").read_text()
    assert not re.findall(r'(?:src|href)="(?!data:|#)', page)
    assert "differ from the official ones" in page
    assert re.search(r">letter<.*>162<", page)
    assert not {row["verdict"] for row in rows} & {"agrees", "better", "worse"}
    assert "677,399 training rows are more than" in page
    captions = re.findall(r"<figcaption><b>.*?</b> (.*)</figcaption>", page)
    assert len(captions) > 50 and not [text for text in captions if text.count(". ") > 1]
    assert page.count("are tested in pairs") == 1
    if shutil.which("pdflatex") and shutil.which("pdftotext"):
        assert "Provenance" in subprocess.check_output(["pdftotext", folder / "report.pdf", "-"], text=True)


@pytest.mark.slow
def test_every_experiment_of_beyond_runs_and_is_reported(here):
    write_data(here / "local")
    settings = YAML(typ="safe").load(ROOT / "params.yaml") | {"study": "beyond", "data_dir": "local"}
    settings["datasets"]["checkerboard"] = {"source": "checkerboard", "train": 60, "test": 40}
    for name, experiment in settings["studies"]["beyond"]["experiments"].items():
        experiment |= {"repeats": 2, "baselines": {"folds": 2}}
        experiment["nets"] = experiment.get("nets", {}) | {"epochs": 1}
        for entry in (entry for entry in experiment["methods"] if "nets" in entry or "name" in entry):
            if name == "record":
                entry |= {"repeats": 2, "nets": entry.get("nets", {}) | {"epochs": 2}}
        smaller = {"tuned-real": {"datasets": ["letter"]}, "record": {"sweep": {"percent": [50]}}}
        smaller["alpha"] = {"split": {"count": 30}, "sweep": {"alpha": [0.1, 0.01]}}
        smaller["robustness"] = {"split": {"count": 30}}
        experiment |= smaller.get(name, {"sweep": {"count": [30]}} if experiment.get("resample") else {})
    train_and_report(settings)

    folder = here / "reports/beyond"
    rows = read_csv(folder / "summary.csv")
    assert all(row["mean"] for row in rows)
    wanted = {"single_model_error", "outlier_auroc_softmax", "accuracy@USPS", "ece@plain", "ece@scaled"}
    assert wanted <= {row["metric"] for row in rows}
    assert {row["verdict"] for row in rows if "gamm-" in row["method"]} <= {"not comparable", ""}
    for name in (
        "why-lm.against",
        "why-lm.tuning",
        "heads.heads",
        "robustness.tests",
        "rejection.outlier-gains",
        "tuned-boards.cost",
    ):
        assert read_csv(folder / f"tables/{name}.csv")
    assert (folder / "report.pdf").exists() == bool(shutil.which("pdflatex"))
