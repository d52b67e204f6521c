"""The sections of `params.yaml` that hold methods' settings."""

from marginlab.methods.baselines.settings import BaselineSettings
from marginlab.methods.machines.settings import SvmSettings
from marginlab.methods.nets.settings import NetSettings
from marginlab.methods.schema import Section

METHOD_SECTIONS: dict[str, type[Section]] = {
    "nets": NetSettings,
    "svm": SvmSettings,
    "baselines": BaselineSettings,
}
