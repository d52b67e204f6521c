"""With `group`, no patient lies on both sides of a study's held-out rows, training fractions or folds."""

import numpy as np
import pytest

from marginlab import load_study, svm
from marginlab.datasets.dataset import load_dataset, load_split
from marginlab.methods.baselines import _estimators
from marginlab.methods.nets import _candidates
from marginlab.study import paths
from tests.support import plan_of, run_here, settings_with, write_settings

pytestmark = pytest.mark.filterwarnings("ignore:The model predicts")

PATIENTS = np.repeat(np.arange(32), np.arange(32) % 4 + 3)
OWN = {"path": "visits.csv", "group": "patient"}


@pytest.fixture(autouse=True)
def _visits(here):
    """The first feature's whole part tells the patient, so that any rows can be traced."""
    lines = (
        f"{patient + row / 1000},{row % 3 + 101},P{patient},{patient % 2}\n"
        for row, patient in enumerate(PATIENTS)
    )
    (here / "visits.csv").write_text("a,ward,patient,label\n" + "".join(lines), encoding="cp1250")


def patients(X):
    return X[:, 0].astype(int)


def is_whole(X):
    """Whether these rows hold all the visits of their patients."""
    return len(X) == np.isin(PATIENTS, patients(X)).sum() > 0


def study(data=OWN, **experiment):
    plan = plan_of(settings_with({"visits": data}, e={"datasets": ["visits"], "repeats": 1} | experiment))
    run_here(plan)
    return plan


def test_held_out_rows_and_training_fractions():
    data = OWN | {"categorical": "ward", "encoding": "cp1250"}
    experiment = {"methods": ["gamm"], "svm": {"alpha": 0.01}, "sweep": {"percent": [25, 50]}}
    plan = study(data, **experiment)
    (task,) = plan.data.values()
    dataset = load_dataset(paths.prepared(task.id))
    assert dataset.train.X.shape[1] == 4 and is_whole(dataset.train.X) and is_whole(dataset.test.X)
    small, large = sorted((load_split(paths.split(split))[0] for split in plan.splits), key=len)
    assert set(small) < set(large) and is_whole(dataset.train.X[small]) and is_whole(dataset.train.X[large])
    write_settings(settings_with({"visits": data}, e={"datasets": ["visits"], "repeats": 1} | experiment))
    assert len(load_study().runs) == 2


def test_the_folds_of_machines(monkeypatch):
    seen, select_alpha = [], svm.select_alpha

    def watching(estimator, X, y, *, cv, **options):
        seen.extend(X[rows] for fold in cv for rows in fold)
        return select_alpha(estimator, X, y, cv=cv, **options)

    monkeypatch.setattr(svm, "select_alpha", watching)
    study(methods=["gamm"], svm={"alpha": [0.01, 0.1], "folds": 3}, split={"percent": 75})
    assert len(seen) == 6 and all(map(is_whole, seen))


def test_the_folds_of_baselines(monkeypatch):
    seen, fit = [], _estimators._fit
    monkeypatch.setattr(_estimators, "_fit", lambda *given: seen.append(given[1].X) or fit(*given))
    tree = {"method": "sklearn.tree:DecisionTreeClassifier", "tune": {"max_depth": [1, 2]}}
    study(methods=[tree], baselines={"folds": 3, "tuning_rows": 60, "scale": False})
    assert len(seen) == 7 and all(map(is_whole, seen))


@pytest.mark.slow
def test_the_folds_of_nets(monkeypatch):
    seen, train_nets = [], _candidates.train_nets

    def watching(nets, part, *others, **options):
        seen.extend(part.X[net.rows] for net in nets)
        return train_nets(nets, part, *others, **options)

    monkeypatch.setattr(_candidates, "train_nets", watching)
    nets = {"network": "mlp", "epochs": 1, "folds": 2, "tune": {"learning_rate": [0.01, 0.1]}}
    study(methods=["ce"], nets=nets, repeats=2, resample=True, split={"percent": 50})
    assert len(seen) == 8 and all(map(is_whole, seen))
