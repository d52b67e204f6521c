"""Djuric, Wang and Vucetic, Growing Adaptive Multi-hyperplane Machines, ICML 2020."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from marginlab import methods
from marginlab.papers.base import Ours, Paper, Terms, Test, changed_from, mean_difference, minus

# The paper gives no numbers for "about", "approaches" or the noise that is resisted, so these limits are
# ours.
ABOUT_FACTOR, NEAR_POINTS, MOST_NOISE = 10, 1.0, 0.5

_METHODS = (
    "linear-svm",
    "mm",
    "amm",
    "gamm",
    "rbf-svm",
    "one-layer-net",
    "logitboost",
    "random-forest",
    "lvq",
)
# Our own variants are set beside the paper's GAMM.
_VARIANTS = {"gamm-tuned": "tuned settings", "gamm-ensemble": "an ensemble"}
_PREDECESSORS = {
    "gamm": ("linear-svm", "amm"),
    "gamm-tuned": ("gamm",),
    "gamm-ensemble": ("gamm", "gamm-tuned"),
}
_EPOCHS = {"rcv1": 5, "mnist8m": 1}
_FREE = ("folds", "reassign_every", "tuning_rows")

# One method's cells, by setting.
Line = dict[str, Ours]


class GammPaper(Paper):
    name, subject, sections = "gamm", "GAMM", ("svm", "baselines")
    files, metric, repeats = ("gamm_checkerboard.csv", "gamm_real.csv"), "error", 10
    claims = {  # noqa: RUF012
        "gamm-beats-amm": "GAMM beats AMM",
        "gamm-kernel": "GAMM approaches the kernel SVM",
        "gamm-noise": "Label noise affects GAMM less than AMM",
        "gamm-weights": "GAMM leads on the weights data",
        "gamm-cost": "GAMM costs about what a linear SVM does",
    }

    remarks = {  # noqa: RUF012
        "gamm-noise": "On the 4×4 checkerboard AMM is near chance even without noise, so it has little to "
        "lose.",
        "gamm-weights": (
            "The points of the weights data lie in the unit cube, far from centred, and the paper's "
            "settings do not centre them. The authors' own BudgetedSVM gives errors like ours there."
        ),
    }

    def place(self, ours: Ours, source: str) -> tuple[str, str]:
        assert ours.data
        method, parameters = ours.runs[0].method, ours.data.parameters
        is_clean_board = (
            source == "checkerboard" and "noise" not in ours.experiment.axes and not parameters["noise"]
        )
        return "gamm" if method in _VARIANTS else method, parameters["pattern"] if is_clean_board else ""

    def departures(self, ours: Ours, source: str) -> Iterator[str]:
        assert ours.data
        run = ours.runs[0]
        if source == "mnist8m":
            yield "MNIST's test images, since the paper does not give its test rows"
        if source == "checkerboard" and ours.data.shape.rows != (15_000, 5_000):
            yield "other numbers of points"
        if ours.split:
            yield "a part of the training rows"
        if run.method in _VARIANTS:
            yield _VARIANTS[run.method]
            return
        neutral = methods.get(run.method).presets.NEUTRAL
        protocol = {key: value for key, value in neutral.items() if key not in _FREE}
        yield from changed_from(
            protocol | {"epochs": _EPOCHS.get(source, 15), "balanced": False}, run.settings
        )

    def tests(self, cells: Sequence[Ours]) -> Iterator[Test]:
        tables: dict[tuple[str, str], dict[str, Line]] = defaultdict(lambda: defaultdict(dict))
        for ours in cells:
            if ours.runs[0].method in _METHODS and len(ours.experiment.axes) < 2:
                lines = tables[ours.experiment.name, ours.cell.dataset]
                lines[ours.runs[0].method].setdefault(ours.cell.setting, ours)
        for lines in tables.values():
            if gamm := lines.get("gamm"):
                is_noisy = next(iter(gamm.values())).experiment.axis == "noise"
                yield from _noise_tests(gamm, lines.get("amm", {})) if is_noisy else _lead_tests(gamm, lines)

    def gains(self, cells: Sequence[Ours]) -> dict[str, Terms]:
        firsts: dict[str, Ours] = {}
        for ours in cells:
            firsts.setdefault(ours.runs[0].method, ours)
        return {
            f"{ours.label} over {firsts[rival].label}": mean_difference([(ours, firsts[rival])])
            for name, ours in firsts.items()
            for rival in _PREDECESSORS.get(name, ())
            if rival in firsts
        }


def _lead(gamm: Line, rival: Line, settings: Iterable[str]) -> Terms:
    return mean_difference((gamm[setting], rival[setting]) for setting in settings if setting in rival)


def _noise_tests(gamm: Line, amm: Line) -> Iterator[Test]:
    noisy = sorted((setting for setting in gamm if 0 < float(setting) <= MOST_NOISE), key=float)
    yield Test(
        "gamm-beats-amm", f"Lead over AMM, with up to {MOST_NOISE:.0%} random labels", _lead(gamm, amm, noisy)
    )
    if noisy:
        rises = (
            mean_difference([(line[noisy[-1]], line["0"])] if {noisy[-1], "0"} <= line.keys() else [])
            for line in (gamm, amm)
        )
        quantity = f"GAMM's rise in error from 0 to {float(noisy[-1]):.0%} random labels, minus AMM's"
        yield Test("gamm-noise", quantity, minus(*rises), "error", above=False)


def _lead_tests(gamm: Line, lines: dict[str, Line]) -> Iterator[Test]:
    first = next(iter(gamm.values()))
    on_weights, place = bool(first.data and first.data.source == "weights"), first.dataset
    for name, rival in lines.items():
        if name == "amm" or (on_weights and name != "gamm"):
            quantity = f"{place}: lead over {next(iter(rival.values())).label}"
            yield Test("gamm-weights" if on_weights else "gamm-beats-amm", quantity, _lead(gamm, rival, gamm))
    if not on_weights and "rbf-svm" in lines:
        quantity = f"{place}: points of error above the RBF-SVM's"
        yield Test(
            "gamm-kernel",
            quantity,
            _lead(gamm, lines["rbf-svm"], gamm),
            "error",
            above=False,
            limit=NEAR_POINTS,
        )
    if not first.experiment.axes and "linear-svm" in lines:
        ratio, quantity = _lead(gamm, lines["linear-svm"], gamm), f"{place}: ratio of training times"
        yield Test("gamm-cost", quantity, ratio, "seconds", "logarithm", False, math.log(ABOUT_FACTOR))
