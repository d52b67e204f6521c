"""What every section of `params.yaml` is built from."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import PydanticCustomError

from marginlab._user_code import storable

_REALLY_CLOSE, _MOST_LISTED = 0.75, 100


def refuse(message: str, *key: str | int) -> PydanticCustomError:
    """An error about `key`, a path below the section that is being checked."""
    return PydanticCustomError("setting", "{message}", {"message": message, "key": key})


def unknown(what: str, given: object, valid: Iterable[str]) -> str:
    """One valid choice if it is really close, and otherwise a list of them."""
    choices = {choice.lower(): choice for choice in valid}
    typed = str(given).lower()
    completions = [choice for choice in choices if choice.startswith(typed)]
    nearest = difflib.get_close_matches(typed, choices, n=1, cutoff=_REALLY_CLOSE)
    if nearest := nearest or (completions if len(completions) == 1 else []):
        advice = f"The nearest valid one is '{choices[nearest[0]]}'."
    elif len(choices) > _MOST_LISTED:
        advice = f"The {len(choices):,} valid ones begin with {', '.join(list(choices.values())[:3])}."
    else:
        advice = f"The valid ones are {', '.join(choices.values())}." if choices else "None is defined."
    return f"unknown {what} '{given}'. {advice}"


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise refuse(f"expected a number, not {str(value).lower()}.")
    return value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: list[Any]) -> list[Any]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise refuse(f"'{value}' is listed twice.", index)
    return values


def _one_error(value: Any, check: ValidatorFunctionWrapHandler) -> Any:
    """For a value of one of several types. Pydantic would name each alternative as if it were a key."""
    try:
        return check(value)
    except ValidationError as error:
        problems = [problem for problem in error.errors() if problem["type"] != "literal_error"]
        cause = problems[-1 if isinstance(value, list) else 0]["msg"].replace("Input should", "must")
        shown = "" if isinstance(value, bool) and problems[0]["type"] == "setting" else f", not {value!r}"
        raise refuse(f"{cause.rstrip('.')}{shown}.") from None


ONE_ERROR = WrapValidator(_one_error)
NUMBER = BeforeValidator(_not_boolean)
Count = Annotated[int, Field(ge=1), NUMBER]
Natural = Annotated[int, Field(ge=0), NUMBER]
Real = Annotated[float, NUMBER]
Positive = Annotated[float, Field(gt=0), NUMBER]
NonNegative = Annotated[float, Field(ge=0), NUMBER]
Share = Annotated[float, Field(ge=0, le=1), NUMBER]
ShareBelowOne = Annotated[float, Field(ge=0, lt=1), NUMBER]
# "auto" leaves a value to the data.
CountOrAuto = Annotated[Count | Literal["auto"], ONE_ERROR]
FoldsOrAuto = Annotated[Annotated[int, Field(ge=2), NUMBER] | Literal["auto"], ONE_ERROR]
SwitchOrAuto = Annotated[bool | Literal["auto"], ONE_ERROR]
# Of a function or class that the user names.
STORABLE = BeforeValidator(storable)
Arguments = Annotated[dict[str, JsonValue], STORABLE]
SEVERAL = (Field(min_length=1), BeforeValidator(as_list), AfterValidator(_distinct))


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise refuse(unknown("key", key, cls.model_fields), key)
        return given

    @classmethod
    def checked(cls, key: str, value: Any) -> Any:
        """One key's value as the section would hold it, whatever its other keys are."""
        field = cls.model_fields[key]
        kind: Any = Annotated[field.annotation, *field.metadata] if field.metadata else field.annotation
        return TypeAdapter(kind, config=ConfigDict(allow_inf_nan=False)).validate_python(value)

    def given(self) -> dict[str, Any]:
        """The values that the user wrote, without the defaults."""
        return {key: value for key, value in self if key in self.model_fields_set}


class Presets(Section):
    """A method's settings, in two presets: the fields' defaults are the papers' values, and `AUTO` has those
    that `fit` takes instead."""

    AUTO: ClassVar[Mapping[str, Any]] = {}
    NEUTRAL: ClassVar[Mapping[str, Any]] = {}
    """What a run's id leaves out. Never change one. A new key gets the value that keeps the old behaviour."""

    preset: Literal["paper", "auto"] = "paper"
    """Where the keys that you leave out get their values: from the papers, or as in `marginlab fit`."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From what the user wrote in a section, which may hold other methods' keys too."""
        own = {key: value for key, value in given.items() if key in cls.model_fields and value is not None}
        return cls.model_validate({**cls.AUTO, **own} if given.get("preset") == "auto" else own)

    @classmethod
    def distinctive(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        neutral = cls.NEUTRAL
        return {key: value for key, value in settings.items() if key not in neutral or value != neutral[key]}

    def values(self) -> dict[str, Any]:
        return {key: value for key, value in self if key != "preset"}
