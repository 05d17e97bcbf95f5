"""Default policies, which the search falls back on at its leaves. None of them may see the hidden state."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from trackdown.core.arrays import Array, Bools, Floats, Ints
from trackdown.core.errors import InputError
from trackdown.pomdp.online.model import GenerativeModel, Outcomes, a_number_each
from trackdown.pomdp.online.packing import keys

# From states, and the number of the run that each is in, to actions.
Rule: TypeAlias = Callable[[Array, Ints, np.random.Generator], Ints]
Listener: TypeAlias = Callable[[Outcomes], None]

AT_RANDOM = -1
_PROBES, _STEPS_TO_PROBE = 128, 100
_LONGEST_EPISODE = 5000


def blind(model: GenerativeModel, habits: int | Ints) -> Rule:
    """Repeat one action, which `habits` may give for each run. Where that is not legal, or `AT_RANDOM`, take any."""

    def rule(states: Array, runs: Ints, rng: np.random.Generator) -> Ints:
        actions = np.full(len(runs), habits) if isinstance(habits, int) else habits[runs]
        is_free = actions == AT_RANDOM
        if model._is_legal is None:
            if is_free.any():
                actions[is_free] = rng.integers(len(model.actions), size=np.count_nonzero(is_free))
            return actions
        legal = model._legal(states)
        is_free |= ~legal[np.arange(len(runs)), actions]
        counts = with_a_choice(legal[is_free]).cumsum(axis=1, dtype=np.int32)
        actions[is_free] = (counts > rng.integers(counts[:, -1:])).argmax(axis=1)
        return actions

    return rule


def from_function(model: GenerativeModel, policy: Callable[[Array], ArrayLike]) -> Rule:
    """A user's default policy, with its answers checked."""

    def rule(states: Array, runs: Ints, rng: np.random.Generator) -> Ints:
        given = a_number_each(policy(states), len(states), "the action indices from `default_policy`")
        actions = given.astype(np.intp)
        if not ((actions == given) & (actions >= 0) & (actions < len(model.actions))).all():
            raise InputError(f"`default_policy` must return the indices of actions, from 0 to {len(model.actions) - 1}")
        if model._is_legal is not None and not model._legal(states)[np.arange(len(states)), actions].all():
            raise InputError("`default_policy` chose an action that is not legal")
        return actions

    return rule


def with_a_choice(legal: Bools) -> Bools:
    """Refuse a row of legal actions that has none."""
    if not legal.any(axis=1).all():
        raise InputError("the agent can be left with no legal action; let `step` end the episode there")
    return legal


def roll_out(
    model: GenerativeModel, rule: Rule, states: Array, steps: Ints, rng: np.random.Generator, listener: Listener
) -> Floats:
    """The discounted return from each state, over its own number of `steps`."""
    returns = np.zeros(len(states))
    runs = np.flatnonzero(steps > 0)
    states, fewest = states[runs], steps.min()
    step = 0
    while len(runs):
        outcomes = model._step(states, rule(states, runs, rng), model._noise(len(runs), rng))
        listener(outcomes)
        returns[runs if len(runs) < len(returns) else slice(None)] += model.discount**step * outcomes.rewards
        states, step = outcomes.states, step + 1
        stops = outcomes.ended if step < fewest else outcomes.ended | (steps[runs] == step)
        if stops.any():
            runs, states = runs[~stops], states[~stops]
    return returns


def best_blind_policy(model: GenerativeModel, steps: int, rng: np.random.Generator, listener: Listener) -> Rule:
    """Of repeating each action, and of acting at random, whichever earns most from the start."""
    habits = np.arange(AT_RANDOM, len(model.actions))
    count = max(8, min(_PROBES, 32 * _PROBES // len(habits)))
    states = np.concatenate([model._start(count, rng)] * len(habits))
    rule = blind(model, np.repeat(habits, count))
    returns = roll_out(model, rule, states, np.full(len(states), steps), rng, listener)
    return blind(model, int(habits[returns.reshape(-1, count).mean(axis=1).argmax()]))


def episode_length(model: GenerativeModel, rule: Rule, rng: np.random.Generator) -> int:
    """A number of steps that a rule seldom needs to end an episode: twice the most that some runs took."""
    ends: list[Bools] = []
    steps = np.full(_PROBES, _LONGEST_EPISODE)
    roll_out(model, rule, model._start(_PROBES, rng), steps, rng, lambda outcomes: ends.append(outcomes.ended))
    if not ends[-1].all():
        raise InputError(
            f"with discount 1, episodes must end, but some last over {_LONGEST_EPISODE:,} steps; "
            "give a `horizon`, a `depth`, a `default_policy` that ends them, or a lower discount"
        )
    return 2 * len(ends)


def moves_at_random(model: GenerativeModel, steps: int, rng: np.random.Generator) -> bool:
    """Whether random runs meet a state and an action that can lead to different states."""
    states, rule = model._start(_PROBES, rng), blind(model, AT_RANDOM)
    for _ in range(min(steps, _STEPS_TO_PROBE)):
        actions = rule(states, np.arange(len(states)), rng)
        one, other = (model._step(states.copy(), actions.copy(), model._noise(len(states), rng)) for _ in range(2))
        goes_on = ~one.ended & ~other.ended
        if (keys(one.states) != keys(other.states))[goes_on].any():
            return True
        states = one.states[goes_on]
        if len(states) == 0:
            break
    return False


def refuse_peeking(choices: Array, histories: Array | None, name: str) -> None:
    """Refuse `choices` that differ between particles with the same history; by default they all have."""
    alike: int | Ints = 0
    if histories is not None:
        _, firsts, groups = np.unique(histories, return_index=True, return_inverse=True)
        alike = firsts[groups]
    if (choices != choices[alike]).any():
        raise InputError(
            f"`{name}` tells apart states that the agent cannot, which would promise more than can be earned; "
            "let it use only what the actions and observations so far have shown"
        )


def probe_for_peeking(model: GenerativeModel, rule: Rule, is_given: bool, steps: int, rng: np.random.Generator) -> None:
    """Follow runs from the start, and see that `legal`, and a rule that `is_given`, depend only on their histories."""
    states = model._start(4 * _PROBES, rng)
    histories = np.zeros(len(states), np.int64)
    for _ in range(steps):
        refuse_peeking(model._legal(states), histories, "legal")
        actions = rule(states, np.arange(len(states)), rng)
        if is_given:
            refuse_peeking(actions, histories, "default_policy")
        outcomes = model._step(states, actions, model._noise(len(states), rng))
        seen = outcomes.observations.reshape(len(states), -1)
        histories = keys(np.column_stack([histories, actions, seen])).view(np.int64)[~outcomes.ended]
        states = outcomes.states[~outcomes.ended]
        if len(np.unique(histories)) == len(histories):
            return
