"""Learn values and policies from episodes. What was never visited is NaN, not 0."""

from collections.abc import Hashable
from dataclasses import dataclass
from math import log
from typing import Any

import numpy as np

from trackdown.core.arrays import Array, Floats, Ints, Seed
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint, stop_flag, stoppable
from trackdown.mdp.learning import acting
from trackdown.mdp.learning.episodes import BRIEF_STEPS, Episodes, first_states, step_limit, world_of
from trackdown.mdp.model.process import MDP, StartLike, checked
from trackdown.mdp.solvers import howard


@dataclass(frozen=True, eq=False)
class Estimates:
    """Values of shape (states,), or (states, actions). ``estimates.value(state)`` reads one by name.

    `counts` says how many returns or updates went into each. `standard_errors` is NaN where it is not known:
    below two episodes, and for temporal differences, whose updates depend on each other.
    """

    states: Labels
    actions: Labels
    values: Floats
    counts: Ints
    standard_errors: Floats

    def value(self, state: Hashable, *action: Hashable) -> float:
        """The estimate for a state, or for a state and an action."""
        if len(action) != self.values.ndim - 1:
            raise InputError(f"these are values of {'states' if self.values.ndim == 1 else 'a state and an action'}")
        return float(self.values[self.states.index(state), *map(self.actions.index, action)])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({np.isfinite(self.values).sum()} of {self.values.size} values known)"


@dataclass(frozen=True, eq=False, repr=False)
class Learned(Estimates):
    """Action values, and the greedy `policy` among the actions tried: -1 where none was. Call it with a state."""

    policy: Ints

    def __call__(self, state: Hashable) -> Any:
        action = self.policy[self.states.index(state)]
        return None if action < 0 else self.actions[action]


def monte_carlo(
    episodes: Episodes, *, discount: float | None = None, first_visit: bool = True, by_action: bool = False
) -> Estimates:
    """The mean return after each state, or with `by_action` after each state and action.

    Standard errors treat each episode as one sample, since its visits are not independent. If episodes were
    cut short, only visits early enough for the cut not to matter (by a factor of 1e-6) are used.
    """
    rate = _discount(episodes, discount)
    return stoppable(
        lambda: _mean_returns(episodes, rate, first_visit, by_action), brief=len(episodes.rewards) <= BRIEF_STEPS
    )


def _mean_returns(episodes: Episodes, discount: float, first_visit: bool, by_action: bool) -> Estimates:
    lengths = np.diff(episodes.bounds)
    owner = np.repeat(np.arange(len(episodes)), lengths)
    finals = episodes.final_values.copy()
    if discount < 1 and episodes.cut.any():
        # Taking the unseen rest as 0 would let a large reward that all steps share bias the estimates.
        usual = np.bincount(owner, episodes.rewards, len(lengths)) / np.maximum(lengths, 1)
        finals[episodes.cut] = usual[episodes.cut] / (1 - discount)
    sums = howard.representable(acting.returns(episodes.rewards, episodes.bounds, finals, discount))
    slots, shape = _slots(episodes, by_action)
    if episodes.cut.any():
        needed = np.inf if discount == 1 else log(1e-6) / log(max(discount, 1e-300))
        early = np.arange(len(slots)) - episodes.bounds[owner] + needed <= lengths[episodes.cut].min()
        if not early.any():
            remedy = "raise max_steps, or use a discount" if discount == 1 else f"set max_steps above {int(needed)}"
            raise InputError(f"{episodes.cut.sum()} episodes were cut short, so their returns are unknown; {remedy}")
        slots, owner, sums = slots[early], owner[early], sums[early]
    size = int(np.prod(shape))
    visits, first, group = np.unique(owner * size + slots, return_index=True, return_inverse=True)
    totals, counts = (
        (sums[first], np.ones(len(first))) if first_visit else (np.bincount(group, sums), np.bincount(group))
    )
    slots = visits % size
    count = np.bincount(slots, counts, size)
    samples = np.bincount(slots, minlength=size)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = np.bincount(slots, totals, size) / count
        spread = np.bincount(slots, (totals - counts * means[slots]) ** 2, size)
        errors = np.where(samples > 1, np.sqrt(spread * samples / (samples - 1)) / count, np.nan)
    return _estimates(episodes, means.reshape(shape), count.reshape(shape), errors.reshape(shape))


def td_zero(episodes: Episodes, *, discount: float | None = None, step_size: float | None = None) -> Estimates:
    """TD(0), in one pass over the steps, from values of 0. The default step size is ``visits ** -0.7``."""
    values, counts = _replay(episodes, discount, step_size, by_action=False)
    return _estimates(episodes, values, counts, np.full(values.shape, np.nan))


def q_learning(
    source: MDP | Episodes,
    episodes: int = 10_000,
    *,
    discount: float | None = None,
    epsilon: float = 0.2,
    step_size: float | None = None,
    max_steps: int = 200,
    start: StartLike = None,
    rng: Seed = None,
) -> Learned:
    """Q-learning: by acting epsilon-greedily in a model, or in one pass over recorded `Episodes`.

    `discount` defaults to the source's. The default step size is ``visits ** -0.7``.
    """
    if isinstance(source, Episodes):
        return _learned(source, *_replay(source, discount, step_size, by_action=True))
    if not isinstance(source, MDP):
        raise InputError("q_learning takes an MDP or Episodes; from_gymnasium makes an MDP of a toy-text environment")
    model = source if discount is None else source.with_discount(discount)
    return _control(model, episodes, epsilon, step_size, max_steps, start, rng, whole_returns=False)


def monte_carlo_control(
    mdp: MDP,
    episodes: int = 10_000,
    *,
    epsilon: float = 0.2,
    step_size: float | None = None,
    max_steps: int = 200,
    start: StartLike = None,
    rng: Seed = None,
) -> Learned:
    """Every-visit Monte Carlo control. It learns the values of the best epsilon-greedy policy, not the optimum's.

    An episode that reaches `max_steps` takes the rest of its return from the values so far.
    """
    return _control(mdp, episodes, epsilon, step_size, max_steps, start, rng, whole_returns=True)


def _control(
    mdp: MDP,
    episodes: int,
    epsilon: float,
    step_size: float | None,
    max_steps: int,
    start: StartLike,
    rng: Seed,
    *,
    whole_returns: bool,
) -> Learned:
    rng, world, limit = generator(rng), world_of(checked(mdp)), step_limit(max_steps)
    settings = limit, mdp.discount, checks.fraction(epsilon, "epsilon"), _step_size(step_size), whole_returns
    q, counts = np.zeros((2, len(mdp._pair_actions)))
    budget = _brief_steps(mdp.n_actions)

    def learn() -> None:
        for starts in first_states(mdp, episodes, start, rng):
            done = 0
            while done < len(starts):
                checkpoint()
                done += acting.control(world, starts[done:], budget, *settings, rng, q, counts, stop_flag())

    stoppable(learn, brief=limit <= budget)
    howard.representable(q)
    return _learned(
        mdp, mdp._by_action(np.where(counts > 0, mdp._sign * q, np.nan), np.nan), mdp._by_action(counts, 0.0)
    )


def _brief_steps(width: int) -> int:
    """Looking through 50 actions takes about as long as the rest of a step."""
    return 1 + 50 * BRIEF_STEPS // (50 + width)


def _step_size(given: float | None) -> float:
    return 0.0 if given is None else checks.positive(checks.fraction(given, "step_size"), "step_size")


def _slots(episodes: Episodes, by_action: bool) -> tuple[Ints, tuple[int, ...]]:
    if by_action:
        return episodes.visited * len(episodes.actions) + episodes.taken, (len(episodes.states), len(episodes.actions))
    return episodes.visited, (len(episodes.states),)


def _discount(episodes: Episodes, given: float | None) -> float:
    if not isinstance(episodes, Episodes):
        raise InputError("give Episodes, from `simulate`, `Episodes.from_lists` or `Episodes.read_csv`")
    return episodes.discount if given is None else checks.fraction(given, "discount")


def _replay(
    episodes: Episodes, discount: float | None, step_size: float | None, *, by_action: bool
) -> tuple[Floats, Floats]:
    discount = _discount(episodes, discount)
    slots, shape = _slots(episodes, by_action)
    moved = np.diff(episodes.bounds) > 0
    sign = -1.0 if episodes.costs else 1.0
    lasts = episodes.bounds[1:][moved] - 1
    nexts = np.roll(episodes.visited, -1)
    rewards = episodes.rewards.copy()
    nexts[lasts] = np.where(episodes.cut, episodes.last_states, -1)[moved]
    rewards[lasts] += discount * episodes.final_values[moved]
    q, counts = np.zeros((2, int(np.prod(shape))))
    width = len(q) // shape[0]
    # Where a cut episode stopped is not always known, and then its last step teaches nothing.
    if len(unknown := lasts[(episodes.cut & (episodes.last_states < 0))[moved]]):
        slots, rewards, nexts = np.delete(slots, unknown), np.delete(rewards, unknown), np.delete(nexts, unknown)
    rate = _step_size(step_size)
    stoppable(
        lambda: acting.replay(slots, sign * rewards, nexts, width, discount, rate, q, counts),
        brief=len(slots) <= _brief_steps(width),
    )
    howard.representable(q)
    return np.where(counts > 0, sign * q, np.nan).reshape(shape), counts.reshape(shape)


def _estimates(episodes: Episodes, values: Floats, counts: Array, errors: Floats) -> Estimates:
    if values.ndim == 1:
        # A state that only ever ends episodes is terminal, and its value is known.
        ends = ~episodes.cut & (episodes.last_states >= 0) & ~np.isin(episodes.last_states, episodes.visited)
        values[episodes.last_states[ends]] = episodes.final_values[ends]
        errors[episodes.last_states[ends]] = 0.0
        counts = counts + np.bincount(episodes.last_states[ends], minlength=len(counts))
    return Estimates(episodes.states, episodes.actions, values, counts.astype(np.intp), errors)


def _learned(source: MDP | Episodes, q: Floats, counts: Array) -> Learned:
    scores = np.nan_to_num(-q if source.costs else q, nan=-np.inf)
    best = scores.argmax(axis=1) if q.size else -1
    policy = np.where(counts.any(axis=1), best, -1)
    return Learned(source.states, source.actions, q, counts.astype(np.intp), np.full(q.shape, np.nan), policy)
