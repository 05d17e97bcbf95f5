"""A belief as particles, its update, and what to do when no particle explains an observation."""

import warnings
from collections.abc import Hashable
from copy import copy

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Floats, Seed, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.particles.resampling import ancestors
from trackdown.pomdp.online.model import GenerativeModel
from trackdown.pomdp.online.packing import keys

PARTICLES = 5000
# How often each particle may try to draw the observation.
_TRIES = 16
# The model's `redraw` is called when a smaller share of the particles differ from each other.
_LEAST_VARIETY = 0.25
# Replays have these times the particles, within a number of bytes.
_REPLAY_FACTORS, _REPLAY_BYTES = (4, 64), 2**26


class DepletionWarning(RuntimeWarning):
    """No particle could be found that explains all the observations, so the belief leaves some out."""


class ParticleBelief:
    """A belief about the state of a `GenerativeModel`, as weighted particles. It does not change.

    Parameters
    ----------
    model
    states : a row for each particle, optional
        By default they are drawn from the model's start.
    weights : (particles,), optional
        They need not sum to 1.
    count
        How many particles to draw, and to keep after each update. By default 5,000, or as many as `states` if more.
    rng : int or numpy.random.Generator, optional

    Attributes
    ----------
    states, weights
        The particles, and their probabilities.
    history
        The (action, observation) pairs so far, as indices.
    recoveries
        How often no particle explained an observation, so that new ones were found.
    ignored
        How many observations the particles leave out. While it is 0 they are a sample of the true belief.
    """

    def __init__(
        self,
        model: GenerativeModel,
        states: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        *,
        count: int | None = None,
        rng: Seed = None,
    ) -> None:
        if not isinstance(model, GenerativeModel):
            raise InputError(f"a ParticleBelief needs a GenerativeModel, not a {type(model).__name__}")
        self._model, self._count = model, checks.whole_number(PARTICLES if count is None else count, "count")
        if states is None:
            self._hold(model._start(self._count, generator(rng)), weights)
        else:
            self._hold(model._states(states, None, "the belief's states"), weights)
            self._count = count or max(PARTICLES, len(self.states))
        # A belief that was given is where any replay must begin.
        self._origin = None if states is None else copy(self)
        self.history: tuple[tuple[int, Array], ...] = ()
        self.recoveries = self.ignored = 0

    def update(self, action: Hashable, observation: Hashable | ArrayLike, rng: Seed = None) -> "ParticleBelief":
        """Follow the belief through one action and its observation, in an episode that goes on.

        If no particle explains the observation, new ones come from the model's `redraw`, or else from replaying the
        history with many more. If that fails too, the belief leaves out what it must, with a `DepletionWarning`.

        Parameters
        ----------
        action, observation
            By name.
        rng : int or numpy.random.Generator, optional

        Returns
        -------
        ParticleBelief
        """
        taken = self._model._legal_index(self.states, action)
        return self._after(taken, self._model._observation(observation), generator(rng))

    def _after(self, action: int, observation: Array, rng: np.random.Generator) -> "ParticleBelief":
        model, count, after = self._model, self._count, copy(self)
        after.history = (*self.history, (action, observation[()]))
        states, weights = _filter(model, self.states, self.weights, action, observation, count, _TRIES, rng)
        after.recoveries += len(states) == 0
        if model._redraw is not None and _variety(states) < _LEAST_VARIETY * count:
            after._hold(model._states(model._redraw(after.history, count, rng), None, "the states from `redraw`"))
        elif len(states):
            after._hold(states, weights)
        else:
            after._recover(rng)
        return after

    def _recover(self, rng: np.random.Generator) -> None:
        # Once the history is beyond a replay, it stays so, and a large one is a waste.
        for factor in _REPLAY_FACTORS[: 1 if self.ignored else None]:
            size = max(min(factor * self._count, _REPLAY_BYTES // self.states[:1].nbytes), self._count)
            states, weights, self.ignored = self._replay(size, rng)
            if not self.ignored:
                break
        self._hold(_draw(states, weights, self._count, rng))
        if self.ignored:
            message = (
                "no particle explains all the observations, so the belief leaves some out; "
                "unless they are impossible, use more particles, or give the model a `likelihood` or a `redraw`"
            )
            warnings.warn(message, DepletionWarning, stacklevel=4)

    def _replay(self, size: int, rng: np.random.Generator, skipped: int = 0) -> tuple[Array, Floats, int]:
        """Filter the history again with new particles, and count the observations that are left out.

        Those are the first `skipped`, and any that no particle explains.
        """
        model, ignored = self._model, 0
        states = model._start(size, rng) if self._origin is None else self._origin._sample(size, rng)
        weights = np.ones(size)
        for step, (action, observation) in enumerate(self.history):
            found = _filter(model, states, weights, action, None if step < skipped else observation, size, 1, rng)
            ignored += step < skipped or len(found[0]) == 0
            if len(found[0]) == 0:
                found = _filter(model, states, weights, action, None, size, 1, rng)
            if len(found[0]) == 0:
                # The few particles that came so far have all ended their episodes, and the true one has not.
                if skipped < step:
                    return self._replay(size, rng, step)
                raise InputError("by now the episode has ended for every particle, so it can have no next step")
            states, weights = found
        return states, weights, ignored

    def _hold(self, states: Array, weights: ArrayLike | None = None) -> None:
        shares = np.ones(len(states)) if weights is None else checks.likelihoods(weights, len(states), "weights")
        if not shares.any():
            raise InputError("all weights are zero")
        kept = shares > 0
        self.states: Array = frozen(states.copy() if kept.all() else states[kept])
        self.weights: Floats = frozen(shares[kept] / shares.sum())

    def _sample(self, count: int, rng: np.random.Generator) -> Array:
        return _draw(self.states, self.weights, count, rng)

    def __repr__(self) -> str:
        return f"ParticleBelief({counted(len(self.states), 'particle')}, step={len(self.history)})"


def _variety(states: Array) -> int:
    return len(np.unique(keys(states))) if len(states) else 0


def _draw(states: Array, weights: Floats, count: int, rng: np.random.Generator) -> Array:
    # A systematic comb could fall in step with states that are listed in order.
    return states[ancestors(np.array(weights), float(weights.sum()), "stratified", rng, count)]


def _filter(
    model: GenerativeModel,
    states: Array,
    weights: Floats,
    action: int,
    observation: Array | None,
    count: int,
    tries: int,
    rng: np.random.Generator,
) -> tuple[Array, Floats]:
    """One step of the bootstrap filter. Returns the particles that explain the observation, and their weights."""
    if not count / 2 <= weights.sum() ** 2 / (weights @ weights) <= 2 * count:
        states, weights = _draw(states, weights, count, rng), np.ones(count)
    found_states, found_weights = [], []
    for _ in range(tries):
        outcomes = model._step(states.copy(), np.full(len(states), action), model._noise(len(states), rng))
        after = weights * ~outcomes.ended
        if observation is not None:
            after *= _likelihoods(model, outcomes.states, outcomes.observations, action, observation)
        found_states.append(outcomes.states[after > 0])
        found_weights.append(after[after > 0])
        if sum(map(len, found_states)) >= count * 0.75:
            break
    weights = np.concatenate(found_weights)
    return np.concatenate(found_states), weights / weights.max(initial=0)


def _likelihoods(model: GenerativeModel, states: Array, drawn: Array, action: int, observation: Array) -> Array:
    if observation.shape != drawn.shape[1:]:
        raise InputError(f"this model's observations have shape {drawn.shape[1:]}, not {observation.shape}")
    if model._likelihood is None:
        return np.asarray((drawn == observation).reshape(len(drawn), -1).all(axis=1))
    given = model._likelihood(states, action, observation[()])
    return checks.likelihoods(given, len(states), "the probabilities from `likelihood`")
