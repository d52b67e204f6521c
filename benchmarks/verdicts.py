"""How often the report calls classifiers different: when they are equally good, and when they are not.

For a pair of classifiers, each row has two halves of features that say equally much about its class, and
each classifier reads one half. Sixteen classifiers are given their error rates directly.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass, replace
from itertools import permutations
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from marginlab.report.analysis.cells import CellResult
from marginlab.report.analysis.grids import Grid
from marginlab.report.analysis.results import load_results
from marginlab.report.analysis.score_cache import ScoreCache
from marginlab.report.analysis.test_rows import scored
from marginlab.splits.folds import cross_validation_fold
from marginlab.study.planning.planner import make_plan
from marginlab.study.settings.output import METRICS, Metric
from marginlab.study.settings.schema import Settings
from marginlab.study.store.records import Record
from marginlab.study.store.scores import Scores

ROWS, TRAINING_ROWS, FEATURES, GROUP, SEED_NOISE = 1_000, 200, 10, 5, 0.1
ERROR = METRICS["error"]
_ONE_TEST_SET = {"datasets": ["checkerboard"]}
_DRAWN_ANEW = _ONE_TEST_SET | {"resample": True}
_RESAMPLED = {"datasets": ["letter"], "resample": True, "split": {"count": TRAINING_ROWS}}


@dataclass(frozen=True)
class Design:
    """`repeats` has a number for each method. Without `scores`, the runs store only their error."""

    experiment: dict[str, Any]
    repeats: tuple[int, ...] = (5, 5)
    grouped: bool = False
    scores: bool = True


def _folds(count: int) -> dict[str, Any]:
    return {"datasets": ["digits"], "folds": count}


DESIGNS = {
    "one test set": Design(_ONE_TEST_SET),
    "one test set, 2 seeds": Design(_ONE_TEST_SET, (2, 2)),
    "one test set, 8 and 2 seeds": Design(_ONE_TEST_SET, (8, 2)),
    "resampled": Design(_RESAMPLED),
    "resampled, 8 and 2 seeds": Design(_RESAMPLED, (8, 2)),
    "drawn anew": Design(_DRAWN_ANEW),
    "drawn anew, 2 seeds": Design(_DRAWN_ANEW, (2, 2)),
    "drawn anew, 10 and 3 seeds": Design(_DRAWN_ANEW, (10, 3)),
    "2 × 5 folds": Design(_folds(5), (2, 2)),
    "1 × 3 folds": Design(_folds(3), (1, 1)),
    "groups, one test set": Design(_ONE_TEST_SET, grouped=True),
    "groups, 2 × 5 folds": Design(_folds(5), (2, 2), grouped=True),
    "16 methods": Design(_ONE_TEST_SET, (5,) * 16),
    "16 methods, no scores": Design(_ONE_TEST_SET, (5,) * 16, scores=False),
    "16 methods, no scores, 2 seeds": Design(_ONE_TEST_SET, (2,) * 16, scores=False),
}


class Rows(NamedTuple):
    halves: np.ndarray
    y: np.ndarray
    groups: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.halves[:, rows], self.y[rows], None if self.groups is None else self.groups[rows])


class Rates(NamedTuple):
    """How often each family of tests calls a difference, and the first is `found` to beat the second."""

    with_baseline: float
    among_others: float
    in_either: float
    found: float
    gap: float


class Uncached(ScoreCache):
    """Simulated scores have no files, so the cache could not tell them apart."""

    def checksum(self, record: Record) -> None:
        return None

    def get(self, metric: Metric, inputs: Any, compute: Callable[[], Any]) -> Any:
        return compute()


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--simulations", type=int, default=2_000, help="Half as many have a real gap.")
    arguments.add_argument("--design", action="append", choices=DESIGNS)
    chosen = arguments.parse_args()
    print("| Design | Classifiers | Equal, but called different | A real gap, in points | Found |")
    print("|---|---|--:|--:|--:|")
    for name in chosen.design or DESIGNS:
        for seeded in (True, False) if len(DESIGNS[name].repeats) == 2 else (True,):
            equal = rates(name, seeded, 1, chosen.simulations)
            unequal = rates(name, seeded, 0.75, chosen.simulations // 2)
            false = f"{equal.with_baseline:.1%}"
            if len(DESIGNS[name].repeats) > 2:
                false += f" ({equal.among_others:.1%}; {equal.in_either:.1%})"
            kind = "seeded" if seeded else "deterministic"
            print(f"| {name} | {kind} | {false} | {unequal.gap:.1f} | {unequal.found:.0%} |", flush=True)


def rates(name: str, seeded: bool, weaker: float, simulations: int) -> Rates:
    """`weaker` scales the second classifier's signal. The first is the baseline."""
    design, random = DESIGNS[name], np.random.default_rng(0)
    empty, outcomes = _grid(design), []
    for _ in range(simulations):
        count = max(len(cell.runs) for cell in empty.results)
        if len(design.repeats) == 2:
            runs = _pairs_of_runs(design, count, SEED_NOISE * seeded, weaker, random)
        else:
            runs = _runs_of_many(design, count, weaker, random)
        cells = [_filled(*each, design) for each in zip(empty.results, zip(*runs, strict=True), strict=True)]
        (contest,) = replace(empty, results=cells).contests()
        families = {cells[0] in pair for pair in permutations(cells, 2) if contest.beats(*pair)}
        first, second = (fmean(cell.by_seed("error").values()) for cell in cells[:2])
        called = (True in families, False in families, bool(families))
        outcomes.append((*called, contest.beats(*cells[:2]), second - first))
    return Rates(*np.mean(outcomes, axis=0).tolist())


def _grid(design: Design) -> Grid:
    methods = [
        {"method": "gamm", "name": f"m{number}", "repeats": repeats, "svm": {"epochs": number}}
        for number, repeats in enumerate(design.repeats, 1)
    ]
    study = {"experiments": {"e": design.experiment | {"methods": methods}}}
    settings = Settings.model_validate({"study": "s", "studies": {"s": study}})
    with tempfile.TemporaryDirectory() as empty, chdir(empty):
        return next(load_results(make_plan(settings)).grids())


def _draw(grouped: bool, weaker: float, random: np.random.Generator) -> Rows:
    groups = np.arange(ROWS) // (GROUP if grouped else 1)
    y, shared = groups % 2, random.normal(size=(2, ROWS, FEATURES))[:, groups]
    noise = 0.8 * shared + 0.6 * random.normal(size=shared.shape)
    signal = np.multiply.outer([1, weaker], 2 * y - 1)[..., None] * 0.8 / np.sqrt(FEATURES)
    return Rows(signal + noise, y, groups if grouped else None)


def _pairs_of_runs(
    design: Design, count: int, noise: float, weaker: float, random: np.random.Generator
) -> Iterator[list[Scores]]:
    pool, test = (_draw(design.grouped, weaker, random) for _ in range(2))
    for run in range(count):
        train = pool
        if folds := design.experiment.get("folds"):
            rows = cross_validation_fold(pool.y, pool.groups, False, [run // folds], run % folds, folds)
            train, test = map(pool.take, rows)
        elif design.experiment is _DRAWN_ANEW:
            train, test = (_draw(False, weaker, random) for _ in range(2))
        elif design.experiment is _RESAMPLED:
            train = pool.take(random.permutation(ROWS)[:TRAINING_ROWS])
        planes = train.halves[:, train.y == 1].mean(axis=1) - train.halves[:, train.y == 0].mean(axis=1)
        # On one training set, two classifiers are equally good only if they have learnt equally well from it.
        planes = planes[[0, 0]] if design.experiment is _ONE_TEST_SET else planes
        sides = np.einsum("hrf,hf->hr", test.halves, planes + noise * random.normal(size=planes.shape))
        yield [_scores((side > 0).astype(int), test.y, test.groups) for side in sides]


def _runs_of_many(
    design: Design, count: int, weaker: float, random: np.random.Generator
) -> Iterator[list[Scores]]:
    """Their errors are near 20%, and spread by 3 points down to 1. The baseline is the least steady."""
    methods, y = len(design.repeats), np.arange(ROWS) % 2
    spreads, means = np.geomspace(0.03, 0.01, methods), np.full(methods, 0.2)
    means[1] += 0.4 * (1 - weaker)
    # A test of the seeds alone speaks of this test set, so the classifiers must be equal on it.
    own = random.normal(size=(methods if design.scores else 1, ROWS))
    ease = ndtr(0.8 * random.normal(size=ROWS) + 0.6 * own)
    for _ in range(count):
        wrong = ease < (means + spreads * random.normal(size=methods))[:, None]
        yield [_scores(y ^ each, y, None) for each in wrong]


def _scores(said: np.ndarray, y: np.ndarray, groups: np.ndarray | None) -> Scores:
    return Scores(np.eye(2)[said], y, said, "margins", groups)


def _filled(cell: CellResult, runs: tuple[Scores, ...], design: Design) -> CellResult:
    found = {run.seed: each for run in cell.runs if (each := scored(ERROR, runs[run.seed]))}
    records = [
        {"id": run.id, "seed": run.seed, "status": "finished", "metrics": {"error": found[run.seed].value}}
        for run in cell.runs
    ]
    known = {("error", False): found if design.scores else {}}
    return replace(cell, records=records, cache=Uncached(), _scored=known)


if __name__ == "__main__":
    main()
