"""A POMDP policy: plans, each with its first action, what it earns, and the plan for after each observation."""

from bisect import bisect_left
from collections.abc import Hashable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from trackdown.core import archive, checks
from trackdown.core.arrays import Floats, Ints, Sparse
from trackdown.core.dot import digraph
from trackdown.core.errors import ImpossibleEvidenceError, InputError
from trackdown.core.files import PathLike, replacing
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import row_entries

_FORMAT = "POMDP policy", 1
_MOST_DRAWN = 300
EXPORTED_KINDS = "alpha", "xml", "policy", "dot"


@dataclass(frozen=True, eq=False)
class Policy:
    """Call it with a belief for an action's name, or let a `controller` step through the observations.

    Both earn at least the solver's bound from the start. The plans were made for the beliefs that the start leads
    to. A call looks one step ahead from any belief, and `value` says what it is sure of there.
    Vectors are rewards, so costs are negated.

    Attributes
    ----------
    excess : (plans, states), sparse
        What each plan earns beyond `floor`, the least that any can. Plan 0 is the start's.
    actions, steps : (plans,)
        Each plan's first action; and with a `horizon`, the step that it is for.
    successors : (plans, observations), sparse
        One more than the next plan's number. QMDP's vectors are not plans, and have none.
    """

    model: POMDP
    excess: Sparse
    floor: Floats
    actions: Ints
    steps: Ints
    successors: Sparse | None
    horizon: int | None = None

    def __call__(self, belief: ArrayLike, step: int = 0) -> Any:
        return self.model.actions[self._look_ahead(belief, step).argmax()]

    def value(self, belief: ArrayLike, step: int = 0) -> float:
        """What the policy earns at least from a belief, or with costs pays at most. QMDP's is only a hope."""
        return self.model.mdp.sign * float(self._look_ahead(belief, step).max())

    def _look_ahead(self, belief: ArrayLike, step: int) -> Floats:
        """Each action's reward, plus the best plan's value after each observation."""
        model = self.model
        chances = checks.distribution(belief, "belief", size=self.model.n_states)
        self._check_step(step)
        if self.successors is None:
            return np.asarray(self.excess @ chances + self.floor @ chances)
        n, width = model.n_states, model.n_actions
        rewards = chances @ model.mdp.pairs.rewards.reshape(n, width)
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
        scores = sparse.csr_array((weights, (rows, states)), (len(edges), n)) @ self._by_state
        if self.horizon is not None:
            scores = scores[:, np.flatnonzero(self.steps == step + 1)]
        best = scores.max(axis=1).toarray() if scores.shape[1] else np.zeros(len(edges))
        later = np.bincount(edges % width, best, width) + predicted.reshape(width, n) @ self.floor
        return np.asarray(rewards + model.discount * later)

    @cached_property
    def _by_state(self) -> Sparse:
        return sparse.csr_array(self.excess.T)

    def _check_step(self, step: int) -> None:
        if self.horizon is not None and not 0 <= step < self.horizon:
            raise InputError(f"the step must be from 0 to {self.horizon - 1}, not {step}")

    def best_plans(self, beliefs: Any, step: int = 0) -> Ints:
        """For each of (n, states) beliefs. `step` matters only with a horizon."""
        self._check_step(step)
        scores = np.where((self.steps == step * (self.horizon is not None))[:, None], self.excess @ beliefs.T, -np.inf)
        return np.asarray(scores.argmax(axis=0), dtype=np.intp)

    def controller(self) -> "Controller":
        """Follow the policy from the start."""
        return Controller(self)

    def save(self, path: PathLike) -> None:
        """Write one versioned file, without pickle."""
        content = {part.name: getattr(self, part.name) for part in fields(self) if part.name != "model"}
        archive.save(path, *_FORMAT, content | {"fingerprint": self.model.fingerprint})

    @classmethod
    def load(cls, path: PathLike, model: POMDP) -> "Policy":
        """Read what `save` wrote for this same `model`."""

        def build(fingerprint: str, **content: Any) -> "Policy":
            if fingerprint != model.fingerprint:
                raise InputError("holds the policy of another model")
            return cls(model, **content)

        return archive.load(path, *_FORMAT, build)

    def export(self, path: PathLike) -> None:
        """Write pomdp-solve's ``.alpha``, SARSOP's XML (``.xml``, ``.policy``) or Graphviz's ``.dot``.

        With a horizon, the vectors are the first step's.
        """
        kind = str(path).lower().rpartition(".")[2]
        plans = np.flatnonzero(self.steps == 0)
        if kind not in EXPORTED_KINDS:
            raise InputError(f"{path}: the name must end in .alpha, .xml, .policy or .dot")
        if kind == "dot":
            with replacing(path) as file:
                file.write(self.to_dot().encode())
            return
        head, line, tail = "", "{}\n{}\n\n", ""
        if kind != "alpha":
            sizes = f'vectorLength="{len(self.floor)}" numObsValue="1" numVectors="{len(plans)}"'
            head = '<?xml version="1.0" encoding="ISO-8859-1"?>\n'
            head += f'<Policy version="0.1" type="value">\n<AlphaVector {sizes}>\n'
            line, tail = '<Vector action="{}" obsValue="0">{} </Vector>\n', "</AlphaVector>\n</Policy>\n"
        with replacing(path) as file:
            file.write(head.encode())
            for plan in plans:
                vector = self.floor + self.excess[[plan]].toarray()[0]
                file.write(line.format(self.actions[plan], " ".join(map(repr, vector.tolist()))).encode())
            file.write(tail.encode())

    def to_dot(self) -> str:
        """The plans that the start leads to, for Graphviz: actions in the nodes, and observations on the arrows."""
        if self.successors is None:
            raise InputError("QMDP's policy is no graph")
        order, arrows = [0], dict[tuple[int, int], list[str]]()
        for plan in order:
            row = self.successors[[plan]]
            for observation, to in zip(row.indices.tolist(), (row.data - 1).tolist(), strict=True):
                if to not in order:
                    order.append(to)
                arrows.setdefault((plan, to), []).append(str(self.model.observations[observation]))
            if len(order) > _MOST_DRAWN:
                raise InputError(f"the policy has over {_MOST_DRAWN} nodes, too many to draw; solve to a wider gap")
        nodes = [(plan, self.model.actions[self.actions[plan]], plan == 0) for plan in order]
        return digraph(nodes, [(*ends, ", ".join(names)) for ends, names in arrows.items()])

    def __repr__(self) -> str:
        return f"Policy({len(self.actions)} vectors)"


class Controller:
    """Holds the next `action`. It follows the plans' own links, with no belief to update; QMDP's keeps a belief."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._belief = policy.model.start
        self.step = 0
        self._plan = 0 if policy.successors is not None else int(policy.best_plans(self._belief[None])[0])

    @property
    def action(self) -> Any:
        """By name; None once the horizon is reached."""
        over = self.step == self._policy.horizon
        return None if over else self._policy.model.actions[self._policy.actions[self._plan]]

    def observe(self, observation: Hashable) -> Any:
        """Take what followed `action`, and return the next one."""
        policy = self._policy
        if self.step == policy.horizon:
            raise InputError("the horizon is reached")
        if policy.successors is None:
            self._belief = policy.model.update(self._belief, self.action, observation)
            self._plan = int(policy.best_plans(self._belief[None])[0])
        elif self.step + 1 != policy.horizon:
            links, seen = policy.successors, policy.model.observations.index(observation)
            first, end = links.indptr[self._plan : self._plan + 2].tolist()
            entry = bisect_left(links.indices, seen, first, end)
            if entry == end or links.indices[entry] != seen:
                raise ImpossibleEvidenceError(self.step)
            self._plan = int(links.data[entry]) - 1
        self.step += 1
        return self.action
