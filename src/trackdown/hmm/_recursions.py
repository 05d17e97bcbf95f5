"""The forward and backward recursions, at the speed of scaling and with the range of logarithms.

Every vector here is *packed*: an entry below `FAINT` is stored as its logarithm, which its negative sign
gives away. Zero stays zero. A step is plain vector arithmetic, and only the entries that are too faint
for it are worked out again in logarithms. So no state is ever lost, and a model pays only where it must.

A chain arrives as four arguments. `weights` holds its matrices end to end. If `starts` is empty they are
dense, indexed [from, to]. If not, `starts` and `sources` list the entries that lead *into* each state.
`fragile` says that some weight is below `FAINT` itself. The length of the tuple `unrolled` is the number
of states where that is a compile-time constant, and 0 elsewhere.
"""

from math import exp, inf, log

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import inlined, lean

FAINT = 1e-150  # The product of two numbers above this cannot underflow.
LOG_FAINT = log(FAINT)
_SOLID = 1e-125  # Beside a sum this large, all faint entries together are below rounding.
_DRIFT = 1e-25  # A vector shrinks this far before it is rescaled, which keeps division out of most steps.

_index = np.uint64


@inlined
def _log_of(packed: float) -> float:
    return packed if packed < 0 else log(packed) if packed > 0 else -inf


@inlined
def _pack(logarithm: float) -> float:
    return exp(logarithm) if logarithm > LOG_FAINT else logarithm if logarithm > -inf else 0.0


@inlined
def _size(unrolled: tuple[int, ...], vector: Floats) -> int:
    return len(unrolled) if len(unrolled) else len(vector)


@inlined
def _entries(starts: Array, n: int, matrix: int, state: int) -> tuple[int, int, int]:
    """Where the weights into `state` lie: the first, how many, and how far apart."""
    if len(starts):
        first = int(np.int64(starts[matrix * n + state]))
        return first, int(np.int64(starts[matrix * n + state + 1])) - first, 1
    return matrix * n * n + state, n, n


@lean
def _repair_prediction(
    weights: Floats, starts: Array, sources: Array, matrix: int, before: Floats, after: Floats
) -> None:
    """Redo in logarithms the entries to which faint states or weights may have mattered."""
    for state in range(len(after)):
        if after[state] >= _SOLID:
            continue
        first, count, gap = _entries(starts, len(after), matrix, state)
        peak, total = -inf, 0.0
        for k in range(count):
            weight = weights[first + k * gap]
            packed = before[np.int64(sources[first + k]) if len(starts) else k]
            if weight == 0 or packed == 0:
                continue
            term = _log_of(packed)
            if weight < FAINT:
                term, weight = term + log(weight), 1.0
            if term > peak:
                peak, total = term, total * exp(peak - term) + weight
            else:
                total += weight * exp(term - peak)
        after[state] = _pack(peak + log(total)) if total > 0 else 0.0


@lean
def _dense_product(weights: Floats, matrix: int, before: Floats, after: Floats) -> None:
    n = _index(len(after))
    base = _index(matrix) * n * n
    for j in range(n):
        after[j] = 0.0
    # Four rows at a time, so that `after` is loaded and stored a quarter as often.
    blocked = len(after) // 4 * 4
    for i in range(0, blocked, 4):
        a, b = max(before[i], 0.0), max(before[i + 1], 0.0)
        c, d = max(before[i + 2], 0.0), max(before[i + 3], 0.0)
        p = base + _index(i) * n
        q, r, s = p + n, p + n + n, p + n + n + n
        for j in range(n):
            after[j] += (
                a * weights[p + _index(j)]
                + b * weights[q + _index(j)]
                + c * weights[r + _index(j)]
                + d * weights[s + _index(j)]
            )
    for i in range(blocked, len(after)):
        a, p = max(before[i], 0.0), base + _index(i) * n
        for j in range(n):
            after[j] += a * weights[p + _index(j)]


@lean
def _sparse_product(weights: Floats, starts: Array, sources: Array, matrix: int, before: Floats, after: Floats) -> None:
    base = _index(matrix * len(after))
    entry = starts[base]
    for j in range(len(after)):
        total = 0.0
        end = starts[base + _index(j + 1)]
        while entry < end:
            total += weights[entry] * max(before[sources[entry]], 0.0)
            entry += _index(1)
        after[j] = total


@inlined
def propagate(
    unrolled: tuple[int, ...],
    weights: Floats,
    starts: Array,
    sources: Array,
    doubtful: bool,
    matrix: int,
    before: Floats,
    after: Floats,
) -> None:
    """``after = before @ chain[matrix]``. `doubtful` says that the vector or the chain has faint entries."""
    n = _size(unrolled, after)
    if len(unrolled):
        for j in range(n):
            total = 0.0
            for i in range(n):
                total += max(before[i], 0.0) * weights[_index((matrix * n + i) * n + j)]
            after[j] = total
    elif len(starts):
        _sparse_product(weights, starts, sources, matrix, before, after)
    else:
        _dense_product(weights, matrix, before, after)
    if doubtful:
        weak = 0
        for j in range(n):
            weak += after[j] < _SOLID
        if weak:
            _repair_prediction(weights, starts, sources, matrix, before, after)


@inlined
def _needs_logs(a: float, b: float) -> bool:
    return ((a * b < FAINT) | (a < 0)) & (a != 0) & (b != 0)


@lean
def _repair_product(left: Floats, right: Floats, product: Floats) -> float:
    total = 0.0
    for j in range(len(product)):
        if _needs_logs(left[j], right[j]):
            product[j] = _pack(_log_of(left[j]) + _log_of(right[j]))
        total += max(product[j], 0.0)
    return total


@lean
def rescale(vector: Floats, total: float) -> float:
    """Make `vector` sum to 1, given the `total` of its plain entries. Returns the log of the old sum."""
    if total >= _SOLID:
        log_sum = log(total)
    else:
        peak = -inf
        for packed in vector:
            peak = max(peak, _log_of(packed))
        if peak == -inf:
            return peak
        relative = 0.0
        for packed in vector:
            relative += exp(_log_of(packed) - peak)
        log_sum = peak + log(relative)
    factor = exp(-log_sum) if total > 0 else 0.0
    for j in range(len(vector)):
        vector[j] = vector[j] * factor if vector[j] >= 0 else _pack(vector[j] - log_sum)
    return log_sum


@inlined
def weigh(unrolled: tuple[int, ...], left: Floats, right: Floats, product: Floats) -> tuple[float, float, bool]:
    """``product = left * right``, rescaled if it has shrunk too far.

    Returns its sum, the log of the factor taken out (-inf if all is zero), and whether any entry is faint.
    """
    total, odd = 0.0, 0
    for j in range(_size(unrolled, product)):
        a, b = left[j], right[j]
        product[j] = a * b
        total += a * b
        odd += _needs_logs(a, b)
    if odd:
        total = _repair_product(left, right, product)
    if total < _DRIFT:
        return 1.0, rescale(product, total), odd > 0
    return total, 0.0, odd > 0


@inlined
def unpack(unrolled: tuple[int, ...], vector: Floats, total: float, faint: bool, belief: Floats) -> None:
    """Write ``vector / total`` as ordinary numbers."""
    factor = 1.0 / total
    for j in range(_size(unrolled, vector)):
        belief[j] = vector[j] * factor
    if faint:
        for j in range(len(vector)):
            if vector[j] < 0:
                belief[j] = exp(vector[j] - log(total)) if vector[j] > -810 else 0.0


@lean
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
    current, predicted = scratch[0], scratch[1]
    n = _size(unrolled, prior)
    impossible = -1
    for k in range(len(bounds) - 1):
        for j in range(n):
            predicted[j] = prior[j]
        log_scale, total = 0.0, 1.0
        first, last = bounds[k], bounds[k + 1] - 1
        for t in range(first, last + 1):
            total, shrunk, faint = weigh(unrolled, predicted, table[_index(rows[_index(t)])], current)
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
                propagate(unrolled, weights, starts, sources, faint | fragile, matrix, current, predicted)
        log_likelihoods[k] = log_scale + (rescale(current, total) if k == len(bounds) - 2 else log(total))
    return impossible


@lean
def condition(prior: Floats, table: Floats, rows: Ints, posterior: Floats) -> float:
    """Bayes' rule for the first step of the evidence. Returns its log-likelihood."""
    total, shrunk, _ = weigh((), prior, table[rows[0]], posterior)
    return shrunk + rescale(posterior, total)
