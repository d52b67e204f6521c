"""Text, dates and many-valued columns; weights, thresholds and the report."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from marginlab import Classifier
from marginlab.datasets import read
from marginlab.report.analysis.results import load_results
from tests.support import ROOT, plan_of, run_here, settings_with


def messages(count, words, seed=0, joint=" "):
    random = np.random.default_rng(seed)
    y = random.integers(2, size=count)
    texts = [joint.join(random.permutation([*random.choice(words[2:], 5), words[each]])) for each in y]
    return pd.DataFrame({"text": texts, "label": y})


def rare(count=1_500, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(count, 2)).round(4), columns=["signal", "<b>noise</b>"])
    return frame.assign(
        label=np.where(random.random(count) < 1 / (1 + np.exp(3.5 - frame["signal"])), "$ill$", "well")
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [Classifier(settings={"effort": 0.05}, test_share=0)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "in SGD, a weight is not a repeated row"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("messages", 0.9, 1), ("many_shops", 0.9, 1), ("weekends", 0.95, 1), ("noise_names", 0.42, 0.58)],
)
@pytest.mark.filterwarnings("ignore:the model does no better")
def test_every_column_is_used(shared, name, low, high):
    assert low < Classifier().fit(shared / f"inputs/{name}.csv").held_out_accuracy_ <= high


def test_studies_share_the_encoding_and_learn_it_within_each_fold(shared, here):
    datasets = {name: {"path": str(shared / f"inputs/{name}.csv")} for name in ("messages", "noise_names")}
    experiment = {
        "datasets": list(datasets),
        "methods": ["sklearn.linear_model:LogisticRegression"],
        "folds": 3,
        "repeats": 1,
    }
    run_here(plan := plan_of(settings_with(datasets, e=experiment)))
    words, noise = (cell.spread("accuracy").mean for cell in load_results(plan).cells)
    assert words > 90 and 45 < noise < 55


@pytest.mark.parametrize(
    ("words", "joint"),
    [
        (["refund", "delay", "the", "a", "my", "our", "order", "please", "now", "today", "it", "is"], " "),
        (["退款", "延迟", "我", "的", "订单", "请", "现在", "今天", "它", "是", "一", "个"], ""),
    ],
)
def test_words_in_any_script_survive_the_model_file(words, joint):
    fresh = messages(100, words, 1, joint)
    (fitted := Classifier().fit(messages(300, words, 0, joint))).save("m")
    assert np.mean(Classifier.load("m").predict(fresh) == fresh["label"]) > 0.95
    np.testing.assert_array_equal(Classifier.load("m").predict_proba(fresh), fitted.predict_proba(fresh))


def test_read_keeps_the_plain_columns(shared):
    assert read(shared / "inputs/many_shops.csv").X.shape[1] == 101


@pytest.mark.parametrize("form", ["P{:04}", "Sample {}", "scan_{}.png"])
@pytest.mark.filterwarnings("ignore:the model does no better")
def test_ids_in_the_order_of_the_classes_are_not_read_as_words(form):
    noise = np.random.default_rng(0).normal(size=600)
    frame = pd.DataFrame({"ref": map(form.format, range(600)), "x": noise, "label": np.arange(600) // 300})
    assert Classifier().fit(frame).held_out_accuracy_ < 0.65


def test_a_number_that_is_a_code_gets_its_class_means():
    random = np.random.default_rng(0)
    routes = random.integers(300, size=3_000)
    frame = pd.DataFrame({"distance": 7 * routes + 100.5, "x": random.normal(size=3_000)})
    assert (
        Classifier(independent=True).fit(frame, random.integers(2, size=300)[routes]).held_out_accuracy_
        > 0.95
    )


@pytest.mark.filterwarnings("ignore:.*is not among the")
def test_frames_and_their_csv_give_the_same_model(run, shared):
    polars = pytest.importorskip("polars")
    train, test = (shared / f"raw-tables/birds/{name}.csv.gz" for name in ("train", "test"))
    pd.read_csv(train).head(400).to_csv("t.csv", index=False)
    run("fit t.csv --model m --test-share 0")
    expected = Classifier.load("m").predict_proba(test)
    for reader in (pd.read_csv, lambda path: polars.read_csv(path, infer_schema_length=None)):
        found = Classifier(test_share=0).fit(reader("t.csv")).predict_proba(reader(test))
        np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("method", ["gamm-ensemble", "sklearn.linear_model:LogisticRegression"])
@pytest.mark.filterwarnings("ignore:the model finds only")
def test_weights_count_as_repeated_rows_do(method):
    frame = rare()
    frame["cost"] = np.where(frame["label"] == "well", 1, 10)
    weighted = Classifier(method, weight="cost").fit(frame)
    share = frame["cost"][frame["label"] != "well"].sum() / frame["cost"].sum()
    shares = weighted.predict_proba(frame.drop(columns="cost"))[:, 0]
    assert np.average(shares, weights=frame["cost"]) == pytest.approx(share, abs=0.05)


def test_faulty_decisions_are_refused(refused, pets):
    frame = rare(100).assign(cost=1.0)
    frame.to_csv("t.csv", index=False)
    frame.assign(cost=[1, -1] * 50).to_csv("negative.csv", index=False)
    assert "line 3: each row needs a weight" in refused("fit negative.csv --model m --weight cost")
    assert "takes no weights" in refused("fit t.csv --model m --weight cost --method gamm")
    assert "between 0 and 1" in refused("fit t.csv --model m --threshold 20")
    assert "Name one of '$ill$', 'well' with --positive" in refused("fit t.csv --model m --threshold 0.2")
    assert "two classes" in refused("fit pets.csv --model m --threshold 0.2")
    assert "not a model's report" in refused("fit t.csv --model m --report t.csv")


def test_the_figures_are_scikit_learns_and_the_threshold_is_saved(run):
    rare().to_csv("t.csv", index=False)
    (test := rare(seed=1)).to_csv("test.csv", index=False)
    result = run("fit t.csv --test test.csv --model m --threshold 0.06 --positive '$ill$' --report r.html")
    model, ill = Classifier.load("m"), test["label"] != "well"
    shares = model.predict_proba("test.csv")[:, 0]
    np.testing.assert_array_equal(model.predict("test.csv") != "well", shares >= 0.06)
    page = Path("r.html").read_text()
    for measure in (roc_auc_score, average_precision_score, log_loss):
        assert f"{measure(ill, shares):.3f}" in result.stdout and f"{measure(ill, shares):.3f}" in page
    assert "no better" not in result.stderr and page.count("<svg") == 3 and "<b>noise" not in page
    assert re.findall(r'"row">(\S+)</th><td>\S+&nbsp;', page) == ["signal", "&lt;b&gt;noise&lt;/b&gt;"]


@pytest.mark.slow
def test_the_tutorial_runs_without_torch_or_snakemake():
    text = (ROOT / "docs/first-model.md").read_text()
    code = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    code += "\nimport sys\nassert not {'torch', 'snakemake'} & set(sys.modules)"
    code += "\nassert model.held_out_scores_['roc_auc'] > 0.85"
    subprocess.run([sys.executable, "-c", code], check=True)
    in_python = Classifier.load("churn.model").predict("new.csv")
    commands = "\n".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    Path("churn.html").unlink()
    subprocess.run(["sh", "-ec", commands], check=True, env=environment)
    assert (
        pd.read_csv("answers.csv")["prediction"].tolist() == in_python.tolist()
        and Path("churn.html").exists()
    )


def test_a_report_of_many_classes_without_probabilities_names_no_folder(run, pets):
    run(f"fit {Path('pets.csv').resolve()} --model m --method gamm --no-calibration --report r.html")
    page = Path("r.html").read_text()
    assert "share of errors" in page and "<svg" not in page and str(Path.cwd()) not in page


LOGISTIC = "sklearn.linear_model:LogisticRegression"


@pytest.mark.parametrize(
    "column",
    [
        lambda x: pd.cut(x, 4),
        lambda x: pd.Categorical([1 if each > 0 else "a" for each in x]),
        lambda x: pd.arrays.SparseArray(x.clip(min=0)),
        lambda x: pd.to_timedelta((100 * x).round(), "h"),
        lambda x: pd.Timestamp("2020-01-01") + pd.to_timedelta((400 * x).round(), "D"),
    ],
)
def test_any_column_of_a_frame_is_learnt_and_read_again_from_its_csv(column):
    x, other = np.random.default_rng(0).normal(size=(2, 300))
    frame = pd.DataFrame({"x": column(x), "other": other})
    model = Classifier(LOGISTIC).fit(frame, x + other > 0)
    frame.to_csv("t.csv", index=False)
    assert model.held_out_scores_["roc_auc"] > 0.9
    np.testing.assert_allclose(model.predict_proba("t.csv"), model.predict_proba(frame), atol=1e-5)


def test_a_lone_column_of_text_and_a_frame_without_names():
    frame = messages(200, list("abcdefghijkl"))
    model = Classifier(LOGISTIC).fit(frame["text"].tolist(), frame["label"])
    assert np.mean(model.predict(frame["text"].tolist()) == frame["label"]) > 0.9
    frame[["text"]].to_csv("text.csv", index=False)
    assert len(Classifier(LOGISTIC).fit(frame).predict("text.csv")) == 200
    (unnamed := pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)))).to_csv("t.csv", index=False)
    assert len(Classifier(LOGISTIC).fit(unnamed, unnamed[0] > 0).predict("t.csv")) == 200
    with pytest.raises(ValueError, match="row 2: y has no label"):
        Classifier().fit(unnamed, pd.Series(["a", None] * 100))


@pytest.mark.parametrize(
    ("ones", "positive", "sought"), [(99, None, 1), (101, None, 1), (150, None, 1), (99, 0, 0)]
)
def test_the_class_that_is_sought(ones, positive, sought):
    y = np.random.default_rng(0).permutation(np.arange(200) < ones).astype(float)
    X = y[:, None] + np.random.default_rng(1).normal(size=(200, 1))
    assert Classifier(LOGISTIC, threshold=0.2, positive=positive).fit(X, y).model_.threshold == (sought, 0.2)


@pytest.mark.filterwarnings("ignore")
def test_a_row_alone_gets_the_answer_that_it_gets_among_others(shared):
    table = pd.read_csv(shared / "raw-tables/birds/train.csv.gz").head(300)
    model, rows = Classifier(test_share=0).fit(table), table.drop(columns="class").head(30)
    alone = np.vstack([model.predict_proba(rows.iloc[[at]]) for at in range(30)])
    np.testing.assert_allclose(alone, model.predict_proba(rows), atol=1e-5)
