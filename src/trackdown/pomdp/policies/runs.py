"""Play many runs of a POMDP side by side. States, actions and observations are indices."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from trackdown.core.arrays import Bools, Floats, Ints, Matrix
from trackdown.core.errors import InputError
from trackdown.core.numerics.estimates import Estimate
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.policies.endings import final_states

_MOST_STEPS = 10_000_000


class Agents(Protocol):
    """One agent for each run of a batch."""

    def act(self, step: int) -> Ints:
        """Each agent's action."""

    def observe(self, actions: Ints, observations: Ints) -> None:
        """Hear what each agent did and saw."""


class GraphAgents(Agents):
    """Each follows a policy graph, from the node of its opening."""

    def __init__(self, actions: Ints, successors: Matrix, openings: Ints) -> None:
        self._actions, self._successors = actions, successors
        self._nodes = openings

    def act(self, step: int) -> Ints:
        """Its node's action."""
        return self._actions[self._nodes]

    def observe(self, actions: Ints, observations: Ints) -> None:
        """Move on to the next node."""
        self._nodes = np.asarray(self._successors[self._nodes, observations], np.intp) - 1


class BeliefAgents(Agents):
    """Each keeps a belief."""

    def __init__(self, model: POMDP, choose: Callable[[Floats, int], Ints], openings: Ints) -> None:
        self._model, self._choose = model, choose
        self._beliefs = model.openings._beliefs(openings)

    def act(self, step: int) -> Ints:
        """The action chosen for its belief."""
        return self._choose(self._beliefs, step)

    def observe(self, actions: Ints, observations: Ints) -> None:
        """Update the beliefs, into a new array: the policy may have kept those that it was given."""
        after = np.empty_like(self._beliefs)
        for action in np.unique(actions).tolist():
            own = actions == action
            after[own] = self._model._update(self._beliefs[own], action, observations[own])
        self._beliefs = after


class Played(NamedTuple):
    """Of a batch: the returns, in the model's own sign; the (states, actions) that were met; and the steps taken."""

    returns: Estimate
    met: Bools
    steps: int


class World:
    """Plays runs of a model, for agents that take only the `actions` given."""

    def __init__(self, model: POMDP, horizon: int | None, actions: Ints) -> None:
        self._model, self._horizon = model, horizon
        paid = model._rewards[:, actions]
        self._middle_reward = (paid.max() + paid.min()) / 2
        self._reward_radius = np.ptp(paid) / 2
        self._final = final_states(model)

    def play(self, make_agents: Callable[[Ints], Agents], count: int, rng: np.random.Generator) -> Played:
        """Play `count` runs."""
        model = self._model
        # Expected rewards have the same mean as those drawn, and vary less.
        rewards = model._rewards.ravel()
        met = np.zeros(len(rewards), np.bool_)
        states = rng.choice(model.n_states, count, p=model.start)
        agents = make_agents(model.openings._of(states))
        returns = np.zeros(count)
        for step in range(_MOST_STEPS):
            actions = agents.act(step)
            pairs = states * model.n_actions + actions
            met[pairs] = True
            returns += model.discount**step * rewards[pairs]
            states, observations, _ = model._step(states, actions, rng)
            if step + 1 == self._horizon:
                break
            if self._final[states].all():
                met.reshape(model.n_states, -1)[states] = True
                break
            if self._horizon is None and model.discount < 1 and step % 8 == 0:
                steps_left = model.discount ** (step + 1) / (1 - model.discount)
                if self._is_negligible(steps_left, returns):
                    returns += steps_left * self._middle_reward
                    break
            agents.observe(actions, observations)
        else:
            raise InputError(f"the runs have not ended after {_MOST_STEPS:,} steps")
        return Played(Estimate.of(model.mdp._sign * returns), met.reshape(model.n_states, -1), step + 1)

    def _is_negligible(self, steps_left: float, returns: Floats) -> bool:
        negligible = max(1e-4 * returns.std(), 1e-12 * abs(returns.mean()), 1e-40 * self._reward_radius)
        return bool(steps_left * self._reward_radius <= negligible)
