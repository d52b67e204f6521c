"""The compiled SGD step and scoring.

A plane w is stored as v = λ(t + 1)w. The shrinking of every plane at every step then disappears, an update
adds ±x, and the margin is violated when own - rival < λt. A score adds its terms in the order of the
features, so dense and sparse rows give the same bits.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from marginlab._jit import inlined
from marginlab._simd import (
    block_operations,
    largest,
    maximum,
    minimum,
    multiply_add,
    prefetch,
    smallest,
    store,
    where_equal,
)
from marginlab.svm._jit import LANES, kernel, load, splat
from marginlab.svm._layout import (
    ASSIGNED,
    GROUP,
    ONLINE,
    REASSIGN,
    CsrArrays,
    Examples,
    Floats,
    Ints,
    Planes,
    Rule,
)
from marginlab.svm._random import clone_draw

NONE = -1
OVERFLOW = -2
_LAST_RANK = 2**31 - 1
_LINE = 16  # float32 values in a cache line
_load_four, _add_scaled, _store_four = block_operations(1, 4, LANES)


@inlined
def _score_tile(
    X: Floats, rows: tuple[int, ...], v: Floats, floor: Floats, bias: float, p: int, q: int, scores: Floats
) -> None:
    """Score four rows against the two vectors of planes at slots p and q, with all sums in registers."""
    width, slots = X.shape[1], v.shape[1]
    constant = splat(np.float32(bias))
    p0 = p1 = p2 = p3 = multiply_add(constant, load(v, width * slots + p), load(floor, p))
    q0 = q1 = q2 = q3 = multiply_add(constant, load(v, width * slots + q), load(floor, q))
    x0, x1, x2, x3 = X[rows[0]], X[rows[1]], X[rows[2]], X[rows[3]]
    for j in range(width):
        vp, vq = load(v, j * slots + p), load(v, j * slots + q)
        a, b, c, d = splat(x0[j]), splat(x1[j]), splat(x2[j]), splat(x3[j])
        p0, q0 = multiply_add(a, vp, p0), multiply_add(a, vq, q0)
        p1, q1 = multiply_add(b, vp, p1), multiply_add(b, vq, q1)
        p2, q2 = multiply_add(c, vp, p2), multiply_add(c, vq, q2)
        p3, q3 = multiply_add(d, vp, p3), multiply_add(d, vq, q3)
    store(scores, p, p0)
    store(scores, q, q0)
    store(scores, slots + p, p1)
    store(scores, slots + q, q1)
    store(scores, 2 * slots + p, p2)
    store(scores, 2 * slots + q, q2)
    store(scores, 3 * slots + p, p3)
    store(scores, 3 * slots + q, q3)


@inlined
def _score_wide_tile(
    X: Floats, rows: tuple[int, ...], v: Floats, floor: Floats, bias: float, p: int, scores: Floats
) -> None:
    """Score four rows against four adjacent vectors of planes, for which AVX-512 has the registers."""
    width, slots = X.shape[1], v.shape[1]
    s0 = s1 = s2 = s3 = _add_scaled(_load_four(floor, p, 0), np.float32(bias), v, width * slots + p, 0)
    x0, x1, x2, x3 = X[rows[0]], X[rows[1]], X[rows[2]], X[rows[3]]
    for j in range(width):
        at = j * slots + p
        s0, s1 = _add_scaled(s0, x0[j], v, at, 0), _add_scaled(s1, x1[j], v, at, 0)
        s2, s3 = _add_scaled(s2, x2[j], v, at, 0), _add_scaled(s3, x3[j], v, at, 0)
    _store_four(scores, p, 0, s0)
    _store_four(scores, slots + p, 0, s1)
    _store_four(scores, 2 * slots + p, 0, s2)
    _store_four(scores, 3 * slots + p, 0, s3)


@inlined
def _score_dense(
    X: Floats, rows: tuple[int, ...], v: Floats, floor: Floats, bias: float, n_planes: int, scores: Floats
) -> None:
    p = 0
    while LANES == 16 and p + 3 * LANES < n_planes:
        _score_wide_tile(X, rows, v, floor, bias, p, scores)
        p += 4 * LANES
    while p < n_planes:
        _score_tile(X, rows, v, floor, bias, p, p + LANES if p + LANES < n_planes else p, scores)
        p += 2 * LANES


@inlined
def _score_sparse(
    X: CsrArrays, row: int, v: Floats, floor: Floats, bias: float, n_planes: int, scores: Floats
) -> None:
    slots = v.shape[1]
    constant = splat(np.float32(bias))
    for p in range(0, n_planes, LANES):
        store(scores, p, multiply_add(constant, load(v, v.size - slots + p), load(floor, p)))
    stop = X.indptr[row + 1]
    for k in range(X.indptr[row], stop):
        x, at = splat(X.data[k]), X.indices[k] * slots
        ahead = X.indices[min(k + 4, stop - 1)] * slots
        for p in range(0, n_planes, LANES):
            prefetch(v, ahead + p)
            store(scores, p, multiply_add(x, load(v, at + p), load(scores, p)))


@inlined
def _raised(best: Any, score: Any, owner: Any, target: Any) -> Any:
    """The best scores so far within the target class and outside it, lane by lane, after one more vector."""
    lowest = splat(np.float32(-np.inf))
    return (
        maximum(where_equal(owner, target, score, lowest), best[0]),
        maximum(where_equal(owner, target, lowest, score), best[1]),
    )


@inlined
def _best_scores(planes: Planes, scores: Floats, y: int) -> tuple[float, float]:
    """The best score within class y and outside it."""
    lowest, target = splat(np.float32(-np.inf)), splat(np.int32(y))
    best, p = (lowest, lowest), 0
    while p < planes.first[-1]:
        best = _raised(best, load(scores, p), load(planes.owner, p), target)
        p += LANES
    return largest(best[0]), largest(best[1])


@inlined
def _best_scores_of_group(planes: Planes, scores: Floats, target: Ints, rows: tuple[int, ...]) -> Any:
    """`_best_scores` of four rows in one walk, whose eight maxima do not wait for each other."""
    lowest, slots = splat(np.float32(-np.inf)), scores.shape[1]
    a = b = c = d = (lowest, lowest)
    ya, yb = splat(target[rows[0]]), splat(target[rows[1]])
    yc, yd = splat(target[rows[2]]), splat(target[rows[3]])
    p = 0
    while p < planes.first[-1]:
        owner = load(planes.owner, p)
        a, b = _raised(a, load(scores, p), owner, ya), _raised(b, load(scores, slots + p), owner, yb)
        c, d = (
            _raised(c, load(scores, 2 * slots + p), owner, yc),
            _raised(d, load(scores, 3 * slots + p), owner, yd),
        )
        p += LANES
    return (
        (largest(a[0]), largest(a[1])),
        (largest(b[0]), largest(b[1])),
        (largest(c[0]), largest(c[1])),
        (largest(d[0]), largest(d[1])),
    )


@inlined
def _best_slots(
    planes: Planes, scores: Floats, y: int, own_score: float, rival_score: float
) -> tuple[int, int]:
    """The first planes to reach those two scores."""
    own = rival = last = splat(np.int32(_LAST_RANK))
    target = splat(np.int32(y))
    p = 0
    while p < planes.first[-1]:
        owner = load(planes.owner, p)
        best = where_equal(owner, target, splat(own_score), splat(rival_score))
        rank = where_equal(load(scores, p), best, load(planes.rank, p), last)
        own = minimum(where_equal(owner, target, rank, last), own)
        rival = minimum(where_equal(owner, target, last, rank), rival)
        p += LANES
    return int(planes.slot_at[smallest(own)]), int(planes.slot_at[smallest(rival)])


@inlined
def _slot_of(planes: Planes, y: int, serial: int) -> int:
    """Where class y keeps the plane with this serial number, if it has not been pruned."""
    for rank in range(planes.first[y], planes.first[y + 1]):
        if planes.serial[planes.slot_at[rank]] == serial:
            return planes.slot_at[rank]
    return NONE


@inlined
def _new_plane(planes: Planes, y: int, twin: int) -> int:
    """Give class y a last plane: a copy of the one in slot `twin`, or zeros."""
    slot, rank = planes.first[-1], planes.first[y + 1]
    for later in range(slot, rank, -1):
        planes.slot_at[later] = planes.slot_at[later - 1]
        planes.rank[planes.slot_at[later]] = later
    for later in range(y + 1, len(planes.first)):
        planes.first[later] += 1
    planes.slot_at[rank], planes.rank[slot] = slot, rank
    planes.floor[slot], planes.owner[slot], planes.serial[slot] = 0, y, planes.made[0]
    planes.made[0] += 1
    if twin != NONE:
        for j in range(len(planes.v)):
            planes.v[j, slot] = planes.v[j, twin]
        for j in range(len(planes.shadow)):
            planes.shadow[j, slot] = planes.shadow[j, twin]
    return slot


@inlined
def _decide(
    planes: Planes,
    rule: Rule,
    examples: Examples,
    row: int,
    scores: Floats,
    best: tuple[float, float],
    t: int,
) -> tuple[int, int, int]:
    """Step t short of its arithmetic: the slot that loses the row, and up to two that gain it.

    `best` is what `_best_scores` gives for the row.
    """
    y = examples.target[row]
    best_score, rival_score = best
    if not abs(best_score - rival_score) < np.inf:
        return OVERFLOW, NONE, NONE

    own_score, assigned = best_score, NONE
    if rule.phase == ASSIGNED:
        assigned = _slot_of(planes, y, examples.assigned[row])
        if assigned != NONE:
            own_score = scores[assigned]
    violated = np.float64(own_score) - np.float64(rival_score) < rule.alpha * t
    records = rule.phase != ONLINE and rule.phase != ASSIGNED
    if not (violated or records):
        return NONE, NONE, NONE

    own, rival = _best_slots(planes, scores, y, best_score, rival_score)
    if records:
        examples.assigned[row] = planes.serial[own]
        if rule.phase == REASSIGN or not violated:
            return NONE, NONE, NONE
    if assigned != NONE:
        own = assigned
    if not rule.grows:
        return rival, own, NONE

    newborn = NONE
    reserve_wins = best_score <= 0
    if planes.first[y + 1] - planes.first[y] < rule.max_planes:
        clones = (own_score > 0) & (clone_draw(rule.seed, t) < planes.clone_prob[0])
        if clones or reserve_wins:
            slot = _new_plane(planes, y, own if clones else NONE)
            if clones:
                planes.clone_prob[0] *= rule.clone_decay
            else:
                newborn = slot
    return rival, NONE if reserve_wins and rule.phase != ASSIGNED else own, newborn


@inlined
def _add_dense(X: Floats, row: int, bias: float, amount: float, matrix: Floats, slot: int) -> None:
    x, factor, column = X[row], np.float32(amount), np.uint64(slot)
    for j in range(len(x)):
        matrix[j, column] += factor * x[j]
    matrix[-1, column] += factor * np.float32(bias)


@inlined
def _add_sparse(X: CsrArrays, row: int, bias: float, amount: float, matrix: Floats, slot: int) -> None:
    factor, column = np.float32(amount), np.uint64(slot)
    for k in range(X.indptr[row], X.indptr[row + 1]):
        matrix[np.uint64(X.indices[k]), column] += factor * X.data[k]
    matrix[-1, column] += factor * np.float32(bias)


@inlined
def _group(order: Ints, start: int) -> tuple[int, ...]:
    """The next four rows; past the end, the last one again."""
    last = len(order) - 1
    return (
        order[min(start, last)],
        order[min(start + 1, last)],
        order[min(start + 2, last)],
        order[min(start + 3, last)],
    )


@inlined
def _vector_of(slot: int) -> int:
    return slot & -LANES


@kernel
def train_dense(
    X: Floats, examples: Examples, order: Ints, planes: Planes, rule: Rule, steps_done: int, scores: Floats
) -> int:
    """Take a step on each row of `order`, and return how many were taken before the slots ran out."""
    v, floor, bias, width = planes.v, planes.floor, rule.bias, X.shape[1]
    for start in range(0, len(order), GROUP):
        if planes.first[-1] + GROUP > v.shape[1]:
            return start
        for row in _group(order, start + 2 * GROUP):
            prefetch(examples.target, row)
            prefetch(examples.weight, row)
            for j in range(0, width + _LINE - 1, _LINE):
                prefetch(X, row * width + j)
        rows = _group(order, start)
        _score_dense(X, rows, v, floor, bias, planes.first[-1], scores)
        # With AVX2's 16 registers, the group's walk is slower than one for each row, and is compiled away.
        bests, is_stale = _best_scores_of_group(planes, scores, examples.target, rows), LANES < 16
        size = min(GROUP, len(order) - start)
        for i in range(size):
            row, t, n_before = order[start + i], steps_done + start + i + 1, planes.first[-1]
            best = _best_scores(planes, scores[i], examples.target[row]) if is_stale else bests[i]
            rival, own, newborn = _decide(planes, rule, examples, row, scores[i], best, t)
            if rival == NONE:
                continue
            if rival == OVERFLOW:
                return OVERFLOW
            amount = -np.float64(examples.weight[row])
            for slot in (rival, own, newborn):
                if slot != NONE:
                    _add_dense(X, row, bias, amount, v, slot)
                    if t > rule.average_after:
                        _add_dense(X, row, bias, amount * (t - rule.average_after), planes.shadow, slot)
                amount = abs(amount)
            # The rest of the group was scored before this update: redo the planes that it changed.
            is_stale = True
            if i + 1 == size:
                break
            if planes.first[-1] == n_before:
                _score_tile(X, rows, v, floor, bias, _vector_of(rival), _vector_of(max(own, 0)), scores)
            else:
                _score_dense(X, rows, v, floor, bias, planes.first[-1], scores)
    return len(order)


@kernel
def train_sparse(
    X: CsrArrays,
    examples: Examples,
    order: Ints,
    planes: Planes,
    rule: Rule,
    steps_done: int,
    scores: Floats,
) -> int:
    """`train_dense` for sparse rows."""
    v, bias = planes.v, rule.bias
    for i in range(len(order)):
        if planes.first[-1] + GROUP > v.shape[1]:
            return i
        row, t, upcoming = order[i], steps_done + i + 1, _group(order, i + 1)
        prefetch(X.indptr, upcoming[2])
        prefetch(examples.target, upcoming[2])
        prefetch(examples.weight, upcoming[2])
        for k in range(X.indptr[upcoming[0]], X.indptr[upcoming[0] + 1] + _LINE - 1, _LINE):
            prefetch(X.indices, k)
            prefetch(X.data, k)
        _score_sparse(X, row, v, planes.floor, bias, planes.first[-1], scores)
        best = _best_scores(planes, scores[0], examples.target[row])
        rival, own, newborn = _decide(planes, rule, examples, row, scores[0], best, t)
        if rival == OVERFLOW:
            return OVERFLOW
        amount = -np.float64(examples.weight[row])
        for slot in (rival, own, newborn):
            if slot != NONE:
                _add_sparse(X, row, bias, amount, v, slot)
                if t > rule.average_after:
                    _add_sparse(X, row, bias, amount * (t - rule.average_after), planes.shadow, slot)
            amount = abs(amount)
    return len(order)


@kernel
def add_squares(v: Floats, totals: NDArray[np.float64]) -> None:
    """Add the squared norms of the first columns of v to `totals`."""
    for j in range(len(v)):
        for slot in range(len(totals)):
            totals[slot] += np.float64(v[j, slot]) * np.float64(v[j, slot])


@inlined
def _class_maxima(scores: Floats, first: Ints, out: NDArray[np.float64]) -> None:
    for c in range(len(out)):
        own = scores[first[c] : first[c + 1]]
        best = own[0]
        for p in range(len(own)):
            best = own[p] if own[p] > best else best
        out[c] = best


@kernel
def predict_dense(
    X: Floats, v: Floats, floor: Floats, first: Ints, bias: float, scores: Floats, out: NDArray[np.float64]
) -> None:
    """Each class's best score for each row, from planes stored class by class."""
    last = len(X) - 1
    for start in range(0, len(X), GROUP):
        rows = (start, min(start + 1, last), min(start + 2, last), min(start + 3, last))
        _score_dense(X, rows, v, floor, bias, first[-1], scores)
        for i in range(min(GROUP, len(X) - start)):
            _class_maxima(scores[i], first, out[start + i])


@kernel
def predict_sparse(
    X: CsrArrays,
    v: Floats,
    floor: Floats,
    first: Ints,
    bias: float,
    scores: Floats,
    out: NDArray[np.float64],
) -> None:
    for row in range(len(out)):
        _score_sparse(X, row, v, floor, bias, first[-1], scores)
        _class_maxima(scores[0], first, out[row])
