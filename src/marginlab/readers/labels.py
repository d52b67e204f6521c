"""Labels as written, and the classes that they stand for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from marginlab._words import count_of
from marginlab.readers import limits, words
from marginlab.readers.request import Place, Request, listing, numbered_row, quote

NO_LABEL = words.UNKNOWN

_NEVER_CLASSES = {"?", "n/a", "#n/a", "<na>", "nan", "\\n"}

LabelType = Literal["bool", "int", "float", "str"]


@dataclass(frozen=True)
class Labels:
    """Row i has the label `spellings[codes[i]]`."""

    spellings: list[str]
    codes: np.ndarray
    place: Place

    @classmethod
    def of(cls, values: np.ndarray, place: Place = numbered_row) -> "Labels":
        distinct, codes = np.unique(values, return_inverse=True)
        return cls([str(value) for value in distinct], codes, place)


def classify(labels: Labels, request: Request) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes, and each row's index among them or NO_LABEL. The training set's classes come first."""
    known = request.like.classes if request.like else ()
    spellings = _without_missing_marks(labels.spellings, known)
    if known:
        spellings = respelt(spellings, known, "among the labels", request)
    groups = words.group_spellings(spellings, np.bincount(labels.codes, minlength=len(spellings)))
    if len(groups) > limits.CLASSES:
        raise request.error(
            f"there are {len(groups):,} different labels, above the limit of {limits.CLASSES:,} classes. "
            "Labels must be classes, not measurements or ids."
        )
    found = list(map(words.usual_spelling, groups.values()))
    new = [name for name, at in zip(found, words.positions(found, known), strict=True) if at == words.UNKNOWN]
    are_numbers = all(map(words.PLAIN_NUMBER.fullmatch, new))
    classes = (*known, *sorted(sorted(new), key=float if are_numbers else str))
    for group in groups.values():
        if len(group) > 1:
            request.say(f"the labels {listing(sorted(group))} are taken as one class.")
    if doubtful := [name for name in new if words.is_missing(name)]:
        request.warn(f"the label {listing(doubtful)} is taken as a class. If it means unknown, delete it.")
    warn_of_twin_codes(new, "classes", request)
    return classes, words.positions(spellings, classes)[labels.codes]


def optional_labels(labels: Labels | None, request: Request) -> tuple[tuple[str, ...], np.ndarray | None]:
    """The classes and each row's index among them. A file to predict may lack some labels, or all."""
    if labels is None:
        return (), None
    classes, indices = classify(labels, request)
    if request.like is None:
        require_every_label(labels, indices, request)
    elif gaps := int((indices == NO_LABEL).sum()):
        if gaps < len(indices):
            place = labels.place(int(indices.argmin()))
            request.warn(f"the labels are not used: {count_of(gaps, 'row')} without one, first at {place}.")
        return (), None
    elif unknown := classes[len(request.like.classes) :]:
        request.warn(f"the label {listing(unknown)} is no class of the training set.")
    return classes, indices


def respelt(texts: list[str], known: Sequence[str], where: str, request: Request) -> list[str]:
    """A later file's texts, with the training set's spelling wherever there is no doubt of it."""
    if changes := words.respellings(texts, known):
        request.say(f"{where}, {listing(changes, 3)} is read as {listing(changes.values(), 3)}.")
    return [changes.get(text, text) for text in texts]


def warn_of_twin_codes(names: Sequence[str], what: str, request: Request) -> None:
    by_number: dict[str, list[str]] = {}
    for name in names:
        by_number.setdefault(words.number_key(name) or name, []).append(name)
    if twins := next((alike for alike in by_number.values() if len(alike) > 1), None):
        request.warn(
            f"{listing(sorted(twins))} are taken as different {what}. If they are one, spell them alike."
        )


def group_indices(groups: Labels | None, request: Request) -> np.ndarray | None:
    if groups is None:
        return None
    keys = {text: None if words.is_missing(text) else words.value_key(text) for text in groups.spellings}
    index = {key: at for at, key in enumerate(dict.fromkeys(keys.values()))}
    indices = np.array([index[keys[text]] for text in groups.spellings], np.int64)[groups.codes]
    if None in index:
        place = groups.place(int(np.argmax(indices == index[None])))
        raise request.error("this row has no group. Give it one, if need be one of its own.", place)
    return indices


def shared_groups(test: Labels, train: Labels) -> list[str]:
    return [
        test.spellings[at] for at in np.flatnonzero(words.positions(test.spellings, train.spellings) >= 0)
    ]


def require_every_label(labels: Labels, indices: np.ndarray, request: Request) -> None:
    if len(rows := np.flatnonzero(indices == NO_LABEL)):
        written = words.tidy(labels.spellings[labels.codes[rows[0]]])
        raise request.error(
            f"the label is {quote(written) if written else 'empty'} ({count_of(len(rows), 'such row')}). "
            "Give every row of data a label, and delete rows of units or notes.",
            labels.place(rows[0]),
        )


def class_array(classes: Sequence[str], label_type: LabelType | None = None) -> np.ndarray:
    """Without a type, integers if every class is a whole number, and text otherwise."""
    if label_type:
        return np.array(classes) == "True" if label_type == "bool" else np.array(classes).astype(label_type)
    whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in classes)
    return np.array([int(name) for name in classes], np.int64) if whole else np.array(classes)


def _without_missing_marks(spellings: list[str], known: Sequence[str]) -> list[str]:
    """Among numbers, `NA` marks a gap. Among words it may be North America, but `?` is never a class."""
    if known:
        keys = set(map(words.value_key, known))
        return [
            "" if words.is_missing(text) and words.value_key(text) not in keys else text for text in spellings
        ]
    if all(words.is_missing(text) or words.number_key(text) for text in spellings):
        return ["" if words.is_missing(text) else text for text in spellings]
    return ["" if words.tidy(text).casefold() in _NEVER_CLASSES else text for text in spellings]
