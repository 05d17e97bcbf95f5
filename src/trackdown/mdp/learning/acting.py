"""Kernels that play episodes, and learn from them.

Those that play begin no episode after `budget` steps, and return at once when ``stop[0]`` is set.
"""

from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import first_largest
from trackdown.core.numerics.sampling import pick

Tables = tuple[Array, Floats, Array]

# Beyond so many steps, a return takes its rest from the values so far.
_LONGEST_RETURN = 2**23


class World(NamedTuple):
    """A model laid out for simulation. Rewards are to be maximised; `finals` has terminal states' values."""

    firsts: Ints
    sampler: Tables
    successors: Ints
    rewards: Floats
    ends: Bools
    terminal: Bools
    finals: Floats


@part
def _rate(count: float, step_size: float) -> float:
    """Slower than 1 / n, which forgets early errors too slowly when estimates build on each other."""
    return step_size if step_size > 0 else float(count**-0.7)


@part
def _best(q: Floats, first: int, end: int) -> int:
    return first + first_largest(q[first:end], end - first)


@kernel(allocates=True)
def play(
    world: World, policy: Tables, starts: Ints, max_steps: int, budget: int, rng: np.random.Generator, stop: Bools
) -> tuple[Ints, Ints, Ints, Bools]:
    """Episodes from the first of `starts`: their pairs and outcomes end to end, their lengths, and which were cut."""
    taken, count = np.empty((2, 1024), np.intp), 0
    lengths, cut = np.empty(len(starts), np.intp), np.empty(len(starts), np.bool_)
    episode = 0
    while episode < len(starts) and count < budget:
        state, first = starts[episode], count
        ended = world.terminal[state]
        while not ended and count - first < max_steps and not stop[0]:
            if count == taken.shape[1]:
                taken = np.concatenate((taken, taken), axis=1)
            pair = pick(*policy, state, rng.random())
            outcome = pick(*world.sampler, pair, rng.random())
            taken[0, count], taken[1, count], state = pair, outcome, world.successors[outcome]
            ended, count = world.ends[outcome] or world.terminal[state], count + 1
        lengths[episode], cut[episode] = count - first, not ended
        episode += 1
    return taken[0, :count], taken[1, :count], lengths[:episode], cut[:episode]


@kernel(allocates=True)
def returns(rewards: Floats, bounds: Ints, finals: Floats, discount: float) -> Floats:
    """The discounted sum from each step to the end of its episode."""
    sums = np.empty(len(rewards))
    for episode in range(len(finals)):
        total = finals[episode]
        for t in range(bounds[episode + 1] - 1, bounds[episode] - 1, -1):
            sums[t] = total = rewards[t] + discount * total
    return sums


@kernel(allocates=True)
def replay(
    slots: Ints, rewards: Floats, nexts: Ints, width: int, discount: float, step_size: float, q: Floats, counts: Floats
) -> None:
    """Temporal-difference updates along recorded steps. `q` has `width` slots a state; a next state of -1 ends."""
    for t in range(len(slots)):
        ahead = -np.inf
        for slot in range(nexts[t] * width, (nexts[t] + 1) * width if nexts[t] >= 0 else -width):
            ahead = max(ahead, q[slot]) if counts[slot] else ahead
        counts[slots[t]] += 1
        target = rewards[t] + (discount * ahead if ahead > -np.inf else 0.0)
        q[slots[t]] += _rate(counts[slots[t]], step_size) * (target - q[slots[t]])


@kernel(allocates=True)
def control(
    world: World,
    starts: Ints,
    budget: int,
    max_steps: int,
    discount: float,
    epsilon: float,
    step_size: float,
    whole_returns: bool,
    rng: np.random.Generator,
    q: Floats,
    counts: Floats,
    stop: Bools,
) -> int:
    """Act epsilon-greedily by `q`, and update it: after each step, or with `whole_returns` after each episode.

    Returns the number of episodes.
    """
    room = min(max_steps, _LONGEST_RETURN) if whole_returns else 1
    pairs, rewards = np.empty(room, np.intp), np.empty(room)
    for episode, state in enumerate(starts):
        if budget <= 0:
            return episode
        steps, waiting, ended = 0, 0, world.terminal[state]
        while not ended and steps < max_steps and not stop[0]:
            first, end = world.firsts[state], world.firsts[state + 1]
            pair = first + int(rng.random() * (end - first)) if rng.random() < epsilon else _best(q, first, end)
            outcome = pick(*world.sampler, pair, rng.random())
            state = world.successors[outcome]
            ended = world.ends[outcome] or world.terminal[state]
            ahead = world.finals[state] if ended else q[_best(q, world.firsts[state], world.firsts[state + 1])]
            pairs[waiting], rewards[waiting] = pair, world.rewards[outcome]
            steps += 1
            waiting += 1
            if waiting < room and not ended and steps < max_steps:
                continue
            while waiting:
                waiting -= 1
                pair, ahead = pairs[waiting], rewards[waiting] + discount * ahead
                counts[pair] += 1
                q[pair] += _rate(counts[pair], step_size) * (ahead - q[pair])
        budget -= steps
    return len(starts)
