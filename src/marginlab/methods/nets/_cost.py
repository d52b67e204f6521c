"""The time and memory of one net."""

import math

from marginlab.datasets.catalogue import Shape
from marginlab.methods.base import Cost
from marginlab.methods.work import Settings
from marginlab.nn.catalogue import default_epochs, network_facts

_AUGMENTING_SECONDS_PER_VALUE, _OWN_TERM_SECONDS_PER_ROW = 2e-8, 1e-5
_SETTING_UP_SECONDS, _STEP_SECONDS = 0.01, 1.5e-3
# Scoring a row, against training on it.
_SCORING_SHARE = 0.5
_TUNED_TOGETHER = 10


def net_cost(settings: Settings, rows: int, shape: Shape, own_code: list[str]) -> Cost:
    network, epochs, side = settings["network"], settings["epochs"], settings["image_size"]
    epochs = default_epochs(rows) if epochs == "auto" else epochs
    facts, values = network_facts(network), shape.features
    if side and shape.images:
        values = side**2 * (1 if math.isqrt(values) ** 2 == values else 3)
    per_row = facts.seconds_per_row * (values / facts.usual_values) ** facts.growth
    training = per_row + _OWN_TERM_SECONDS_PER_ROW * len(own_code)
    training += _AUGMENTING_SECONDS_PER_VALUE * values * settings["augment"]
    fit = _SETTING_UP_SECONDS + rows * (epochs * training + _SCORING_SHARE * per_row)
    steps = _STEP_SECONDS * epochs * math.ceil(rows / settings["batch_size"])
    # A user's network takes its steps alone, and so does a net with a user's optimiser or the like.
    if network in own_code or any(
        settings.get(key) in own_code for key in ("batch", "optimizer", "schedule")
    ):
        fit, steps = fit + steps, 0
    # Each fold trains on all the others, so a candidate costs folds - 1 whole trainings.
    folds = settings.get("folds", 1)
    trials = len(settings.get("candidates", ())) * (1 if folds == "auto" else folds - 1)
    scoring = _SCORING_SHARE * per_row * shape.rows[1]
    scored = 1 + (epochs // settings["eval_every"] if settings["eval_every"] else 0)
    return Cost(
        tuning_seconds=trials * (fit + steps / _TUNED_TOGETHER),
        fit_seconds=fit + scored * scoring,
        stack_seconds=steps,
        scoring_seconds=scoring,
        megabytes=facts.megabytes,
        saved_megabytes=facts.weights_megabytes * settings["save_weights"],
        data_megabytes=4 * sum(shape.rows) * shape.features / 1e6 if shape.nonzeros else 0,
        start_seconds=5,
        start_megabytes=650,
        kind=" ".join(
            [network, *own_code, *(f"{key}={value}" for key, value in settings["network_args"].items())]
        ),
        guessed=bool(own_code),
    )
