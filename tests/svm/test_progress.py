"""Every function that makes many fits counts them aloud."""

import threading

import pytest

from marginlab import svm
from marginlab.svm import _trainer
from marginlab.svm._ensemble.linear import Regression

BRIEF = svm.GAMMClassifier(epochs=1, random_state=0)
TUNED = svm.TunedGAMMClassifier(fixed={"epochs": 2}, n_jobs=2, random_state=0)
WORK = {
    "fit_many": lambda *data, **options: svm.fit_many([BRIEF] * 3, *data, n_jobs=2, **options),
    "select_alpha": lambda *data, **options: svm.select_alpha(BRIEF, *data, **options),
    "search": TUNED.search,
    "tuned": svm.TunedGAMMClassifier(**TUNED.get_params()).fit,
    "ensemble": svm.GAMMEnsembleClassifier(effort=0.05, n_jobs=2, random_state=0).fit,
}


@pytest.mark.parametrize("name", WORK)
def test_the_count_runs_from_none_to_all_fits(name, board, monkeypatch):
    fits, calls, finish = [], [], _trainer.Trainer.model
    monkeypatch.setattr(_trainer.Trainer, "model", lambda trainer: fits.append(1) or finish(trainer))
    monkeypatch.setattr(
        Regression, "planes", lambda *given, solve=Regression.planes: fits.append(1) or solve(*given)
    )
    WORK[name](*board, progress=lambda *counts: calls.append((*counts, threading.current_thread())))
    done, totals, threads = zip(*calls, strict=True)
    assert list(done) == sorted(done) and set(done) == set(range(len(fits) + 1))
    assert totals[-1] == len(fits)
    assert all(count <= total < 1.5 * len(fits) and total > len(fits) / 2 for count, total, _ in calls)
    assert set(threads) == {threading.current_thread()}


def test_the_search_alone_finds_what_fit_does(board):
    fitted = svm.TunedGAMMClassifier(**TUNED.get_params()).fit(*board)
    assert TUNED.search(*board) == (fitted.best_params_, fitted.trials_)
    assert vars(TUNED) == TUNED.get_params()
