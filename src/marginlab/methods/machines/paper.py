"""The four machines of the GAMM paper."""

from typing import ClassVar

from marginlab.methods.machines.machine import PaperMachine
from marginlab.methods.machines.settings import NEUTRAL
from marginlab.methods.registry import register
from marginlab.methods.work import Settings


@register
class LinearSvm(PaperMachine):
    name = "linear-svm"
    label = "Linear SVM"
    version = 1
    role = "yardstick"
    estimator = "PegasosClassifier"
    usual_planes = 1


@register
class Mm(PaperMachine):
    name = "mm"
    label = "MM"
    version = 1
    estimator = "MMClassifier"
    reads = (*PaperMachine.reads, "max_planes")
    defaults: ClassVar[Settings] = {"max_planes": 10}
    neutral = NEUTRAL | {"max_planes": 10}
    usual_planes = 10


@register
class Amm(PaperMachine):
    name = "amm"
    label = "AMM"
    version = 1
    role = "predecessor"
    estimator = "AMMClassifier"
    reads = (*Mm.reads, "prune_every", "prune_strength", "assignment", "reassign_every")
    # The paper's budget of 500 planes a class never binds.
    defaults: ClassVar[Settings] = {"max_planes": 500, "prune_strength": 10.0}
    neutral = NEUTRAL | {"max_planes": 500, "prune_strength": 10.0}
    usual_planes = 6


@register
class Gamm(PaperMachine):
    name = "gamm"
    label = "GAMM"
    version = 1
    role = "proposal"
    builds_on = ("linear-svm", "amm")
    estimator = "GAMMClassifier"
    reads = (*Amm.reads, "clone_prob", "clone_decay")
    defaults: ClassVar[Settings] = {"max_planes": 500, "prune_strength": 50.0}
    neutral = NEUTRAL | {"max_planes": 500, "prune_strength": 50.0}
    usual_planes = 10
