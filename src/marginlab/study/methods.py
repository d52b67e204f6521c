"""The methods that a study can name, and the family that trains each."""

import math
import re
from dataclasses import dataclass
from typing import Literal

Family = Literal["nets", "svm", "baselines"]

_MACHINE_KEYS = ("alpha", "folds", "epochs", "average", "scale")
_AMM_KEYS = (*_MACHINE_KEYS, "max_planes", "prune_every", "prune_strength", "assignment", "reassign_every")

TUNED_GAMM = "gamm-tuned"
# The `svm` settings that each machine reads. The others stay out of its runs' ids.
MACHINES: dict[str, tuple[str, ...]] = {
    "linear-svm": _MACHINE_KEYS,
    "mm": (*_MACHINE_KEYS, "max_planes"),
    "amm": _AMM_KEYS,
    "gamm": (*_AMM_KEYS, "clone_prob", "clone_decay"),
    TUNED_GAMM: ("models",),
}
# Where the machines' defaults differ. The paper's budget of 500 planes a class never binds.
MACHINE_DEFAULTS: dict[str, dict[str, float]] = {
    "mm": {"max_planes": 10},
    "amm": {"max_planes": 500, "prune_strength": 10.0},
    "gamm": {"max_planes": 500, "prune_strength": 50.0},
}
BASELINES = ("rbf-svm", "one-layer-net", "logitboost", "random-forest", "lvq")
# These draw no random numbers.
DETERMINISTIC = ("rbf-svm",)

_NUMBER = r"\d*\.?\d+(?:e-?\d+)?"
_MARGIN_TERM = re.compile(rf"lm(?:-({_NUMBER})(?:/({_NUMBER}))?)?")
EXAMPLE_NAMES = (
    *MACHINES,
    *BASELINES,
    *(
        loss + aug + lm + do
        for loss in ("ce", "mh")
        for aug in ("", "+aug")
        for lm in ("", "+lm")
        for do in ("", "+do")
    ),
)


@dataclass(frozen=True)
class NetMethod:
    """`alpha` and `beta` are None where the name leaves them to the `nets` settings."""

    loss: str
    augment: bool
    margin: bool
    dropout: bool
    alpha: float | None = None
    beta: float | None = None


def family_of(method: str) -> Family | None:
    if method in MACHINES:
        return "svm"
    if method in BASELINES:
        return "baselines"
    return "nets" if parse_net_method(method) else None


def parse_net_method(name: str) -> NetMethod | None:
    """Read `ce` or `mh`, followed in any order by `+aug`, `+do` and `+lm`, `+lm-α` or `+lm-α/β`."""
    loss, *options = name.split("+")
    terms = [match for option in options if (match := _MARGIN_TERM.fullmatch(option))]
    switches = {"aug", "do"} & set(options)
    if loss not in ("ce", "mh") or len(terms) > 1 or len(terms) + len(switches) != len(options):
        return None
    alpha = float(terms[0][1]) if terms and terms[0][1] else None
    beta = float(terms[0][2]) if terms and terms[0][2] else alpha
    if math.inf in (alpha, beta):
        return None
    return NetMethod(loss, "aug" in switches, bool(terms), "do" in switches, alpha, beta)


def net_method_name(method: NetMethod, alpha: float | None, beta: float | None) -> str:
    """The name in the paper's spelling, such as `ce+aug+lm-0.001+do`. A weight that varies is None."""
    term = "lm" if alpha is None or beta is None else f"lm-{alpha:g}" + f"/{beta:g}" * (alpha != beta)
    options = (("aug", method.augment), (term, method.margin), ("do", method.dropout))
    return "+".join([method.loss, *(option for option, used in options if used)])
