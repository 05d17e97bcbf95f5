"""What the kernels that act in a model share: its layout, the table that they learn, and how they are driven."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints, Seed
from trackdown.core.jit import kernel, part
from trackdown.core.jit.loops import first_largest
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks
from trackdown.core.running.interrupts import checkpoint, paced, stop_flag, stoppable
from trackdown.mdp.learning.estimates import Learned, learned
from trackdown.mdp.model.process import MDP, checked
from trackdown.mdp.model.tables import StartLike, start_distribution
from trackdown.mdp.solvers import howard

# So many steps take a few tenths of a second, for which Ctrl-C can wait.
BRIEF_STEPS = 2_000_000
_BATCH = 2**20
# One step in the world is as much work as so many turns of a plain loop.
_WORK_A_STEP = 6
# Nobody knows how long episodes will last. So the first slice of steps is small enough to run uncompiled, and each
# one that proves too small doubles those after it. No result depends on the slices.
_slice_steps = 10_000

_Loop = TypeVar("_Loop", bound=Callable[..., object])


class World(NamedTuple):
    """A model laid out for simulation, with rewards to maximise.

    The `sampler` draws an outcome for a pair. `successors`, `rewards` and `ends` go by outcome, and the rest by state.
    """

    firsts: Ints
    sampler: tuple[Array, Floats, Array]
    successors: Ints
    rewards: Floats
    ends: Bools
    terminal: Bools
    terminal_values: Floats

    @classmethod
    def of(cls, mdp: MDP) -> "World":
        """The layout of a model."""
        outcomes = checked(mdp)._outcomes
        return cls(
            firsts=mdp._pairs.firsts,
            sampler=outcomes.sampler.tables,
            successors=outcomes.successors,
            rewards=mdp._sign * outcomes.rewards,
            ends=outcomes.ends,
            terminal=mdp.terminal,
            terminal_values=mdp._sign * mdp.terminal_values,
        )


class Slice(NamedTuple):
    """Episodes to play from `starts`. None begins after `budget` steps, and all end at once when `stop[0]` is set."""

    starts: Ints
    max_steps: int
    budget: int
    stop: Bools


class Table(NamedTuple):
    """Estimates `q`, and the `counts` of their updates. The step size is either fixed, or `decays`."""

    q: Floats
    counts: Floats
    step_size: float
    decays: bool

    @classmethod
    def of(cls, size: int, step_size: float | None) -> "Table":
        """A table of zeros."""
        fixed = 1.0 if step_size is None else checks.positive(checks.fraction(step_size, "step_size"), "step_size")
        return cls(np.zeros(size), np.zeros(size), fixed, step_size is None)


class Learner(NamedTuple):
    """An agent that acts epsilon-greedily by its `table`, which has a slot for each pair."""

    table: Table
    discount: float
    epsilon: float


@part
def update(table: Table, slot: int, target: float) -> None:
    """Move an estimate towards `target`."""
    table.counts[slot] += 1
    # Slower than 1 / n, which forgets early errors too slowly when estimates build on each other.
    step_size = table.counts[slot] ** -0.7 if table.decays else table.step_size
    table.q[slot] += step_size * (target - table.q[slot])


@part
def greedy_pair(world: World, q: Floats, state: int) -> int:
    """The state's first pair with the highest estimate."""
    first, end = world.firsts[state], world.firsts[state + 1]
    return int(first + first_largest(q[first:end], end - first))


@part
def value_ahead(world: World, q: Floats, state: int, ended: bool) -> float:
    """What the rest of an episode is worth, by the estimates so far."""
    return float(world.terminal_values[state] if ended else q[greedy_pair(world, q, state)])


@part
def epsilon_greedy_pair(world: World, learner: Learner, state: int, rng: np.random.Generator) -> int:
    """Any of the state's pairs with probability epsilon, and otherwise the greedy one."""
    if rng.random() < learner.epsilon:
        first, end = world.firsts[state], world.firsts[state + 1]
        return int(first + int(rng.random() * (end - first)))
    return greedy_pair(world, learner.table.q, state)


def acting_kernel(loop: _Loop) -> _Loop:
    """A kernel that plays a `Slice`. Taking a generator makes it count references, so its loop is best a `part`."""
    return kernel(allocates=True, fixed_types=True, work=_slice_work)(loop)


def _slice_work(_world: World, episodes: Slice, *_: object) -> int:
    """The most work that a kernel can find in a slice."""
    count = len(episodes.starts)
    return _WORK_A_STEP * min(count * episodes.max_steps, max(count, episodes.budget + episodes.max_steps))


def in_slices(play: Callable[[Slice], int], starts: Ints, max_steps: int, most_steps: int) -> None:
    """Call `play`, which returns how many episodes it played, until there has been one from each of `starts`."""
    global _slice_steps
    while True:
        checkpoint()
        starts = starts[play(Slice(starts, max_steps, min(_slice_steps, most_steps), stop_flag())) :]
        if not len(starts):
            return
        _slice_steps = min(2 * _slice_steps, BRIEF_STEPS)


def brief_steps(n_actions: int = 0) -> int:
    """The steps for which Ctrl-C can wait. Looking through 50 actions takes about as long as the rest of a step."""
    return max(50 * BRIEF_STEPS // (50 + n_actions), 1)


def first_states(mdp: MDP, episodes: int, start: StartLike, rng: np.random.Generator) -> Iterator[Ints]:
    """Where each episode begins, a batch at a time."""
    probabilities = mdp.start if start is None else start_distribution(start, mdp.states)
    totals = probabilities.cumsum()
    totals /= totals[-1]
    for batch in paced(checks.whole_number(episodes, "episodes"), _BATCH):
        yield totals.searchsorted(rng.random(batch.stop - batch.start), "right")


def step_limit(max_steps: int) -> int:
    """`max_steps` as a number that kernels can hold."""
    return min(checks.whole_number(max_steps, "max_steps"), 2**62)


def learn_by_acting(
    method: Callable[[World, Slice, Learner, np.random.Generator], int],
    mdp: MDP,
    episodes: int,
    *,
    epsilon: float,
    step_size: float | None,
    max_steps: int,
    start: StartLike,
    rng: Seed,
) -> Learned:
    """Drive the kernel of a control `method` through all episodes."""
    stream = generator(rng)
    world = World.of(mdp)
    limit = step_limit(max_steps)
    table = Table.of(len(mdp._pair_actions), step_size)
    learner = Learner(table, mdp.discount, checks.fraction(epsilon, "epsilon"))
    most_steps = brief_steps(mdp.n_actions)

    def learn() -> None:
        for starts in first_states(mdp, episodes, start, stream):
            in_slices(lambda some: method(world, some, learner, stream), starts, limit, most_steps)

    stoppable(learn, brief=limit <= most_steps)
    q = np.where(table.counts > 0, mdp._sign * howard.representable(table.q), np.nan)
    return learned(mdp, mdp._by_action(q, np.nan), mdp._by_action(table.counts, 0.0))
