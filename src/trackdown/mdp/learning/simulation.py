"""Play episodes with a policy: in a kernel if it is a table, and by asking it at each step if it is a function."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from trackdown.core.arrays import Array, Bools, Floats, Ints, Seed
from trackdown.core.jit import part
from trackdown.core.numerics.sampling import over_entries, pick
from trackdown.core.numerics.seeding import generator
from trackdown.core.running.interrupts import stoppable
from trackdown.mdp.analysis.exact import ExactSolution
from trackdown.mdp.learning.acting import (
    BRIEF_STEPS,
    Slice,
    World,
    acting_kernel,
    brief_steps,
    first_states,
    in_slices,
    step_limit,
)
from trackdown.mdp.learning.episodes import Episodes
from trackdown.mdp.learning.estimates import Learned
from trackdown.mdp.model.policies import ChoiceReader, PolicyLike, pair_weights
from trackdown.mdp.model.process import MDP, State
from trackdown.mdp.model.tables import StartLike
from trackdown.mdp.solvers.finite import FiniteSolution
from trackdown.mdp.solvers.solution import ValuesAndPolicy


class _Played(NamedTuple):
    """The pair and the outcome of each step; and each episode's length, and whether it was cut short."""

    pairs: Ints
    outcomes: Ints
    lengths: Ints
    cut: Bools


def simulate(
    mdp: MDP,
    policy: PolicyLike,
    episodes: int = 1,
    *,
    max_steps: int = 10_000,
    start: StartLike = None,
    rng: Seed = None,
) -> Episodes:
    """Play episodes with a policy.

    Parameters
    ----------
    mdp
        The world to act in.
    policy
        Any form that `evaluate` takes, or a plan from `solve_finite`, which is cut short at its horizon.
        A function is called with the state at every step, so it may draw lots or keep a memory. The other forms
        run in compiled code, and are far faster.
    episodes
        How many to play.
    max_steps
        An episode that reaches this is cut short.
    start
        A state, or a distribution. By default the model's.
    rng
        A seed, or a generator.

    Returns
    -------
    Episodes
        They keep the model's discount, for the learners.

    Examples
    --------
    >>> from trackdown.mdp import from_grid
    >>> corridor = from_grid("...", terminal={(2, 0): 1}, slip=0, start=(0, 0))
    >>> simulate(corridor, lambda point: "east")[0]
    [(0, 0), 'east', -0.04, (1, 0), 'east', -0.04, (2, 0)]
    """
    stream = generator(rng)
    world = World.of(mdp)
    limit = step_limit(max_steps)
    starts = np.concatenate(list(first_states(mdp, episodes, start, stream)))
    if isinstance(policy, FiniteSolution):
        played = _play_by_asking(mdp, policy, starts, min(limit, policy.horizon), stream)
    elif callable(policy) and not isinstance(policy, ValuesAndPolicy | ExactSolution | Learned):
        played = _play_by_asking(mdp, lambda state, _step: policy(state), starts, limit, stream)
    else:
        played = _play_by_table(world, pair_weights(mdp, policy), starts, limit, stream)

    bounds = np.zeros(len(starts) + 1, np.intp)
    played.lengths.cumsum(out=bounds[1:])
    moved = played.lengths > 0
    last_states = starts.copy()
    last_states[moved] = world.successors[played.outcomes[bounds[1:][moved] - 1]]
    return Episodes._unchecked(
        states=mdp.states,
        actions=mdp.actions,
        visited=mdp._pairs.owners[played.pairs],
        taken=mdp._pair_actions[played.pairs],
        rewards=mdp._outcomes.rewards[played.outcomes],
        bounds=bounds,
        last_states=last_states,
        final_values=mdp.terminal_values[last_states],
        cut=played.cut,
        costs=mdp.costs,
        discount=mdp.discount,
    )


def _play_by_asking(
    mdp: MDP, policy: Callable[[State, int], object], starts: Ints, max_steps: int, rng: np.random.Generator
) -> _Played:
    reader = ChoiceReader(mdp)
    pairs, outcomes, lengths, cut = [], [], [], []
    for state in starts.tolist():
        ended = mdp.terminal[state]
        step = 0
        while not ended and step < max_steps:
            pair = mdp._pair(state, reader.draw(state, policy(mdp.states[state], step), rng))
            outcome, state, ended = mdp._draw(pair, rng)
            pairs.append(pair)
            outcomes.append(outcome)
            step += 1
        lengths.append(step)
        cut.append(not ended)
    return _Played(np.array(pairs, np.intp), np.array(outcomes, np.intp), np.array(lengths, np.intp), np.array(cut))


def _play_by_table(world: World, weights: Floats, starts: Ints, max_steps: int, rng: np.random.Generator) -> _Played:
    policy = over_entries(weights, world.firsts).tables
    parts: list[_Played] = []

    def play(episodes: Slice) -> int:
        parts.append(_Played(*_play(world, episodes, policy, rng)))
        return len(parts[-1].lengths)

    stoppable(lambda: in_slices(play, starts, max_steps, brief_steps()), brief=max_steps <= brief_steps())
    return parts[0] if len(parts) == 1 else _Played(*map(np.concatenate, zip(*parts, strict=True)))


@acting_kernel
def _play(
    world: World, episodes: Slice, policy: tuple[Array, Floats, Array], rng: np.random.Generator
) -> tuple[Ints, Ints, Ints, Bools]:
    """The fields of `_Played`. The `policy` is a sampler that draws a pair for a state."""
    pairs, outcomes = np.empty(1024, np.intp), np.empty(1024, np.intp)
    lengths = np.empty(len(episodes.starts), np.intp)
    cut = np.empty(len(episodes.starts), np.bool_)
    played = steps = 0
    while played < len(episodes.starts) and steps < episodes.budget:
        state = episodes.starts[played]
        ended = world.terminal[state]
        length = 0
        while not ended and length < episodes.max_steps and not episodes.stop[0]:
            if steps == len(pairs):
                pairs, outcomes = _doubled(pairs), _doubled(outcomes)
            # The arrays stay the same within this loop, which spares it the counting of references.
            for _ in range(min(len(pairs) - steps, episodes.max_steps - length, BRIEF_STEPS)):
                pair = pick(*policy, state, rng.random())
                outcome = pick(*world.sampler, pair, rng.random())
                state = world.successors[outcome]
                ended = world.ends[outcome] or world.terminal[state]
                pairs[steps] = pair
                outcomes[steps] = outcome
                steps += 1
                length += 1
                if ended:
                    break
        lengths[played] = length
        cut[played] = not ended
        played += 1
    return pairs[:steps], outcomes[:steps], lengths[:played], cut[:played]


@part(inline=False, allocates=True)
def _doubled(full: Ints) -> Ints:
    longer = np.empty(2 * len(full), np.intp)
    for k in range(len(full)):
        longer[k] = full[k]
    return longer
