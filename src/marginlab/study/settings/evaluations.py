"""Defines an entry of an experiment's `tests`, which is one further way to score its trained models."""

from typing import Any, Literal, Self

from pydantic import model_validator

from marginlab._user_code import is_import_path
from marginlab.methods.schema import Arguments, Count, NonNegative, Section, refuse

# The name of the usual test, in tables and after the @ of a metric.
PLAIN = "plain"
PGD_STEPS = 40
# The key that says which kind a test is, and the keys that go with it.
_KINDS = {
    "dataset": (),
    "corrupt": ("strength",),
    "attack": ("epsilon", "steps"),
    "transform": ("args",),
    "temperature": (),
}


class EvaluationSettings(Section):
    dataset: str | None = None
    """Test on this data set's test rows, or on all its rows if it has no test set. It needs the same classes.
    """
    corrupt: Literal["noise", "blur", "rotate", "contrast"] | None = None
    """Damage the test inputs in this way. Rows take only `noise`."""
    strength: NonNegative | None = None
    """For `corrupt`: the noise's standard deviation, the blur's σ in pixels, the angle in degrees, or the
    share of the contrast that is removed.
    """
    attack: Literal["fgsm", "pgd"] | None = None
    """Attack a net or a machine in the L∞ norm."""
    epsilon: NonNegative | None = None
    """For `attack`, the most by which an input value may change."""
    steps: Count | None = None
    """For `pgd`, the number of steps (40)."""
    transform: str | None = None
    """Your own change of the test inputs, as `module:function`."""
    args: Arguments | None = None
    """Further arguments for `transform`."""
    temperature: Literal[True] | None = None
    """Calibrate a net's probabilities by temperature scaling, on its validation rows."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        given = self.model_dump(exclude_none=True)
        kinds = [key for key in given if key in _KINDS]
        if len(kinds) != 1:
            raise refuse(f"a test has exactly one of the keys {', '.join(_KINDS)}.", *kinds[1:2])
        for key in sorted(given.keys() - {self.kind, *_KINDS[self.kind]}):
            takes = " and ".join(_KINDS[self.kind]) or "no other key"
            raise refuse(f"'{self.kind}' takes {takes}.", key)
        for key in {"strength", "epsilon"}.intersection(_KINDS[self.kind]) - given.keys():
            raise refuse(f"'{self.kind}' needs the key '{key}'.")
        if self.attack == "fgsm" and self.steps:
            raise refuse("fgsm takes one step. For more, use pgd.", "steps")
        if self.corrupt == "contrast" and given["strength"] > 1:
            raise refuse("this is the share of the contrast that is removed, from 0 to 1.", "strength")
        if self.transform is not None and not is_import_path(self.transform):
            raise refuse(f"write this as module:function, not '{self.transform}'.", "transform")
        return self

    @property
    def kind(self) -> str:
        return next(key for key in _KINDS if getattr(self, key) is not None)

    def values(self) -> dict[str, Any]:
        """Return the keys that were given, with the default number of steps."""
        return ({"steps": PGD_STEPS} if self.attack == "pgd" else {}) | self.model_dump(exclude_none=True)
