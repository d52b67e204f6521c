"""Encodes free text as the class scores of a linear SVM on its TF-IDF vector.

The terms are hashed words, word bigrams, and character 3-grams and 4-grams. Model files store three arrays
under these names: `terms` has the hashes in use, `rarity` their inverse document frequencies (IDF), and
`planes` the SVM's weights.
"""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from marginlab.features.out_of_fold import FOLDS, Folds, drop_redundant_class
from marginlab.features.sparse import select_features
from marginlab.readers.tables.columns import Texts
from marginlab.readers.tables.ids import is_id_name

# These scripts are written without spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Model files store the hashes, so the tokenisation and the hashing are part of their format.
_HASHES = 2**20
_HASHING = {"n_features": _HASHES, "alternate_sign": False, "norm": None, "binary": True, "dtype": np.float32}
_WORDS = {"token_pattern": rf"[^\W{_UNSPACED}]+|\S", "ngram_range": (1, 2)}
_CHARACTER_NGRAMS = {"analyzer": "char_wb", "ngram_range": (3, 4)}
# These limits bound the memory. Rows beyond them are scored, but not trained on.
_MOST_CHARACTERS, _MOST_ROWS, _MOST_WEIGHTS, _CHARACTERS_AT_ONCE = 8_000_000, 50_000, 1_000_000, 1_000_000
_SAMPLE, _DIGITS = 2_000, re.compile(r"\d+")


def are_identifiers(column: Texts) -> bool:
    """Return whether the column holds row ids, such as P0017, rather than text.

    Ids must not be scored, since their digits would leak the label in a table that is sorted by class.
    """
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
    """The SVMs of one text column, one for each fold. New rows are scored with their mean weights.

    `out_of_fold` has each training row's scores, from the SVM that was trained on the other folds.
    """

    def __init__(self, column: Texts, folds: Folds) -> None:
        lengths = np.array(list(map(len, column.spellings)))[column.codes]
        shuffled = np.random.default_rng(0).permutation(len(lengths))[:_MOST_ROWS]
        sample = np.sort(shuffled[: max(100, lengths[shuffled].cumsum().searchsorted(_MOST_CHARACTERS))])
        present, rows = np.unique(column.codes[sample], return_inverse=True)
        counts = _counts([column.spellings[at] for at in present])[rows]
        terms, document_counts = np.unique(counts.indices, return_counts=True)
        classes = len(folds.prior)
        most = max(1, min(np.count_nonzero(document_counts > 1), _MOST_WEIGHTS // classes))
        kept = np.sort(np.argsort(-document_counts, kind="stable")[:most])
        self._terms = terms[kept]
        self._idf = (1 + np.log((1 + len(sample)) / (1 + document_counts[kept]))).astype(np.float32)
        X, y, fold = _tf_idf(counts, self._terms, self._idf), folds.y[sample], folds.fold[sample]
        self._planes = np.stack(
            [_svm_weights(X[fold != each], y[fold != each], classes) for each in range(FOLDS)]
        )
        self.out_of_fold = np.empty((len(lengths), classes), np.float32)
        for each, planes in enumerate(self._planes):
            self.out_of_fold[sample[fold == each]] = X[fold == each] @ planes[:-1] + planes[-1]
            if len(rest := np.setdiff1d(np.flatnonzero(folds.fold == each), sample)):
                self.out_of_fold[rest] = features(column.take(rest), self._terms, self._idf, planes)

    def arrays_and_features(self) -> tuple[dict[str, np.ndarray], np.ndarray]:
        """Return the arrays that `features` needs, and the training rows' out-of-fold features."""
        planes = drop_redundant_class(self._planes.mean(axis=0))
        return {"terms": self._terms, "rarity": self._idf, "planes": planes}, drop_redundant_class(
            self.out_of_fold
        )


def features(column: Texts, terms: np.ndarray, rarity: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Return the SVM's class scores for each cell."""
    present, rows = np.unique(column.codes, return_inverse=True)
    batches = _batches([column.spellings[at] for at in present])
    return (
        np.vstack([_tf_idf(_counts(texts), terms, rarity) @ planes[:-1] for texts in batches])[rows]
        + planes[-1]
    )


def _batches(texts: list[str]) -> Iterator[list[str]]:
    numbers = np.cumsum([len(text) + 1 for text in texts]) // _CHARACTERS_AT_ONCE
    for part in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(numbers)) + 1):
        yield texts[part[0] : part[-1] + 1]


def _counts(texts: Sequence[str]) -> Any:
    """Return a sparse 0/1 matrix of the terms in each text: first the words, then the character n-grams."""
    from sklearn.feature_extraction.text import HashingVectorizer

    texts = [unicodedata.normalize("NFKC", text) for text in texts]
    hashers = (HashingVectorizer(**terms, **_HASHING) for terms in (_WORDS, _CHARACTER_NGRAMS))
    return sparse.hstack([hasher.transform(texts) for hasher in hashers], format="csr")


def _tf_idf(counts: Any, terms: np.ndarray, idf: np.ndarray) -> Any:
    """Return the TF-IDF vectors. A row's words and its character n-grams are each scaled to unit length."""
    X = select_features(counts, terms)
    halves = 2 * np.repeat(np.arange(X.shape[0]), np.diff(X.indptr)) + (terms[X.indices] >= _HASHES)
    values = idf[X.indices]
    values /= np.sqrt(np.bincount(halves, values**2))[halves]
    return sparse.csr_matrix((values, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)


def _svm_weights(X: Any, y: np.ndarray, classes: int) -> np.ndarray:
    """Train a linear SVM. Return a column of weights for each class, with the intercept last."""
    from sklearn.svm import LinearSVC

    planes = np.zeros((X.shape[1] + 1, classes), np.float32)
    planes[-1] = -1
    if len(seen := np.unique(y)) > 1:
        with warnings.catch_warnings(action="ignore"):  # The scores are useful without full convergence.
            svm = LinearSVC(C=0.25, dual=True, tol=0.1, max_iter=30, random_state=0).fit(X, y)
        found = np.vstack([svm.coef_.T, svm.intercept_])
        planes[:, seen] = found if len(seen) > 2 else found * [-1, 1]
    return planes
