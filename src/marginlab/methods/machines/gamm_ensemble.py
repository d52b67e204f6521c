"""GAMMs on several encodings of the columns, blended by their out-of-fold scores."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from marginlab._errors import InputError
from marginlab.datasets.catalogue import Shape
from marginlab.methods.base import Cost, Resolved
from marginlab.methods.machines.costs import machine_cost, scoring_seconds
from marginlab.methods.machines.machine import FittedMachine, Machine, finite, load_kernels
from marginlab.methods.registry import register
from marginlab.methods.work import Fit, Options, Settings, Trained, Tuning, Work, flat
from marginlab.readers.dataset import Part

# For 2,500 rows of up to 300 features in two classes.
_SECONDS, _PLANES = 0.5, 1_000


@register
class GammEnsemble(Machine):
    name = "gamm-ensemble"
    label = "GAMM ensemble"
    version = 1
    builds_on = ("gamm", "gamm-tuned")
    calibrated = True
    together = "alone"

    def refusal(self, key: str) -> str | None:
        return None if key == "effort" else f"'{self.name}' takes only effort. To set {key}, use gamm."

    def resolve(self, given: Settings, swept_alpha: float | None) -> Resolved:
        return Resolved(self.name, self.name, {"effort": given["effort"]})

    def cost(self, settings: Settings, rows: int, shape: Shape) -> Cost:
        values = 4 * shape.nonzeros if shape.nonzeros else shape.features
        size = rows / 2_500 * max(1, values / 300) * math.sqrt(shape.classes / 2)
        fit, shape = settings["effort"] * _SECONDS * max(size, size**0.5), replace(shape, streamed=False)
        return machine_cost(0, fit, scoring_seconds(3 * shape.rows[1], _PLANES, shape), _PLANES, rows, shape)

    def fit_settings(self, options: Options, part: Part) -> Settings:
        self._refuse_device(options)
        if options.alpha is not None or options.epochs is not None:
            raise InputError(f"{self.name} takes no --alpha or --epochs. Use --method gamm-tuned.")
        return {"effort": 1.0} | options.settings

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
        model.fit(flat(part.X), part.y, groups=part.groups, progress=partial(work.progress, "fit"))
        members = [each | {"error": finite(each["error"])} for each in model.members_]
        metrics: dict[str, float | None] = {"planes": model.n_planes_}
        yield Trained(FittedMachine(model), work.clock() - start, metrics, details={"members": members})

    def published_as(self, name: str) -> str:
        return "gamm"

    def departures(self, settings: Settings, source: str) -> list[str]:
        return ["an ensemble"]
