"""Choose each net's settings on its own training rows: by folds, or on one share of them."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from marginlab.methods.nets._fitted import FittedNet
from marginlab.methods.nets._stacks import judge_of, train_nets
from marginlab.methods.nets.settings import score_kind, watches_validation
from marginlab.methods.selection import best_candidate, mean_scores
from marginlab.methods.work import Fit, Tuning, Work
from marginlab.nn import Result
from marginlab.nn.catalogue import network_facts
from marginlab.splits.folds import equal_folds, grouped_folds, usable_folds
from marginlab.splits.holdout import stratified_split

_SMALL_NETS_TOGETHER, _AUTO_SHARE = 10, 0.2


def tune(name: str, fits: Sequence[Fit], work: Work) -> list[Tuning]:
    """The fits of one job have the same candidates. The first listed wins a tie."""
    candidates = fits[0].settings.get("candidates")
    if not candidates:
        return [Tuning() for _ in fits]
    nets, places = [], []
    for position, fit in enumerate(fits):
        rows = np.arange(len(work.train.y)) if fit.rows is None else fit.rows
        groups = None if work.train.groups is None else work.train.groups[rows]
        for held in _held_out(name, fit, work.train.y[rows], groups):
            for number, candidate in enumerate(candidates):
                settings = fit.settings | candidate | {"eval_every": 0}
                settings |= {} if watches_validation(settings) else {"validation_share": 0.0}
                nets.append(Fit(settings, fit.seed, np.delete(rows, held), rows[held]))
                places.append((position, number))
    scores: list[list[list[float]]] = [[[] for _ in candidates] for _ in fits]
    seconds = [0.0] * len(fits)
    # The job's memory was planned for its own stack, but a small net takes next to none.
    width = max(len(fits), _SMALL_NETS_TOGETHER if network_facts(fits[0].settings["network"]).small else 1)
    for index, result, spent in train_nets(
        nets, work.train, replace(work, log=None), width=width, stage="tuning"
    ):
        position, number = places[index]
        scores[position][number].append(_score(nets[index], result, work))
        seconds[position] += spent
    tunings = []
    for by_candidate, spent in zip(scores, seconds, strict=True):
        # Rounded, so that equal counts of correct rows tie.
        accuracies = [mean and round(mean, 9) for mean in mean_scores(by_candidate)]
        best = best_candidate(accuracies)
        tunings.append(Tuning(candidates[best], spent, {"validation": accuracies}, accuracies[best]))
    return tunings


def _held_out(name: str, fit: Fit, y: np.ndarray, groups: np.ndarray | None) -> list[np.ndarray]:
    if fit.settings["folds"] == "auto":
        held = stratified_split(y, _AUTO_SHARE, fit.seed, groups)[1]
        return [held] if len(held) else []
    count = usable_folds(name, fit.settings["folds"], y)
    if groups is None:
        return equal_folds(y, count, fit.seed)
    return [held for _, held in grouped_folds(y, groups, count, fit.seed)]


def _score(net: Fit, result: Result, work: Work) -> float:
    """On the net's held-out rows. NaN if it diverged."""
    if result.diverged:
        return math.nan
    if judge := judge_of(net, work):
        return judge(FittedNet(result.model, score_kind(net.settings)), work.train.take(net.test_rows))
    return result.metrics["accuracy"] or 0.0
