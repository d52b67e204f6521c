"""GAMMs on several encodings of the columns, blended by their out-of-fold scores."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from marginlab.datasets.catalogue import Shape
from marginlab.methods.abilities import Calibrates, Weighs
from marginlab.methods.base import Cost
from marginlab.methods.machines.costs import machine_cost, scoring_seconds
from marginlab.methods.machines.machine import FittedMachine, MachineMethod, finite, load_kernels
from marginlab.methods.machines.settings import EnsembleSettings
from marginlab.methods.registry import register
from marginlab.methods.work import Fit, Settings, Trained, Tuning, Work, flat

# For 2,500 rows of up to 300 features in two classes.
_SECONDS, _PLANES = 0.5, 1_000


@register
class GammEnsemble(MachineMethod, Calibrates, Weighs):
    name = "gamm-ensemble"
    label = "GAMM ensemble"
    version = 2
    presets = EnsembleSettings

    def refusal(self, key: str) -> str | None:
        return (
            None
            if key in self.presets.model_fields
            else f"'{self.name}' takes only effort. To set {key}, use gamm."
        )

    def cost(self, settings: Settings, rows: int, shape: Shape) -> Cost:
        values = 4 * shape.nonzeros if shape.nonzeros else shape.features
        size = rows / 2_500 * max(1, values / 300) * math.sqrt(shape.classes / 2)
        fit, shape = settings["effort"] * _SECONDS * max(size, size**0.5), replace(shape, streamed=False)
        return machine_cost(0, fit, scoring_seconds(3 * shape.rows[1], _PLANES, shape), _PLANES, rows, shape)

    def load(self, path: Path, settings: Settings | None = None) -> FittedMachine:
        from marginlab.svm.support import StoredEnsemble

        return FittedMachine(StoredEnsemble.load(path))

    def tune(self, fits: Sequence[Fit], work: Work) -> list[Tuning]:
        """Its trials are its members, so it has no separate search."""
        return [Tuning()] * len(fits)

    def train(self, fits: Sequence[Fit], tunings: Sequence[Tuning], work: Work) -> Iterator[Trained]:
        from marginlab.svm import GAMMEnsembleClassifier

        (fit,), part = fits, work.train
        model = GAMMEnsembleClassifier(
            effort=fit.settings["effort"],
            class_weight="balanced" if fit.settings.get("balanced") else None,
            n_jobs=work.n_jobs,
            random_state=fit.seed,
        )
        load_kernels(part)
        start = work.clock()
        model.fit(
            flat(part.X), part.y, part.weights, groups=part.groups, progress=partial(work.progress, "fit")
        )
        members = [each | {"error": finite(each["error"])} for each in model.members_]
        metrics: dict[str, float | None] = {"planes": model.n_planes_}
        details = {"members": members, "validation_score": finite(100 * (1 - model.validation_error_))}
        yield Trained(FittedMachine(model), work.clock() - start, metrics, details=details)
