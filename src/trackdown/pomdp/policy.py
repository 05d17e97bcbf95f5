"""A POMDP policy: plans, each with its first action, what it earns, and the plan for after each observation."""

from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Floats, Ints, Sparse
from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.core.reading import checks, inputs
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.pomdp import export
from trackdown.pomdp.alpha_vectors import AlphaVectors
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import row_entries
from trackdown.pomdp.supports import Supports

_FORMAT = "POMDP policy", 2


@dataclass(frozen=True, eq=False)
class Policy:
    """Call it with a belief for an action's name, or let a `controller` step through the observations.

    Both earn at least the solver's bound from the start. The plans were made for the beliefs that the start leads
    to. A call looks one step ahead from any belief, and `value` says what it is sure of there.
    Vectors are rewards, so costs are negated.

    Attributes
    ----------
    vectors : (plans, states), sparse
        What each plan earns from the states that it was made for. From any other it earns at least `floor`.
        Plan 0 is the start's.
    actions, steps : (plans,)
        Each plan's first action; and with a `horizon`, the step that it is for.
    successors : (plans, observations), sparse
        One more than the next plan's number. QMDP's vectors are not plans, and have none.
    """

    model: POMDP
    vectors: Sparse
    floor: Floats
    actions: Ints
    steps: Ints
    successors: Sparse | None
    horizon: int | None = None

    def __post_init__(self) -> None:
        model, plans = self.model, len(self.actions)
        shapes = self.vectors.shape, self.floor.shape, self.steps.shape
        fits = shapes == ((plans, model.n_states), (model.n_states,), (plans,))
        fits = fits and plans > 0 and 0 <= self.actions.min() <= self.actions.max() < model.n_actions
        if self.successors is not None:
            fits = fits and self.successors.shape == (plans, len(model.observations))
        if not fits:
            raise InputError("the policy's tables are not those of its model")

    def __call__(self, belief: inputs.VectorLike, step: int = 0) -> Any:
        return self.model.actions[self._look_ahead(belief, step).argmax()]

    def value(self, belief: inputs.VectorLike, step: int = 0) -> float:
        """What the policy earns at least from a belief, or with costs pays at most. QMDP's is only a hope."""
        return self.model.mdp._sign * float(self._look_ahead(belief, step).max())

    def _look_ahead(self, belief: inputs.VectorLike, step: int) -> Floats:
        """Each action's reward, plus the best plan's value after each observation."""
        model = self.model
        chances = inputs.distribution(belief, model.states, "belief")
        self._check_step(step)
        if self.successors is None:
            return np.asarray(self.vectors @ chances)
        n, width = model.n_states, model.n_actions
        rewards = chances @ model.mdp._pairs.rewards.reshape(n, width)
        if step + 1 == self.horizon:
            return np.asarray(rewards)
        held = np.flatnonzero(chances)
        owners, moves = row_entries(model.moves.indptr, (held[:, None] * width + np.arange(width)).ravel())
        arrivals = owners % width * n + model.moves.indices[moves]
        predicted = np.bincount(arrivals, chances[held[owners // width]] * model.moves.data[moves], n * width)
        reached = np.flatnonzero(predicted)
        owners, emitted = row_entries(model.emissions.indptr, reached)
        actions, states = np.divmod(reached[owners], n)
        edges, rows = np.unique(model.emissions.indices[emitted].astype(np.intp) * width + actions, return_inverse=True)
        weights = predicted[reached[owners]] * model.emissions.data[emitted]
        children = sparse.csr_array((weights, (rows, states)), (len(edges), n))
        scores = self.alpha_vectors.products(children)
        if self.horizon is not None:
            scores = scores[:, self.steps == step + 1]
        best = scores.max(axis=1) if scores.size else children @ self.floor
        return np.asarray(rewards + model.discount * np.bincount(edges % width, best, width))

    @cached_property
    def alpha_vectors(self) -> AlphaVectors:
        """`vectors` and `floor` together."""
        return AlphaVectors(self.vectors, self.floor)

    @cached_property
    def _supports(self) -> Supports:
        return Supports(self.model)

    def _check_step(self, step: int) -> None:
        if checks.whole_number(step, "step", least=0) >= (self.horizon or np.inf):
            raise InputError(f"the step must be below the horizon, {self.horizon}, not {step}")

    def best_plans(self, beliefs: inputs.TableLike, step: int = 0) -> Ints:
        """For each of (n, states) beliefs. `step` matters only with a horizon."""
        self._check_step(step)
        scores = self.alpha_vectors.products(inputs.distributions(beliefs, self.model.states, "beliefs"))
        if self.horizon is not None:
            scores[:, self.steps != step] = -np.inf
        return np.asarray(scores.argmax(axis=1), dtype=np.intp)

    def controller(self) -> "Controller":
        """Follow the policy from the start."""
        return Controller(self)

    def save(self, path: PathLike) -> None:
        """Write one versioned file, without pickle."""
        content = {part.name: getattr(self, part.name) for part in fields(self) if part.name != "model"}
        rewards = archive.checksum(self.model.mdp._pairs.rewards)
        archive.save(path, *_FORMAT, content | {"fingerprint": self.model.fingerprint, "rewards": rewards})

    @classmethod
    def load(cls, path: PathLike, model: POMDP) -> "Policy":
        """Read what `save` wrote for this same `model`."""

        def build(fingerprint: str, rewards: list[float] | None, **content: Any) -> "Policy":
            same_rewards = rewards is None or archive.has_checksum(model.mdp._pairs.rewards, rewards)
            if fingerprint != model.fingerprint or not same_rewards:
                raise InputError("holds the policy of another model")
            return cls(model, **content)

        return archive.load(path, *_FORMAT, build, [_from_version_1])

    def export(self, path: PathLike) -> None:
        """Write pomdp-solve's ``.alpha``, SARSOP's XML (``.xml``, ``.policy``) or Graphviz's ``.dot``.

        Of these, only ``.dot`` can hold a policy with a horizon.
        """
        export.export(self, path)

    def to_dot(self) -> str:
        """The plans that the start leads to, for Graphviz: actions in the nodes, and observations on the arrows."""
        return export.to_dot(self)

    def __repr__(self) -> str:
        return f"Policy({len(self.actions)} vectors)"


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held what each plan earns beyond the floor, and no checksum."""
    vectors, floor = content.pop("excess"), content["floor"]
    if content["successors"] is None:
        vectors = sparse.csr_array(vectors.toarray() + floor)
        floor = np.zeros_like(floor)
    else:
        vectors.data += floor[vectors.indices]
    return content | {"vectors": vectors, "floor": floor, "rewards": None}


class Controller:
    """Holds the next `action`. It follows the plans' own links, with no belief to update; QMDP's keeps a belief."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._belief = policy.model.start
        self._support = policy._supports.start
        self.step = 0
        self._plan = 0 if policy.successors is not None else int(policy.best_plans(self._belief[None])[0])

    @property
    def action(self) -> Any:
        """By name; None once the horizon is reached."""
        over = self.step == self._policy.horizon
        return None if over else self._policy.model.actions[self._policy.actions[self._plan]]

    def observe(self, observation: Hashable) -> Any:
        """Take what followed `action`, and return the next one. What cannot follow raises, and changes nothing."""
        policy = self._policy
        if self.step == policy.horizon:
            raise InputError("the horizon is reached")
        seen = policy.model.observations.index(observation)
        support = policy._supports.after(self._support, policy.actions.item(self._plan), seen)
        if not support:
            raise ImpossibleEvidenceError(self.step)
        if policy.successors is None:
            self._belief = policy.model.update(self._belief, self.action, observation)
            self._plan = int(policy.best_plans(self._belief[None])[0])
        elif self.step + 1 != policy.horizon:
            links = policy.successors
            first, end = links.indptr[self._plan : self._plan + 2].tolist()
            self._plan = links.data.item(bisect_left(links.indices, seen, first, end)) - 1
        self._support = support
        self.step += 1
        return self.action
