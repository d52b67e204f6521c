"""Encodes a whole table, and tells the user what was done with each column.

Numbers give one feature each, and text is one-hot encoded. Missing values are imputed, or marked by an
indicator feature. The derived features (see `blocks`) come last.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from marginlab._words import count_of
from marginlab.features import blocks, categories, drift, numbers
from marginlab.readers import limits
from marginlab.readers.request import listing
from marginlab.readers.schema import Column, DerivedFeatures, TableLayout
from marginlab.readers.tables.columns import Numbers, Texts, TypedColumns
from marginlab.readers.tables.ids import is_id_name
from marginlab.readers.tables.table import check_size

_FEATURES_AT_ONCE = 16
_ROW_NUMBER_REASON = "for numbering the rows. If it is a measurement, such as a year, name it with --keep"
_NOTICES = (
    ("the text in {} is encoded as one feature for each value.", lambda column: column.categories),
    (
        "the date in {} is encoded as days since 1970.",
        lambda column: column.kind == "date" and column.is_feature and column.step == 1,
    ),
    (
        "the date in {} is encoded as years from its median.",
        lambda column: column.kind == "date" and column.step != 1,
    ),
    (
        "{} is measured from its median, since float32 would blur its values.",
        lambda column: column.offset and (column.kind != "date" or column.step == 1),
    ),
    (
        "a few extreme cells in {} are drawn towards the others, so that scaling stays sound.",
        lambda column: column.tamed,
    ),
    (
        "a cell such as <0.5 in {} is read as its number, with a feature that marks it.",
        lambda column: column.marks_limits,
    ),
    ("whether a cell in {} is empty is a feature of its own.", lambda column: column.marks_gaps),
)


_BLOCK_NOTICES = {
    "calendar": "the weekday, season or hour in {} are features too.",
    "means": "each value in {} also stands for the classes of the training rows that have it.",
    "words": "the words in {} are scored for each class.",
}


def learn(
    table: TypedColumns,
    y: np.ndarray | None,
    derived: tuple[DerivedFeatures, ...] = (),
    *,
    robust: bool = True,
) -> TableLayout:
    """Learn how to encode each column. `derived` has the blocks that were chosen for the table.

    Without `robust`, numbers are left as they are (see `numbers.learn`), and a long table keeps as many
    categories as a short one.
    """
    request, columns = table.request, list(filter(None, table.columns))
    limit = categories.category_limit(table) if robust else limits.CATEGORIES
    outcomes = [_learn_column(column, y, table, robust, limit) for column in columns]
    for block in derived:
        if isinstance(outcomes[block.at], str):
            outcomes[block.at] = _for_blocks_alone(columns[block.at])
    # If every column would be left out, those that only seem to number the rows are used after all.
    if all(isinstance(outcome, str) for outcome in outcomes):
        outcomes = [
            numbers.learn(column, y, robust=robust)
            if isinstance(column, Numbers)
            and not column.excluded
            and not (table.named and is_id_name(column.name))
            else outcome
            for column, outcome in zip(columns, outcomes, strict=True)
        ]
        if counters := [outcome.name for outcome in outcomes if isinstance(outcome, Column)]:
            request.warn(f"{listing(counters)} seems to number the rows, but there is nothing else.")
    learned, reasons = [], dict[str, list[str]]()
    for column, outcome in zip(columns, outcomes, strict=True):
        if isinstance(outcome, str):
            reasons.setdefault(outcome, []).append(column.name)
        learned.append(Column(column.name, "unused") if isinstance(outcome, str) else outcome)
    for reason, names in reasons.items():
        request.say(f"left out {listing(names)}, {reason}.")
    for notice, applies in _NOTICES:
        if names := [column.name for column in learned if applies(column)]:
            request.say(notice.format(listing(names)))
    for kind, notice in _BLOCK_NOTICES.items():
        if names := [learned[block.at].name for block in derived if block.kind == kind]:
            request.say(notice.format(listing(names)))
    # A file of labels alone has no columns at all, and may still be read.
    if (learned or table.label) and all(column.kind == "unused" for column in learned):
        raise request.error("there is no column to learn from, besides the label.")
    return TableLayout(
        tuple(learned), table.named, table.label, table.label_position, table.decimal_mark, blocks=derived
    )


def refit_columns(table: TypedColumns, earlier: TableLayout) -> TableLayout:
    """Refit the medians, ranges and categories on these rows, for just the columns that `earlier` uses."""
    learned, limit = [], categories.category_limit(table)
    for column, found in zip(earlier.columns, table.columns, strict=True):
        if isinstance(found, Texts) and column.categories:
            column = replace(
                column, categories=categories.most_frequent(found, max(limit, len(column.categories)))
            )
        elif isinstance(found, Numbers) and column.kind != "unused":
            again = numbers.learn(found)
            assert isinstance(again, Column)
            column = replace(column, median=again.median, span=again.span, lowest=again.lowest)
        learned.append(column)
    return replace(earlier, columns=tuple(learned))


def encode(
    table: TypedColumns, layout: TableLayout, block_features: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    """Return the table's feature matrix.

    `block_features` replaces the features that the blocks would compute. Training rows get their out-of-fold
    features this way.
    """
    width = len(layout.feature_names())
    check_size(len(table), width, table.request)
    if table.request.like:
        drift.check_later(table, layout)
    X, features = np.empty((len(table), width), np.float32), _plain_features(table, layout)
    # Writing one feature at a time would fetch every row from memory again and again.
    for first in range(0, width + 1, _FEATURES_AT_ONCE):
        if batch := list(islice(features, _FEATURES_AT_ONCE)):
            X[:, first : first + len(batch)] = np.array(batch, np.float32).T
    if block_features is None:
        block_features = [
            blocks.features(block, column) for block in layout.blocks if (column := table.columns[block.at])
        ]
    end = width
    for derived in reversed(block_features):
        start = end - derived.shape[1]
        X[:, start:end] = derived
        end = start
    return X


def _for_blocks_alone(column: Numbers | Texts) -> Column:
    """Describe a column that is used only through its derived features."""
    if isinstance(column, Texts):
        return Column(column.name, "text")
    return Column(column.name, column.kind, day_first=column.day_first, zoned=column.zoned, is_feature=False)


def _learn_column(
    column: Numbers | Texts, y: np.ndarray | None, table: TypedColumns, robust: bool, limit: int
) -> Column | str:
    """Return how to encode the column, or the reason to leave it out."""
    if column.excluded:
        return column.excluded
    if isinstance(column, Texts):
        return categories.learn(column, y, table.request, limit)
    return _ROW_NUMBER_REASON if column.numbers_the_rows else numbers.learn(column, y, robust=robust)


def _plain_features(table: TypedColumns, layout: TableLayout) -> Iterator[np.ndarray]:
    """Yield the plain features one at a time, in the layout's order, and then report the imputed cells."""
    request, imputed = table.request, dict[str, int]()
    # A block also encodes values that have no one-hot feature, so its column needs no warning about them.
    derived, quiet = {block.at for block in layout.blocks}, replace(request, notify=lambda notice: None)
    for at, (column, found) in enumerate(zip(layout.columns, table.columns, strict=True)):
        if found is None or not column.feature_names():
            continue
        if isinstance(found, Texts):
            indices, empty = categories.indices(
                found, column, quiet if at in derived and column.unknown else request
            )
            for first in range(0, len(column.categories), _FEATURES_AT_ONCE):
                yield from (
                    np.arange(len(column.categories))[first : first + _FEATURES_AT_ONCE, None] == indices
                )
        else:
            feature, empty = numbers.encode(found.values, column)
            yield feature
        if column.marks_gaps:
            yield empty
        if column.marks_limits and isinstance(found, Numbers):
            yield np.zeros(len(table)) if found.limits is None else found.limits
        if (gaps := np.count_nonzero(empty)) and not (column.kind == "text" and column.marks_gaps):
            imputed[column.name] = int(gaps)
    unchecked = {column.name for column in layout.columns if column.gaps is None}
    if all_empty := [name for name, gaps in imputed.items() if gaps == len(table) > 1 and name in unchecked]:
        request.warn(f"every cell in {listing(all_empty)} is empty, which was not so in training.")
    if imputed:
        request.say(
            f"filled {count_of(sum(imputed.values()), 'empty cell')} in {listing(imputed)} "
            "with the training rows' median or most frequent text."
        )
