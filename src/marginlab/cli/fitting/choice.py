"""From the options of `fit` to a method and its settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, YAMLError

from marginlab import methods
from marginlab._errors import InputError
from marginlab.methods.schema import as_list
from marginlab.methods.work import Options, Settings
from marginlab.readers.dataset import Part
from marginlab.study.settings.schema import METHOD_SECTIONS

_FOR_PIXELS, _FOR_ROWS = "ce+lm", "gamm-ensemble"
# The ensemble has no one lambda or number of epochs.
_FOR_ROWS_WITH_OPTIONS = "gamm-tuned"


@dataclass(frozen=True)
class Choice:
    """What to train, as it was typed. `assignments` are the KEY=VALUE of each `--set`."""

    name: str | None
    options: Options
    assignments: Sequence[str] = ()
    backbone: str | None = None
    balanced: bool = False
    calibrate: bool = True

    def check(self) -> None:
        """What can be refused before the data is read."""
        if self.name is not None:
            self.options_for(self.method(pixels=False))

    def method(self, *, pixels: bool) -> methods.Method:
        if self.name is not None:
            return methods.get(self.name if ":" in self.name else self.name.lower())
        if pixels:
            return methods.get(_FOR_PIXELS)
        is_plain = self.options.alpha is None and self.options.epochs is None
        return methods.get(_FOR_ROWS if is_plain else _FOR_ROWS_WITH_OPTIONS)

    def options_for(self, method: methods.Method) -> Options:
        options = replace(self.options, settings=_checked(method, _nested(self.assignments)))
        if self.backbone and not method.resolve(dict(METHOD_SECTIONS[method.section]()), None).wants_gpu:
            return replace(options, device="cpu")
        return options

    def settings(self, method: methods.Method, part: Part) -> Settings:
        balance = {"balanced": True} if self.balanced else {}
        return method.fit_settings(self.options_for(method), part) | balance

    def warn_of_idle_settings(self, method: methods.Method, part: Part, say: Callable[[str], None]) -> None:
        settings = self.settings(method, part)
        for assignment in self.assignments:
            without = replace(self, assignments=[other for other in self.assignments if other != assignment])
            try:
                if without.settings(method, part) == settings:
                    say(f"warning: --set {assignment} changes nothing for {method.name}.")
            except InputError:  # the others need this one
                continue


def _nested(assignments: Sequence[str]) -> Settings:
    """`a.b=1` is `{a: {b: 1}}`. Values are YAML, as in params.yaml."""
    given: Settings = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        *parents, last = path = key.strip().split(".")
        if not (equals and all(path)):
            raise InputError(f"--set takes KEY=VALUE, not '{assignment}'.")
        try:
            value = None if text == "None" else YAML(typ="safe", pure=True).load(text)
        except YAMLError:
            raise InputError(
                f"--set {assignment}: the value is not YAML, such as 2, text or [1, 2]."
            ) from None
        place: Any = given
        for parent in parents:
            place = place.setdefault(parent, {}) if isinstance(place, dict) else place
        if not isinstance(place, dict) or last in place:
            raise InputError(f"--set gives {key} twice.")
        place[last] = value
    return given


def _checked(method: methods.Method, given: Settings) -> Settings:
    """A bare key is an argument if the method takes any, and otherwise a key of its section."""
    in_section, extras = _mapping(given, method.section), {}
    if method.takes_arguments:
        grid = {key: as_list(values) for key, values in _mapping(given, "tune").items()}
        if not all(grid.values()):
            raise InputError("--set tune: each argument needs at least one candidate.")
        arguments = _mapping(given, "args") | given
        extras = {key: value for key, value in (("args", arguments), ("tune", grid)) if value}
    else:
        in_section |= given
    section = METHOD_SECTIONS[method.section]
    for key in in_section:
        owners = [name for name, other in METHOD_SECTIONS.items() if key in other.model_fields]
        if owners and method.section not in owners:
            raise InputError(
                f"--set {key} is for {owners[0]}, not for {method.name}. Choose one with --method."
            )
        if refusal := method.refusal(key):
            raise InputError(f"--set {key}: {refusal}")
    try:
        return section.model_validate(in_section).given() | extras
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, (*problem["loc"], *problem.get("ctx", {}).get("key", ()))))
        raise InputError(f"--set {key}: {problem['msg'].replace('Input should', 'must')}") from None


def _mapping(given: Settings, key: str) -> Settings:
    """Takes the key out of `given`."""
    if not isinstance(found := given.pop(key, {}), dict):
        raise InputError(f"--set {key} needs a key within it, as in {key}.NAME=VALUE.")
    return found
