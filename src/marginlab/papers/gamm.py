"""Djuric, Wang and Vucetic, Growing Adaptive Multi-hyperplane Machines, ICML 2020."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from marginlab import methods
from marginlab.papers.base import Ours, Paper, Terms, Test, changed_from, mean_difference
from marginlab.study.planning.identity import earlier_version

# The paper gives no numbers for "well ahead", "overwhelming", "close" or "comparable", so these limits are
# ours. Its own training times for GAMM are 17 and 21 times the linear SVM's.
WELL_AHEAD_POINTS, MOST_NOISE, CLOSE_POINTS, COMPARABLE_FACTOR = 5.0, 0.5, 1.0, 30
# It claims closeness only on some tasks, and these are the ones on which its Table 2 is within that limit.
_CLOSE_TO_THE_KERNEL = ("ijcnn1", "rcv1")
# Each sweep of the weights data holds the other key here. A task counts as harder from there on.
_WEIGHTS_BASE = {"features": 20, "weights": 50}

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
    files = ("gamm_checkerboard.csv", "gamm_figure3.csv", "gamm_real.csv")
    metric, repeats = "error", 10
    claims = {  # noqa: RUF012
        "gamm-beats-amm": "GAMM beats AMM",
        "gamm-kernel": "GAMM comes close to the kernel SVM on some tasks",
        "gamm-noise": "GAMM stays well ahead of AMM until the noise is overwhelming",
        "gamm-weights": "GAMM leads the baselines as the weights task gets harder",
        "gamm-cost": "GAMM's cost is comparable to a linear SVM's",
    }

    def key(self, row: Mapping[str, str]) -> tuple[str, str, str]:
        if swept := row.get("swept"):
            return "checkerboard" if swept == "noise" else "weights", row["method"], f"{swept}={row['value']}"
        if "rows" in row:
            return "checkerboard", row["method"], f"{row['rows']}x{row['columns']}"
        return row["dataset"], row["method"], ""

    def place(self, ours: Ours, source: str) -> tuple[str, str]:
        method = ours.runs[0].method
        return "gamm" if method in _VARIANTS else method, _setting(ours, source)

    def departures(self, ours: Ours, source: str) -> Iterator[str]:
        assert ours.data
        run = ours.runs[0]
        if source == "mnist8m":
            yield "MNIST's test images, since the paper does not give its test rows"
        if source in ("checkerboard", "weights") and ours.data.shape.rows != (15_000, 5_000):
            yield "other numbers of points"
        if source == "weights" and earlier_version(ours.data.id, ours.data):
            yield "points that are not standardised, as before release 0.4.0"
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
                first = next(iter(gamm.values()))
                if first.experiment.axis == "noise":
                    yield from _noise_tests(gamm, lines.get("amm", {}))
                elif first.data and first.data.source == "weights":
                    yield from _weights_tests(gamm, lines)
                else:
                    yield from _lead_tests(gamm, lines)

    def proposes(self, ours: Ours) -> bool:
        return ours.runs[0].method in _PREDECESSORS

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


def _setting(ours: Ours, source: str) -> str:
    """A point that the paper gives twice is set beside the table or curve that sweeps the same key."""
    assert ours.data
    parameters = ours.data.parameters
    swept = {axis.removeprefix("dataset.") for axis in ours.experiment.axes}
    if source == "checkerboard":
        if "noise" not in swept and not parameters["noise"]:
            return parameters["pattern"]
        return f"noise={parameters['noise']:g}" if parameters["pattern"] == "4x4" else ""
    if source == "weights":
        curves = [("features", "weights"), ("weights", "features")]
        for key, held in sorted(curves, key=lambda curve: curve[0] not in swept):
            if parameters[held] == _WEIGHTS_BASE[held]:
                return f"{key}={parameters[key]}"
    return ""


def _lead(gamm: Line, rival: Line, settings: Iterable[str]) -> Terms:
    return mean_difference((gamm[setting], rival[setting]) for setting in settings if setting in rival)


def _noise_tests(gamm: Line, amm: Line) -> Iterator[Test]:
    noisy = sorted((setting for setting in gamm if 0 < float(setting) <= MOST_NOISE), key=float)
    yield Test(
        "gamm-beats-amm", f"Lead over AMM, with up to {MOST_NOISE:.0%} random labels", _lead(gamm, amm, noisy)
    )
    if noisy:
        quantity = f"Lead over AMM, with {float(noisy[-1]):.0%} random labels"
        yield Test("gamm-noise", quantity, _lead(gamm, amm, noisy[-1:]), limit=WELL_AHEAD_POINTS)


def _weights_tests(gamm: Line, lines: dict[str, Line]) -> Iterator[Test]:
    harder = [
        setting
        for setting, ours in gamm.items()
        if ours.data and all(ours.data.parameters[key] >= least for key, least in _WEIGHTS_BASE.items())
    ]
    for name, rival in lines.items():
        if name != "gamm":
            first = next(iter(rival.values()))
            yield Test(
                "gamm-weights", f"{first.dataset}: lead over {first.label}", _lead(gamm, rival, harder)
            )


def _lead_tests(gamm: Line, lines: dict[str, Line]) -> Iterator[Test]:
    first = next(iter(gamm.values()))
    place = first.dataset
    yield Test("gamm-beats-amm", f"{place}: lead over AMM", _lead(gamm, lines.get("amm", {}), gamm))
    yield Test(
        "gamm-kernel",
        f"{place}: points of error above the RBF-SVM's",
        _lead(gamm, lines.get("rbf-svm", {}), gamm),
        "error",
        above=False,
        limit=CLOSE_POINTS,
        claimed=bool(first.data and first.data.source in _CLOSE_TO_THE_KERNEL),
    )
    if not first.experiment.axes:
        ratio, quantity = _lead(gamm, lines.get("linear-svm", {}), gamm), f"{place}: ratio of training times"
        yield Test("gamm-cost", quantity, ratio, "seconds", "logarithm", False, math.log(COMPARABLE_FACTOR))
