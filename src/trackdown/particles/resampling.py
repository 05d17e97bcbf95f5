"""Resampling, and conversions between particles and beliefs.

Every method gives a particle ``count * weight`` copies on average. They differ in how much that number varies:

- multinomial: each new particle is an independent draw.
- residual: each particle gets the whole part of its share, and the rest is multinomial.
- stratified: the weights lie end to end under a comb, which has one tooth at random in each of `count` equal parts.
- systematic: the same comb, with one random offset for all teeth.

Source: Douc, Cappé and Moulines, "Comparison of resampling schemes for particle filtering" (2005).
"""

from typing import Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Floats, Ints, Seed, kernel_array
from trackdown.core.errors import InputError
from trackdown.core.jit import kernel
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks, inputs
from trackdown.core.reading.inputs import VectorLike
from trackdown.hmm.reading.indices import are_states
from trackdown.hmm.reading.labelling import axis_labels

Resampling: TypeAlias = Literal["systematic", "stratified", "residual", "multinomial"]


def check_method(method: Resampling) -> Resampling:
    """Refuse a name that is no resampling method."""
    if method not in get_args(Resampling):
        raise InputError(f"unknown resampling {method!r}; choose from {', '.join(get_args(Resampling))}")
    return method


def resample(weights: ArrayLike, *, method: Resampling = "systematic", rng: Seed = None) -> Ints:
    """Draw equally weighted particles. Particle i gets ``count * weights[i]`` copies on average.

    Parameters
    ----------
    weights : (count,)
        They sum to 1.
    method : {"systematic", "stratified", "residual", "multinomial"}
    rng : int or numpy.random.Generator, optional

    Returns
    -------
    (count,) array of int
        The ancestor of each new particle, in rising order.
    """
    return ancestors(checks.distribution(weights, "weights"), 1.0, check_method(method), generator(rng))


def ancestors(weights: Floats, total: float, method: Resampling, rng: np.random.Generator, count: int = 0) -> Ints:
    """`resample` without checks, for weights that add up to `total`. A `count` changes the number of particles."""
    n = count or len(weights)
    if method in ("systematic", "stratified"):
        return _comb(weights, total, rng.random(n if method == "stratified" else 1), n)
    expected = weights * (n / total)
    # A whole share may be rounded to just below itself, as 49 * (1 / 49) is.
    copies = (expected * (1 + 1e-14)).astype(np.intp) if method == "residual" else np.zeros(len(weights), np.intp)
    if left := n - copies.sum():
        rest = np.flatnonzero(expected > copies)
        shares = (expected - copies)[rest]
        copies[rest] += rng.multinomial(left, shares / shares.sum())
    return np.repeat(np.arange(len(weights)), copies)


def from_belief(belief: VectorLike, count: int) -> Ints:
    """Spread particles evenly over a belief. Each state's number is less than 1 away from its share.

    Parameters
    ----------
    belief : (states,)
    count : int

    Returns
    -------
    (count,) array of int
        The states' indices, in rising order.

    Examples
    --------
    >>> from_belief([0.5, 0.25, 0.25], 4)
    array([0, 0, 1, 2])
    """
    probabilities = inputs.arranged(belief, [axis_labels("state", None, inputs.names_on(belief))], "belief")
    return _comb(
        checks.distribution(probabilities, "belief"), 1.0, np.array([0.5]), checks.whole_number(count, "count")
    )


def spread(belief: Floats, count: int, rng: np.random.Generator) -> Ints:
    """`from_belief` at a random offset, so that on average even the rarest state has its exact share."""
    return _comb(kernel_array(belief), 1.0, rng.random(1), count)


def to_belief(particles: ArrayLike, n_states: int, weights: ArrayLike | None = None) -> Floats:
    """The share of the particles, or of their weight, on each state.

    Parameters
    ----------
    particles : (count,) array of int
        The states' indices.
    n_states : int
    weights : (count,), optional
        They need not sum to 1.

    Returns
    -------
    (states,) array
    """
    states, n_states = np.asarray(particles), checks.whole_number(n_states, "n_states")
    if states.ndim != 1 or not are_states(states, n_states):
        raise InputError(f"particles must be a list of states from 0 to {n_states - 1}")
    shares = None if weights is None else checks.likelihoods(weights, len(states), "weights")
    votes = np.bincount(states.astype(np.intp), shares, n_states)
    if not votes.any():
        raise InputError("all weights are zero")
    return np.asarray(votes / votes.sum())


def _comb(weights: Floats, total: float, offsets: Floats, count: int) -> Ints:
    chosen = np.zeros(count + 1, dtype=np.intp)
    _comb_through(weights, count / total, offsets, chosen)
    return chosen[:count]


@kernel
def _comb_through(weights: Floats, scale: float, offsets: Floats, chosen: Ints) -> None:
    """Tooth k lies at k plus its offset, and its owner is the number of particles that end before it.

    Nothing branches on the weights, since a processor cannot predict them.
    """
    count, last = len(chosen) - 1, len(weights) - 1
    while weights[last] == 0:
        last -= 1
    reach = 0.0
    if len(offsets) == 1:
        reach = offsets[0]
        for i in range(last):
            reach += weights[i] * scale
            chosen[np.uint64(min(int(reach), count))] += 1
    else:
        for i in range(last):
            reach += weights[i] * scale
            whole = min(int(reach), count - 1)
            chosen[np.uint64(whole + (offsets[np.uint64(whole)] < reach - whole))] += 1
    owner = 0
    for k in range(count):
        owner += chosen[k]
        chosen[k] = owner
