"""One run of a policy, with all that happened in it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.display.notebook import Tabular, frame
from trackdown.core.display.words import columns, counted, printable
from trackdown.core.labels import Labels
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.policies import words
from trackdown.pomdp.policies.endings import final_states

if TYPE_CHECKING:
    from pandas import DataFrame

    from trackdown.pomdp.policies.policy import Policy


class RunStep(NamedTuple):
    """One step of a `SampleRun`, by names.

    Attributes
    ----------
    state
        The true state, which the policy does not see.
    belief : (states,) array
        What the policy believes before it acts.
    action, observation
        Both are None in a terminal state, which only pays its value.
    reward : float
        What the step paid, or cost.
    """

    state: Hashable
    belief: Floats
    action: Hashable
    observation: Hashable
    reward: float


@dataclass(frozen=True, eq=False)
class SampleRun(Tabular):
    """One run of a policy from the start. `Policy.sample_run` makes it. Print it, or take `to_frame`.

    Attributes
    ----------
    steps : tuple of RunStep
    ended : bool
        Whether the process ended or the horizon was reached. Otherwise the run was cut short.
    """

    steps: tuple[RunStep, ...]
    ended: bool
    _model: POMDP = field(repr=False)

    @property
    def total(self) -> float:
        """The discounted sum of these steps' rewards, or costs."""
        return float(sum(self._model.discount**step * each.reward for step, each in enumerate(self.steps)))

    def to_frame(self) -> "DataFrame":
        """A row for each step: state, belief in a few words, action, observation, and reward or cost."""
        table = {name: [getattr(each, name) for each in self.steps] for name in RunStep._fields}
        table["belief"] = self._beliefs
        table[self._paid] = table.pop("reward")
        return frame(table, range(len(self.steps)), "step")

    @cached_property
    def _beliefs(self) -> list[str]:
        return words.beliefs_in_words(self._model, [each.belief for each in self.steps])

    @property
    def _paid(self) -> str:
        return "cost" if self._model.mdp.costs else "reward"

    def __str__(self) -> str:
        model = self._model

        def cell(labels: Labels, name: Hashable) -> str:
            return "-" if name is None and name not in labels else printable(name)

        states, opening, heading = [printable(each.state) for each in self.steps], "", "State"
        if (variables := words.variables(model)) and self.steps:
            # Whole states would fill the page.
            opening, heading = f"The first state is {states[0]}.\n", "Changed"
            pairs = zip(self.steps[:1] + self.steps, self.steps, strict=False)
            states = [words.changes(variables, before.state, now.state) for before, now in pairs]
        # The belief comes last, since it is the widest.
        rows = [
            [
                str(step),
                states[step],
                cell(model.actions, each.action),
                cell(model.observations, each.observation),
                words.number(each.reward),
                self._beliefs[step],
            ]
            for step, each in enumerate(self.steps)
        ]
        headers = ["Step", heading, "Action", "Observed", self._paid.capitalize(), "Belief before acting"]
        total = f"{'discounted' if model.discount < 1 else 'total'} {self._paid}"
        amount = words.number(self.total)
        closing = f"The run has ended. Its {total} is" if self.ended else f"The run goes on. Its {total} so far is"
        return f"{opening}{columns([headers, *rows], numbers=(0, 4))}\n{closing} {amount}."

    def __repr__(self) -> str:
        return f"SampleRun({counted(len(self.steps), 'step')}, total={self.total:.6g}, ended={self.ended})"


def play(policy: "Policy", most_steps: int, rng: np.random.Generator) -> SampleRun:
    """Call the policy at each belief, until the end or for `most_steps`."""
    model = policy.model
    final = final_states(model)
    state = int(rng.choice(model.n_states, p=model.start))
    belief = model.openings._belief_in(state)
    steps: list[RunStep] = []
    while not final[state] and len(steps) < min(most_steps, policy.horizon or most_steps):
        action, _ = policy._decide(belief, len(steps))
        if action is None:
            paid = model.mdp._sign * float(model._rewards[state, 0])
            return SampleRun((*steps, RunStep(model.states[state], belief, None, None, paid)), True, model)
        arrived, seen, reward = model._step(state, action, rng)
        steps.append(
            RunStep(model.states[state], belief, model.actions[action], model.observations[seen], float(reward))
        )
        belief, state = model._update(belief[None], action, np.array([seen]))[0], arrived
    return SampleRun(tuple(steps), bool(final[state]) or len(steps) == policy.horizon, model)
