"""Text as the class scores of a linear SVM on its words, pairs of words and runs of letters."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from marginlab.features.out_of_fold import FOLDS, Folds, informative
from marginlab.features.sparse import select_features
from marginlab.readers.tables.columns import Texts
from marginlab.readers.tables.row_numbers import is_id_name

# Scripts without spaces, in which each character counts as a word. The hashing is part of the model file's
# format.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_HASHING: dict[str, Any] = {"alternate_sign": False, "norm": None, "binary": True, "dtype": np.float32}
_WORDS = HashingVectorizer(token_pattern=rf"[^\W{_UNSPACED}]+|\S", ngram_range=(1, 2), **_HASHING)
_LETTERS = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 4), **_HASHING)
# These bound the memory. The rows beyond them are scored, but not trained on.
_MOST_CHARACTERS, _MOST_ROWS, _MOST_WEIGHTS, _CHARACTERS_AT_ONCE = 8_000_000, 50_000, 1_000_000, 1_000_000
_SAMPLE, _DIGITS = 2_000, re.compile(r"\d+")


def are_identifiers(column: Texts) -> bool:
    """Codes that name the rows. Their digits would give away the order of a table that is sorted by class."""
    present = np.unique(column.codes)
    texts = [column.spellings[at].strip() for at in present[:: len(present) // _SAMPLE + 1]]
    if column.kept or 2 * len(present) <= len(column.codes):
        return False
    codes = sum(" " not in text and text.isascii() and bool(_DIGITS.search(text)) for text in texts)
    forms = {_DIGITS.sub("", text) for text in texts}
    is_numbered = 20 * len(forms) < len(texts) and max(len(form.split()) for form in forms) < 3
    is_prose = 2 * sum(text.count(" ") > 1 for text in texts) > len(texts)
    return (is_id_name(column.name) and not is_prose) or 2 * codes > len(texts) or is_numbered


class WordScores:
    """`out_of_fold` has each training row's scores, from a machine that was trained on the other folds."""

    def __init__(self, column: Texts, folds: Folds) -> None:
        lengths = np.array(list(map(len, column.spellings)))[column.codes]
        shuffled = np.random.default_rng(0).permutation(len(lengths))[:_MOST_ROWS]
        sample = np.sort(shuffled[: max(100, lengths[shuffled].cumsum().searchsorted(_MOST_CHARACTERS))])
        present, rows = np.unique(column.codes[sample], return_inverse=True)
        counts = _counts([column.spellings[at] for at in present])[rows]
        terms, holders = np.unique(counts.indices, return_counts=True)
        classes = len(folds.prior)
        most = max(1, min(np.count_nonzero(holders > 1), _MOST_WEIGHTS // classes))
        kept = np.sort(np.argsort(-holders, kind="stable")[:most])
        self._terms = terms[kept]
        self._rarity = (1 + np.log((1 + len(sample)) / (1 + holders[kept]))).astype(np.float32)
        X, y, fold = _weighted(counts, self._terms, self._rarity), folds.y[sample], folds.fold[sample]
        self._planes = np.stack([_planes(X[fold != each], y[fold != each], classes) for each in range(FOLDS)])
        self.out_of_fold = np.empty((len(lengths), classes), np.float32)
        for each, planes in enumerate(self._planes):
            self.out_of_fold[sample[fold == each]] = X[fold == each] @ planes[:-1] + planes[-1]
            if len(rest := np.setdiff1d(np.flatnonzero(folds.fold == each), sample)):
                self.out_of_fold[rest] = features(column.take(rest), self._terms, self._rarity, planes)

    def learnt(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """The arrays for `features`, and the training rows' features."""
        planes = informative(self._planes.mean(axis=0))
        return {"terms": self._terms, "rarity": self._rarity, "planes": planes}, informative(self.out_of_fold)


def features(column: Texts, terms: np.ndarray, rarity: np.ndarray, planes: np.ndarray) -> np.ndarray:
    present, rows = np.unique(column.codes, return_inverse=True)
    batches = _batches([column.spellings[at] for at in present])
    return (
        np.vstack([_weighted(_counts(texts), terms, rarity) @ planes[:-1] for texts in batches])[rows]
        + planes[-1]
    )


def _batches(texts: list[str]) -> Iterator[list[str]]:
    numbers = np.cumsum([len(text) + 1 for text in texts]) // _CHARACTERS_AT_ONCE
    for part in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(numbers)) + 1):
        yield texts[part[0] : part[-1] + 1]


def _counts(texts: Sequence[str]) -> Any:
    texts = [unicodedata.normalize("NFKC", text) for text in texts]
    return sparse.hstack([_WORDS.transform(texts), _LETTERS.transform(texts)], format="csr")


def _weighted(counts: Any, terms: np.ndarray, rarity: np.ndarray) -> Any:
    """Rare terms weigh more. A row's words and its letters each have the length 1."""
    X = select_features(counts, terms)
    halves = 2 * np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)) + (terms[X.indices] >= _WORDS.n_features)
    values = rarity[X.indices]
    values /= np.sqrt(np.bincount(halves, values**2))[halves]
    return sparse.csr_matrix((values, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def _planes(X: Any, y: np.ndarray, classes: int) -> np.ndarray:
    """A column for each class, with its intercept last."""
    from sklearn.svm import LinearSVC

    planes = np.zeros((X.shape[1] + 1, classes), np.float32)
    planes[-1] = -1
    if len(seen := np.unique(y)) > 1:
        with warnings.catch_warnings(action="ignore"):  # scores need no full convergence
            machine = LinearSVC(C=0.25, dual=True, tol=0.1, max_iter=30, random_state=0).fit(X, y)
        found = np.vstack([machine.coef_.T, machine.intercept_])
        planes[:, seen] = found if len(seen) > 2 else found * [-1, 1]
    return planes
