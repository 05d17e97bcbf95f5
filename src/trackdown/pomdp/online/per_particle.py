"""Turn a step of one particle into a step of many."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from trackdown.core.arrays import Array, Ints
from trackdown.core.errors import InputError
from trackdown.pomdp.online.model import Noise, Step, check_functions


def per_particle(step: Callable[..., tuple[object, int, float, bool]]) -> Step:
    """Make a `GenerativeModel`'s `step` from a function of one particle.

    Parameters
    ----------
    step : ``step(state, action, rng) -> next_state, observation, reward, ended``
        The next state is stored in the type of the start, and the observation is one whole number.
        With the model's `draws`, a row of uniform numbers replaces `rng`.
        If `numba.njit` has marked it, the loop over the particles is compiled too, and is far faster.

    Returns
    -------
    function
        Of arrays with a row for each particle.

    Examples
    --------
    >>> walk = per_particle(lambda place, action, rng: (place + action, 0, -1, place + action == 3))
    >>> walk(np.array([0, 2]), np.array([1, 1]), np.random.default_rng(0))
    (array([1, 3]), array([0, 0]), array([-1., -1.]), array([False,  True]))
    """
    check_functions(step=step)
    prepare: Callable[[Any], Any] = numba.njit if is_jitted(step) else lambda function: function

    def looping(noise_of: Callable[[Any, int], Any]) -> Any:
        def loop(states: Array, actions: Ints, noise: Noise) -> tuple[Array, ...]:
            count = len(states)
            observations, rewards, ended = np.empty(count, np.int64), np.empty(count), np.empty(count, np.bool_)
            for i in range(count):
                state, seen, rewards[i], ended[i] = step(states[i], actions[i], noise_of(noise, i))
                states[i], observations[i] = state, seen
                if observations[i] != seen:
                    raise InputError("observations must be whole numbers; put continuous readings into a few bins")
            return states, observations, rewards, ended

        return prepare(loop)

    with_rng = looping(prepare(lambda rng, i: rng))
    with_uniforms = looping(prepare(lambda uniforms, i: uniforms[i]))

    def step_all(states: Array, actions: Ints, noise: Noise) -> Any:
        return (with_uniforms if isinstance(noise, np.ndarray) else with_rng)(states, actions, noise)

    return step_all
