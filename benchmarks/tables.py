"""A study of the GAMM ensemble and four usual classifiers on ordinary tables, untuned. Its report has the
ranks.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from scipy.stats import gmean
from svm_common import print_header, print_row

import marginlab

YARDSTICK = "LightGBM"
SCALED = {"baselines": {"scale": True}}
METHODS = {
    "Ensemble": {"method": "gamm-ensemble"},
    YARDSTICK: {"method": "lightgbm:LGBMClassifier", "args": {"verbose": -1}},
    "Random forest": {"method": "sklearn.ensemble:RandomForestClassifier"},
    "RBF-SVM": {"method": "sklearn.svm:SVC", "args": {"C": 3}, **SCALED},
    "Logistic": {"method": "sklearn.linear_model:LogisticRegression", "args": {"max_iter": 1_000}, **SCALED},
}


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path, help="holds <table>/train.csv.gz and <table>/test.csv.gz")
    arguments.add_argument("study", type=Path, help="the study folder to write")
    options = arguments.parse_args()
    datasets = {
        train.parent.name: {"path": str(train), "test_path": str(train.with_name("test.csv.gz"))}
        for train in sorted(options.folder.resolve().glob("*/train.csv.gz"))
    }
    experiment = {
        "title": "Ordinary tables",
        "datasets": list(datasets),
        "methods": METHODS,
        "transposed": True,
    }
    settings = {
        "study": "tables",
        "datasets": datasets,
        "studies": {"tables": {"experiments": {"tables": experiment}}},
    }
    options.study.mkdir(parents=True, exist_ok=True)
    (options.study / "params.yaml").write_text(json.dumps(settings, indent=1))
    for command in ("train", "report"):
        subprocess.run([Path(sys.executable).with_name("marginlab"), command], cwd=options.study, check=True)

    study = marginlab.load_study(options.study)
    errors, seconds = (study.runs.pivot_table(each, "dataset", "method") for each in ("error", "seconds"))
    ranks, best = study.ranks.set_index("method")["mean_rank"], errors.drop(columns="Ensemble").min(axis=1)
    print_header("Method", "Mean rank", "Error / best rival's", "Training / LightGBM's")
    for name in METHODS:
        ratios = gmean(errors[name] / best), gmean(seconds[name] / seconds[YARDSTICK])
        print_row([name, *(f"{each:.2f}" for each in (ranks[name], *ratios))])


if __name__ == "__main__":
    main()
