"""The SGD step in Triton: each program, one block of threads, takes many steps of one fit.

The arithmetic is that of `marginlab.svm._kernel`. Here a plane is a row, and a fit's planes fill its first
slots from the oldest to the youngest, so the papers' order is by class and then by slot.
"""

# mypy: disable-error-code="import-untyped, import-not-found"
import triton
import triton.language as tl
from triton.language import constexpr, tensor

from marginlab.svm import _layout

RECORD = constexpr(_layout.RECORD)
ASSIGNED = constexpr(_layout.ASSIGNED)
REASSIGN = constexpr(_layout.REASSIGN)
OVERFLOW = constexpr(-1)

_WARPS = 8
# One stage: loads that were issued ahead of a barrier would miss the last update.
OPTIONS = {"num_warps": _WARPS, "num_stages": 1}
TILE_PLANES = constexpr(128)
TILE_FEATURES = constexpr(32)
# One value per thread: were a value held by two, one could read it after the other had updated it.
_UPDATE_FEATURES = constexpr(32 * _WARPS)
_LAST_RANK = constexpr(2**31 - 1)

# The columns of `counters` and of `reals`, which have a row per fit.
COUNTERS = (
    "n_planes",
    "n_steps",
    "first_step",
    "steps_done",
    "phase",
    "first_row",
    "first_example",
    "grows",
    "max_planes",
    "average_after",
)
REALS = ("clone_prob", "clone_decay", "alpha")
_N_COUNTERS, _N_REALS = constexpr(len(COUNTERS)), constexpr(len(REALS))


@triton.jit
def _score_tile(x: tensor, v: tensor, slots: tensor, used: tensor, WIDTH: constexpr) -> tensor:
    sums = tl.zeros((TILE_PLANES, TILE_FEATURES), tl.float32)
    planes = v + slots.to(tl.int64)[:, None] * WIDTH
    for start in tl.range(0, WIDTH, TILE_FEATURES, loop_unroll_factor=4):
        columns = start + tl.arange(0, TILE_FEATURES)
        sums += tl.load(planes + columns[None, :], used[:, None], 0.0) * tl.load(x + columns)[None, :]
    return tl.sum(sums, axis=1)


@triton.jit
def _keep_better(
    best: tensor, best_rank: tensor, scores: tensor, ranks: tensor, counts: tensor
) -> tuple[tensor, tensor]:
    better = counts & ((scores > best) | ((scores == best) & (ranks < best_rank)))
    return tl.where(better, scores, best), tl.where(better, ranks, best_rank)


@triton.jit
def _add(x: tensor, factor: tensor, matrix: tensor, slot: tensor, WIDTH: constexpr) -> None:
    for start in range(0, WIDTH, _UPDATE_FEATURES):
        columns = start + tl.arange(0, _UPDATE_FEATURES)
        plane, inside = matrix + slot.to(tl.int64) * WIDTH + columns, columns < WIDTH
        tl.store(plane, tl.load(plane, inside) + factor * tl.load(x + columns, inside), inside)


@triton.jit
def _copy(matrix: tensor, source: tensor, slot: tensor, WIDTH: constexpr) -> None:
    for start in range(0, WIDTH, _UPDATE_FEATURES):
        columns = start + tl.arange(0, _UPDATE_FEATURES)
        values = tl.load(matrix + source.to(tl.int64) * WIDTH + columns, columns < WIDTH)
        tl.store(matrix + slot.to(tl.int64) * WIDTH + columns, values, columns < WIDTH)


@triton.jit
def _update(
    x: tensor, amount: tensor, age: tensor, v: tensor, shadow: tensor, slot: tensor, WIDTH: constexpr
) -> None:
    _add(x, amount, v, slot, WIDTH)
    if age > 0:
        _add(x, (amount.to(tl.float64) * age.to(tl.float64)).to(tl.float32), shadow, slot, WIDTH)


@triton.jit(do_not_specialize=["n_slots"])
def train(
    X: tensor,
    targets: tensor,
    weights: tensor,
    assignments: tensor,
    order: tensor,
    draws: tensor,
    v: tensor,
    shadow: tensor,
    owner: tensor,
    counters: tensor,
    reals: tensor,
    n_slots: tensor,
    WIDTH: constexpr,
) -> None:
    """Take each fit's steps until its slots run out. Writes back `n_planes`, `n_steps` and `clone_prob`."""
    fit = tl.program_id(0).to(tl.int64)
    counters += fit * _N_COUNTERS
    reals += fit * _N_REALS
    v += fit * n_slots * WIDTH
    shadow += fit * n_slots * WIDTH
    owner += fit * n_slots
    n_planes, n_steps = tl.load(counters).to(tl.int32), tl.load(counters + 1)
    first_step, steps_done, phase = tl.load(counters + 2), tl.load(counters + 3), tl.load(counters + 4)
    first_row, first_example = tl.load(counters + 5), tl.load(counters + 6)
    grows, max_planes = tl.load(counters + 7) != 0, tl.load(counters + 8)
    average_after = tl.load(counters + 9)
    clone_prob, clone_decay, alpha = tl.load(reals), tl.load(reals + 1), tl.load(reals + 2)
    records = (phase == RECORD) | (phase == REASSIGN)

    taken = tl.zeros((), tl.int64)
    while (taken != OVERFLOW) & (taken < n_steps) & (n_planes < n_slots):
        row = tl.load(order + first_step + taken)
        x, example, t = X + (first_row + row) * WIDTH, first_example + row, steps_done + taken + 1
        y, weight = tl.load(targets + example), tl.load(weights + example)
        draw = tl.load(draws + first_step + taken)
        assigned = tl.load(assignments + example, phase == ASSIGNED, -1)

        # Each lane keeps the best of the planes that it has seen.
        owns = tl.full((TILE_PLANES,), float("-inf"), tl.float32)
        rivals, assigned_scores = owns, owns
        own_ranks = tl.full((TILE_PLANES,), _LAST_RANK, tl.int32)
        rival_ranks = own_ranks
        class_sizes = tl.zeros((TILE_PLANES,), tl.int32)
        start = tl.zeros((), tl.int32)
        while start < n_planes:
            slots = start + tl.arange(0, TILE_PLANES)
            used = slots < n_planes
            owners = tl.load(owner + slots, used, -1)
            scores, ranks = _score_tile(x, v, slots, used, WIDTH), owners * n_slots + slots
            owns, own_ranks = _keep_better(owns, own_ranks, scores, ranks, owners == y)
            rivals, rival_ranks = _keep_better(rivals, rival_ranks, scores, ranks, used & (owners != y))
            assigned_scores = tl.where(slots == assigned, scores, assigned_scores)
            class_sizes += (owners == y).to(tl.int32)
            start += TILE_PLANES
        best_score, rival_score = tl.max(owns, axis=0), tl.max(rivals, axis=0)
        own_score = best_score
        if assigned >= 0:
            own_score = tl.max(assigned_scores, axis=0)
        margin = own_score.to(tl.float64) - rival_score.to(tl.float64)
        violated = (margin < alpha * t.to(tl.float64)) & (phase != REASSIGN)

        finite = tl.abs(best_score - rival_score) < float("inf")
        if finite & (violated | records):
            own = tl.min(tl.where(owns == best_score, own_ranks, _LAST_RANK), axis=0) % n_slots
            rival = tl.min(tl.where(rivals == rival_score, rival_ranks, _LAST_RANK), axis=0) % n_slots
            has_room = grows & (tl.sum(class_sizes, axis=0) < max_planes)
            tl.debug_barrier()  # every thread has finished reading the planes
            tl.store(assignments + example, own, records)
            if violated:
                own = tl.where(assigned >= 0, assigned, own)
                clones = has_room & (own_score > 0) & (draw < clone_prob)
                reserve_wins, age = grows & (best_score <= 0), t - average_after
                if clones:
                    _copy(v, own, n_planes, WIDTH)
                    _copy(shadow, own, n_planes, WIDTH)
                    clone_prob *= clone_decay
                    tl.debug_barrier()
                _update(x, -weight, age, v, shadow, rival, WIDTH)
                if (phase == ASSIGNED) | (reserve_wins == 0):
                    _update(x, weight, age, v, shadow, own, WIDTH)
                if has_room & reserve_wins:
                    _update(x, weight, age, v, shadow, n_planes, WIDTH)
                if clones | (has_room & reserve_wins):
                    tl.store(owner + n_planes, y)
                    n_planes += 1
            tl.debug_barrier()  # and sees their new values
        taken = tl.where(finite, taken + 1, OVERFLOW)

    tl.debug_barrier()
    tl.store(counters, n_planes.to(tl.int64))
    tl.store(counters + 1, taken)
    tl.store(reals, clone_prob)
