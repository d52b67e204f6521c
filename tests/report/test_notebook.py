import os
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.metrics import f1_score

import marginlab
from marginlab.report.analysis.results import load_results
from marginlab.report.rendering.summary import write_summary
from tests.report.support import scores_of
from tests.support import MACHINES, ROOT, plan_of, run_here, settings_with, write_settings

ERRORS = {"amm": [3, 4], "=ours": [1]}
OURS = {"method": "gamm", "name": "=ours", "svm": {"epochs": 3}}


def test_importing_marginlab_stays_cheap():
    code = "import sys, marginlab; sys.exit(bool({'numpy', 'pandas', 'pydantic'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_frames_from_another_working_directory(here, results_with, monkeypatch, tmp_path_factory):
    experiment = MACHINES | {"methods": ["amm", OURS], "sweep": {"count": [50, 100]}, "metrics": ["f1_macro"]}
    results = results_with(settings_with(e=experiment), ERRORS, lambda run: scores_of("logits", 2, run.seed))
    write_summary(results)
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    monkeypatch.chdir(elsewhere)
    study = marginlab.load_study(os.path.relpath(here))

    written = pd.read_csv(here / "reports/s/summary.csv")
    assert list(study.summary) == list(written)
    pd.testing.assert_frame_equal(
        study.summary[["mean", "n", "count"]], written[["mean", "n", "count"]], rtol=1e-4
    )
    runs = study.runs
    assert runs[["method", "count", "svm.epochs", "status"]].values.tolist()[1:4] == [
        ["amm", 50, 15, "finished"],
        ["=ours", 50, 3, "finished"],
        ["=ours", 50, 3, "missing"],
    ]
    assert "svm.prune_every" not in runs and study.curves.empty
    found = study.predictions(runs.id[1])
    assert found.scores.shape == (200, 2) and found.probabilities.sum(axis=1) == pytest.approx(1)
    assert 100 * f1_score(found.y_true, found.scores.argmax(axis=1), average="macro") == pytest.approx(
        runs.f1_macro[1]
    )
    assert Path.cwd() == elsewhere and not list(elsewhere.iterdir())


def test_what_cannot_be_loaded_is_explained(here, results_with):
    with pytest.raises(ValueError, match=r"has no params\.yaml"):
        marginlab.load_study()
    results_with(settings_with(e=MACHINES | {"methods": ["amm", OURS]}), ERRORS)
    with pytest.raises(ValueError, match="unknown study"):
        marginlab.load_study(study="other")
    study = marginlab.load_study()
    ids = ("nonsense", study.runs.id[0], study.runs.id[3])
    for run_id, message in zip(ids, ("has no run", "forget --without-scores", "not finished"), strict=True):
        with pytest.raises(ValueError, match=message):
            study.predictions(run_id)


def test_an_edited_metric_is_read_again(here, results_with):
    settings = settings_with(e=MACHINES | {"methods": ["amm"]})
    results_with(settings, ERRORS, lambda run: scores_of("margins", 2))
    settings["studies"]["s"]["experiments"]["e"]["metrics"] = ["edited:cost"]
    write_settings(settings)
    for value in (1, 100):
        (here / "edited.py").write_text(f"def cost(y_true, scores):\n    return {value}\n")
        assert marginlab.load_study().runs["edited:cost"].tolist() == [value] * 2


@pytest.mark.slow
def test_the_manuals_examples(here):
    nets = {"network": "mlp", "epochs": 3}
    experiment = {"datasets": ["digits"], "methods": ["ce", "ce+lm"], "repeats": 2, "nets": nets}
    settings = settings_with(e=experiment | {"sweep": {"count": [50, 200]}, "metrics": ["f1_macro"]})
    plan = plan_of(settings)
    run_here(plan)
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs/notebooks.md").read_text(), re.DOTALL):
        exec(code.replace('"my-study"', '"."'), names)
    curves, first = names["study"].curves, next(iter(load_results(plan).records.values()))
    assert curves[curves.id == first["id"]].loss.tolist() == first["curves"]["loss"]
    assert len(curves) == 8 * 3 and (here / "sizes.pdf").stat().st_size
