"""Tune, train and score one job's nets."""

from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from marginlab._errors import InputError
from marginlab.nn import Result
from marginlab.study.planning.plan import Run
from marginlab.study.runners.common import WEIGHTS, Outcome, Work, allow_own_code, dense
from marginlab.methods.nets._stacks import Net, train_nets
from marginlab.methods.nets._tuning import tune


def train(runs: list[Run], work: Work) -> Iterator[tuple[Run, Outcome]]:
    torch.set_num_threads(work.threads)
    allow_own_code(runs[0].settings["network"])
    _check_outliers(work)
    tunings = tune(runs, work)
    nets = [
        Net(run.settings | tuning.chosen, run.seed, *work.rows(run))
        for run, tuning in zip(runs, tunings, strict=True)
    ]
    for index, result, seconds in train_nets(nets, work.test_part, work, width=len(runs)):
        run, tuning = runs[index], tunings[index]
        keep = run.settings["save_weights"] and not result.diverged
        files: dict[str, Callable[[Path], None]] = {WEIGHTS: result.model.save} if keep else {}
        details = result.details | ({"validation": tuning.accuracies} if tuning.chosen else {})
        metrics = _metrics(run, result, work)
        yield (
            run,
            Outcome(
                metrics,
                seconds,
                result.diverged,
                tuning.seconds,
                tuning.chosen,
                result.curves,
                details,
                files,
            ),
        )


def _check_outliers(work: Work) -> None:
    """Before training. The plan knows only how many values an input has."""
    shape = work.dataset.train.X.shape[1:]
    if work.outliers is not None and work.outliers.shape[1:] != shape:
        raise InputError(f"the outliers have the shape {work.outliers.shape[1:]}, but the net takes {shape}.")


def _metrics(run: Run, result: Result, work: Work) -> dict[str, float | None]:
    accuracy = None if result.diverged else result.metrics["accuracy"]
    metrics = {**result.metrics, "accuracy": accuracy, "error": None if accuracy is None else 100 - accuracy}
    if work.outliers is None or result.diverged:
        return metrics
    from marginlab.methods.nets._outliers import outlier_metrics

    inside, outside = (result.model.scores(dense(X)) for X in (work.parts(run)[1].X, work.outliers))
    return metrics | outlier_metrics(inside, outside, run.settings["loss"])
