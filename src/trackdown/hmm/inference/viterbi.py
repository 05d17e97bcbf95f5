"""Kernels that trace paths, in logarithms. Chains arrive as `_recursions` describes, with log weights."""

from math import exp, inf

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import first_largest, larger
from trackdown.core.numerics.sampling import scan
from trackdown.hmm.inference.packed import FAR, relative_sum

_index = np.uint64


@part(inline=False)
def _dense_step(weights: Floats, matrix: int, before: Floats, after: Floats) -> None:
    n = _index(len(after))
    for j in range(n):
        after[j] = -inf
    final = len(after) - 1
    # Four rows at a time. A maximum does not mind the last row coming more than once.
    for i in range(0, len(after), 4):
        w = _index(i)
        x = _index(min(i + 1, final))
        y = _index(min(i + 2, final))
        z = _index(min(i + 3, final))
        a, b, c, d = before[w], before[x], before[y], before[z]
        base = _index(matrix) * n
        p, q, r, s = (base + w) * n, (base + x) * n, (base + y) * n, (base + z) * n
        for j in range(n):
            at = _index(j)
            one = larger(a + weights[p + at], b + weights[q + at])
            other = larger(c + weights[r + at], d + weights[s + at])
            after[at] = larger(after[at], larger(one, other))


@part
def _arrivals(
    weights: Floats, starts: Array, sources: Array, matrix: int, before: Floats, state: int, scores: Floats
) -> tuple[int, int]:
    """Score each way into `state`. Returns how many there are, and where their sources are listed."""
    n = len(before)
    if not len(starts):
        for i in range(n):
            scores[i] = before[i] + weights[_index((matrix * n + i) * n + state)]
        return n, -1
    first = int(np.int64(starts[matrix * n + state]))
    count = int(np.int64(starts[matrix * n + state + 1])) - first
    for k in range(count):
        scores[k] = before[sources[_index(first + k)]] + weights[_index(first + k)]
    return count, first


@part(inline=False)
def _sparse_step(weights: Floats, starts: Array, sources: Array, before: Floats, seen: Floats, after: Floats) -> None:
    entry = starts[0]
    for j in range(len(after)):
        peak, end = -inf, starts[_index(j + 1)]
        # Two entries a turn, since a row is too short to vectorise.
        while entry + _index(1) < end:
            other = entry + _index(1)
            pair = larger(before[sources[entry]] + weights[entry], before[sources[other]] + weights[other])
            peak, entry = larger(pair, peak), entry + _index(2)
        if entry < end:
            peak, entry = larger(before[sources[entry]] + weights[entry], peak), end
        after[_index(j)] = peak + seen[_index(j)]


@part(inline=False)
def _best_arrivals(
    weights: Floats, starts: Array, sources: Array, matrix: int, before: Floats, scratch: Floats, after: Floats
) -> None:
    """A step without its evidence, for the rare one that must be redone."""
    for j in range(len(after)):
        count, _ = _arrivals(weights, starts, sources, matrix, before, j, scratch)
        after[j] = scratch[first_largest(scratch, count)] if count else -inf


@part(inline=False)
def _add_relative(predicted: Floats, seen: Floats, leader: int, scores: Floats) -> None:
    """``scores = predicted + seen``, less the `leader`'s sum."""
    base = predicted[leader]
    for j in range(len(scores)):
        scores[j] = relative_sum(predicted[j], base, seen[j], seen[leader])


@kernel
def viterbi(
    unrolled: tuple[int, ...],
    weights: Floats,
    starts: Array,
    sources: Array,
    position: int,
    start: Floats,
    resumes: bool,
    scoring: bool,
    tracing: bool,
    finish: int,
    table: Floats,
    rows: Ints,
    bounds: Ints,
    best: Floats,
    choices: Array,
    scratch: Floats,
    path: Ints,
    log_probabilities: Floats,
) -> int:
    """The likeliest path of each sequence. Returns the first impossible step, or -1.

    `position` is as in `forward`. With `resumes`, `start` holds the first step's evidence already.
    `scoring` is the way out and `tracing` the way back, from the state `finish` unless that is -1.
    Scores that go `FAR` are moved back to 0; without `tracing`, `log_probabilities` holds only what was moved.

    The way out keeps only the `best` scores, which vectorises, and the way back finds each choice again.
    An unrolled model has nothing to vectorise, so it notes its `choices` and keeps two rows of scores.
    """
    n = len(unrolled) if len(unrolled) else len(start)
    wrap = 1 if len(unrolled) else -1
    for k in range(len(bounds) - 1):
        first, length = bounds[k], bounds[k + 1] - bounds[k]
        leader, moved = 0, 0.0
        for t in range(length if scoring else 0):
            before, after = best[_index(max(t - 1, 0) & wrap)], best[_index(t & wrap)]
            seen = table[_index(rows[_index(first + t)])]
            matrix = 0 if position < 0 else position + t - 1
            if t == 0:
                for j in range(n):
                    after[j] = start[j] + (0.0 if resumes else seen[j])
            elif len(unrolled):
                for j in range(n):
                    peak, choice = before[0] + weights[_index(matrix * n * n + j)], 0
                    for i in range(1, n):
                        score = before[i] + weights[_index((matrix * n + i) * n + j)]
                        choice, peak = max(choice, i * (score > peak)), larger(score, peak)
                    after[j], choices[_index(t), j] = peak + seen[j], choice
            elif len(starts):
                _sparse_step(weights, starts[matrix * n :], sources, before, seen, after)
            else:
                _dense_step(weights, matrix, before, after)
                for j in range(n):
                    after[j] += seen[j]
            if not abs(after[_index(leader)]) < FAR:
                leader = first_largest(after, n)
                if after[leader] == -inf:
                    return int(first + t)
                if abs(after[leader]) >= FAR and (t > 0 or not resumes):
                    moved += after[leader]
                    if t:
                        _best_arrivals(weights, starts, sources, matrix, before, scratch, after)
                    _add_relative(after if t else start, seen, leader, after)
        log_probabilities[k] = moved
        if not tracing:
            continue
        state = first_largest(best[(length - 1) & wrap], n) if finish < 0 else finish
        log_probabilities[k] += best[(length - 1) & wrap, state]
        for t in range(length - 1, 0, -1):
            path[_index(first + t)] = state
            if len(unrolled):
                state = int(choices[_index(t), _index(state)])
            else:
                matrix = 0 if position < 0 else position + t - 1
                count, listed = _arrivals(weights, starts, sources, matrix, best[t - 1], state, scratch)
                state = first_largest(scratch, count)
                state = state if listed < 0 else int(sources[listed + state])
        path[first] = state
    return -1


@part
def _draw(scores: Floats, count: int, uniform: float) -> int:
    peak, total = scores[first_largest(scores, count)], 0.0
    for k in range(count):
        scores[k] = exp(scores[k] - peak)
        total += scores[k]
    return scan(scores[:count], uniform * total)


@kernel
def sample_backwards(
    weights: Floats,
    starts: Array,
    sources: Array,
    varying: bool,
    filtered: Floats,
    bounds: Ints,
    begin: int,
    stop: int,
    uniforms: Floats,
    scratch: Floats,
    paths: Ints,
) -> None:
    """Draw steps ``begin:stop`` of each of `paths`, given the later ones and the logs of the filtered beliefs."""
    for draw in range(len(paths)):
        for k in range(len(bounds) - 1):
            first, last = bounds[k], bounds[k + 1] - 1
            if begin <= last < stop:
                for j in range(filtered.shape[1]):
                    scratch[j] = filtered[last, j]
                paths[draw, last] = _draw(scratch, filtered.shape[1], uniforms[draw, last])
            state = paths[draw, min(last, stop)]
            for t in range(min(last, stop) - 1, max(first, begin) - 1, -1):
                count, listed = _arrivals(weights, starts, sources, (t - first) * varying, filtered[t], state, scratch)
                state = _draw(scratch, count, uniforms[draw, t])
                paths[draw, t] = state = state if listed < 0 else int(sources[listed + state])
