"""The four machines of the GAMM paper."""

from marginlab.methods.machines.machine import PaperMachine
from marginlab.methods.machines.settings import AmmSettings, GammSettings, LinearSettings, MmSettings
from marginlab.methods.registry import register


@register
class LinearSvm(PaperMachine):
    name = "linear-svm"
    label = "Linear SVM"
    version = 1
    presets = LinearSettings
    estimator = "PegasosClassifier"
    usual_planes = 1


@register
class Mm(PaperMachine):
    name = "mm"
    label = "MM"
    version = 1
    presets = MmSettings
    estimator = "MMClassifier"
    usual_planes = 10


@register
class Amm(PaperMachine):
    name = "amm"
    label = "AMM"
    version = 1
    presets = AmmSettings
    estimator = "AMMClassifier"
    usual_planes = 6


@register
class Gamm(PaperMachine):
    name = "gamm"
    label = "GAMM"
    version = 1
    presets = GammSettings
    estimator = "GAMMClassifier"
    usual_planes = 10
