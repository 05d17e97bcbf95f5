"""The forward and backward recursions, at the speed of scaling and with the range of logarithms.

A chain arrives as four arguments. `weights` holds its matrices end to end. If `starts` is empty they are
dense, indexed [from, to]. If not, `starts` and `sources` list the entries that lead *into* each state.
`fragile` says that some weight is below `FAINT` itself. Vectors and `unrolled` are as `_packed` describes.
"""

from math import exp, inf, log

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.hmm.inference.packed import FAINT, FAR, SOLID, length_of, log_of, pack, plain, rescale, unpack, weigh
from trackdown.hmm.inference.row_view import row_view

_DRIFT = 1e-25  # A vector shrinks this far before it is rescaled, which keeps division out of most steps.

BLOCK = 8  # Steps whose expected moves are added up in one pass over a dense matrix.

_index = np.uint64


@part
def _entries(starts: Array, n: int, matrix: int, state: int) -> tuple[int, int, int]:
    """Where the weights into `state` lie: the first, how many, and how far apart."""
    if len(starts):
        first = int(np.int64(starts[matrix * n + state]))
        return first, int(np.int64(starts[matrix * n + state + 1])) - first, 1
    return matrix * n * n + state, n, n


@part(inline=False)
def _repair_prediction(
    weights: Floats, starts: Array, sources: Array, matrix: int, before: Floats, after: Floats
) -> None:
    """Redo in logarithms the entries to which faint states or weights may have mattered."""
    for state in range(len(after)):
        if after[state] >= SOLID:
            continue
        first, count, gap = _entries(starts, len(after), matrix, state)
        peak, total = -inf, 0.0
        for k in range(count):
            weight = weights[first + k * gap]
            packed = before[np.int64(sources[first + k]) if len(starts) else k]
            if weight == 0 or packed == 0:
                continue
            term = log_of(packed)
            if weight < FAINT:
                term, weight = term + log(weight), 1.0
            if term > peak:
                peak, total = term, total * exp(peak - term) + weight
            else:
                total += weight * exp(term - peak)
        after[state] = pack(peak + log(total)) if total > 0 else 0.0


@part
def _add_rows(factors: Floats, rows: Floats, base: int, sums: Floats, upwards: bool) -> None:
    """``sums += factors @ matrix``, for the matrix that starts at ``rows[base]``. Faint factors count as 0."""
    n = _index(len(sums))
    # Four rows at a time, so that `sums` is loaded and stored a quarter as often.
    blocked = len(factors) // 4 * 4
    for i in range(0, blocked, 4):
        k = _index(blocked - 4 - i if upwards else i)
        a, b = plain(factors[k]), plain(factors[k + _index(1)])
        c, d = plain(factors[k + _index(2)]), plain(factors[k + _index(3)])
        p = _index(base) + k * n
        q, r, s = p + n, p + n + n, p + n + n + n
        for j in range(n):
            at = _index(j)
            sums[at] += a * rows[p + at] + b * rows[q + at] + c * rows[r + at] + d * rows[s + at]
    for i in range(blocked, len(factors)):
        a, p = plain(factors[i]), _index(base) + _index(i) * n
        for j in range(n):
            sums[j] += a * rows[p + _index(j)]


@part(inline=False)
def _dense_product(weights: Floats, matrix: int, step: int, before: Floats, after: Floats) -> None:
    for j in range(len(after)):
        after[j] = 0.0
    # A large matrix is read up and down in turn, so that each step starts with the rows still in the cache.
    _add_rows(before, weights, matrix * len(after) ** 2, after, len(after) > 256 and step % 2 == 1)


@part(inline=False)
def _sparse_product(weights: Floats, starts: Array, sources: Array, matrix: int, before: Floats, after: Floats) -> None:
    base = _index(matrix * len(after))
    entry = starts[base]
    for j in range(len(after)):
        total = 0.0
        end = starts[base + _index(j + 1)]
        while entry < end:
            total += weights[entry] * plain(before[sources[entry]])
            entry += _index(1)
        after[j] = total


@part
def propagate(
    unrolled: tuple[int, ...],
    weights: Floats,
    starts: Array,
    sources: Array,
    doubtful: bool,
    matrix: int,
    step: int,
    before: Floats,
    after: Floats,
) -> None:
    """``after = before @ chain[matrix]``. `doubtful` says that the vector or the chain has faint entries."""
    n = length_of(unrolled, after)
    if len(unrolled) and not doubtful:
        for j in range(n):
            total = 0.0
            for i in range(n):
                total += before[i] * weights[_index((matrix * n + i) * n + j)]
            after[j] = total
    elif len(starts):
        _sparse_product(weights, starts, sources, matrix, before, after)
    else:
        _dense_product(weights, matrix, step, before, after)
    if doubtful:
        weak = 0
        for j in range(n):
            weak += after[j] < SOLID
        if weak:
            _repair_prediction(weights, starts, sources, matrix, before, after)


@kernel
def forward(
    unrolled: tuple[int, ...],
    weights: Floats,
    starts: Array,
    sources: Array,
    fragile: bool,
    position: int,
    prior: Floats,
    table: Floats,
    rows: Ints,
    bounds: Ints,
    keep_packed: bool,
    beliefs: Floats,
    scratch: Floats,
    log_likelihoods: Floats,
) -> int:
    """Filter each sequence ``bounds[k]:bounds[k + 1]`` of the evidence ``table[rows]`` from `prior`.

    `position` is the matrix after a sequence's first step, or -1 if one matrix serves all steps.
    Fills `beliefs` unless it is empty, and leaves the last packed belief in ``scratch[0]``.
    Returns the first impossible step, or -1.
    """
    n = length_of(unrolled, prior)
    current, predicted = row_view(scratch, 0, n), row_view(scratch, 1, n)
    impossible = -1
    for k in range(len(bounds) - 1):
        for j in range(n):
            predicted[j] = prior[j]
        log_scale, total = 0.0, 1.0
        first, last = bounds[k], bounds[k + 1] - 1
        for t in range(first, last + 1):
            total, shrunk, faint = weigh(unrolled, predicted, table[_index(rows[_index(t)])], current, _DRIFT)
            log_scale += shrunk
            if shrunk == -inf:
                impossible = t if impossible < 0 else impossible
                break
            if keep_packed:
                for j in range(n):
                    beliefs[_index(t), j] = current[j]
            elif len(beliefs):
                unpack(unrolled, current, total, faint, beliefs[_index(t)])
            if t < last:
                matrix = 0 if position < 0 else position + t - first
                propagate(unrolled, weights, starts, sources, faint | fragile, matrix, t - first, current, predicted)
        log_likelihoods[k] = log_scale + (rescale(current, total) if k == len(bounds) - 2 else log(total))
    return impossible


@kernel
def predict(
    weights: Floats, starts: Array, sources: Array, matrix: int, step: int, before: Floats, after: Floats
) -> None:
    """`propagate`, for one step from Python."""
    propagate((), weights, starts, sources, True, matrix, step, before, after)


@kernel
def condition(prior: Floats, table: Floats, rows: Ints, posterior: Floats) -> float:
    """Bayes' rule for the first step of the evidence. Returns its log-likelihood."""
    total, shrunk, _ = weigh((), prior, table[rows[0]], posterior, _DRIFT)
    return shrunk + rescale(posterior, total)


@part(inline=False)
def _count_in_logs(
    weights: Floats, starts: Array, sources: Array, smoothed: Floats, future: Floats, ahead: Floats, counts: Floats
) -> None:
    """Share out each state's `smoothed` probability over its moves."""
    for state in range(len(smoothed)):
        first, count, gap = _entries(starts, len(smoothed), 0, state)
        for k in range(count if smoothed[state] != 0 else 0):
            entry, target = first + k * gap, np.int64(sources[first + k]) if len(starts) else k
            share = log_of(weights[entry]) + log_of(ahead[target]) - log_of(future[state])
            counts[entry] += exp(log_of(smoothed[state]) + min(share, 0.0))


@part(inline=False)
def _drop_ruled_out(smoothed: Floats, future: Floats, seen: Floats, ahead: Floats) -> None:
    """If a possible state is `FAR` down in `ahead`, impossible ones may be why. Forms it again without them."""
    far = ruled_out = 0
    for j in range(len(ahead)):
        far += (ahead[j] < -FAR) & (smoothed[j] != 0)
        ruled_out += (ahead[j] != 0) & (smoothed[j] == 0)
    if far and ruled_out:
        for j in range(len(ahead)):
            future[j] = future[j] if smoothed[j] != 0 else 0.0
        weigh((), future, seen, ahead, _DRIFT)


@part(inline=False)
def _count_block(filled: int, behinds: Floats, aheads: Floats, n: int, pairs: Floats) -> None:
    for j in range(n):
        _add_rows(aheads[j * BLOCK : j * BLOCK + filled], behinds, 0, pairs[j * n : (j + 1) * n], False)


@part
def _count(
    unrolled: tuple[int, ...],
    starts: Array,
    sources: Array,
    behind: Floats,
    ahead: Floats,
    factor: float,
    filled: int,
    behinds: Floats,
    aheads: Floats,
    pairs: Floats,
) -> int:
    """``pairs += factor * outer(behind, ahead)`` in the chain's layout. Returns how full the block now is."""
    n = length_of(unrolled, behind)
    if len(unrolled):
        for j in range(n):
            for i in range(n):
                pairs[j * n + i] += plain(behind[i]) * factor * plain(ahead[j])
    elif len(starts):
        entry = starts[0]
        for i in range(n):
            share, end = plain(behind[i]) * factor, starts[i + 1]
            while entry < end:
                pairs[entry] += share * plain(ahead[sources[entry]])
                entry += _index(1)
    else:
        for i in range(n):
            behinds[_index(filled * n + i)] = plain(behind[i]) * factor
        for j in range(n):
            aheads[_index(j * BLOCK + filled)] = ahead[j]
        if filled + 1 < BLOCK:
            return filled + 1
        _count_block(BLOCK, behinds, aheads, n, pairs)
    return 0


@kernel
def backward(
    unrolled: tuple[int, ...],
    weights: Floats,
    starts: Array,
    sources: Array,
    fragile: bool,
    positions: Ints,
    table: Floats,
    rows: Ints,
    bounds: Ints,
    final: Floats,
    resumes: bool,
    continues: bool,
    beliefs: Floats,
    scratch: Floats,
    block: Floats,
    moves: Floats,
) -> None:
    """Turn the packed `beliefs` of `forward` into smoothed ones. The chain comes transposed.

    `positions` has the matrix after each sequence's first step, or nothing if one matrix serves all steps.
    `final` is the likelihood of what follows a sequence; ``scratch[0]`` is left with that after its first step.
    For a window of one sequence, `resumes` says that `scratch` comes from the window after it, and `continues`
    that it goes on to the window before.
    Unless `moves` is empty, ``moves[0] * weights + moves[1]`` gains the expected count of each transition.
    """
    n, filled = length_of(unrolled, scratch[0]), 0
    future, ahead, joint = row_view(scratch, 0, n), row_view(scratch, 1, n), row_view(scratch, 2, n)
    for k in range(len(bounds) - 1):
        for j in range(n):
            future[j] = final[j]
        first, last = bounds[k], bounds[k + 1] - 1
        earliest, counted = first - continues, last + resumes
        for t in range(last, first - 1, -1):
            belief = beliefs[_index(t)]
            total, shrunk, faint = weigh(unrolled, belief, future, joint, SOLID)
            if len(moves) and t < counted:
                if shrunk == 0:
                    filled = _count(
                        unrolled, starts, sources, belief, ahead, 1 / total, filled, block[0], block[1], moves[0]
                    )
                else:
                    _count_in_logs(weights, starts, sources, joint, future, ahead, moves[1])
            unpack(unrolled, joint, total, faint, belief)
            if t > earliest:
                seen = table[_index(rows[_index(t)])]
                faint = weigh(unrolled, future, seen, ahead, _DRIFT)[2]
                matrix = positions[k] + t - first - 1 if len(positions) else 0
                # A call of its own lets the usual step of a small model keep its vectors in registers.
                if len(unrolled) and not faint | fragile:
                    propagate(unrolled, weights, starts, sources, False, matrix, t - first, ahead, future)
                    continue
                if faint:
                    _drop_ruled_out(joint, future, seen, ahead)
                propagate((), weights, starts, sources, faint | fragile, matrix, t - first, ahead, future)
    if filled:
        _count_block(filled, block[0], block[1], n, moves[0])
