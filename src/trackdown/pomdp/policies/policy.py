"""A POMDP policy: alpha vectors, each with its first action and the alpha vector for after each observation.

Those links make a policy graph (Kaelbling, Littman and Cassandra 1998). A call looks one step ahead from its belief:

    Q(b, a) = b . R(a) + discount * sum over o of max over alpha of alpha . b(a, o)

where b(a, o) is the next belief, times the probability of o.
"""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints, Seed, Sparse
from trackdown.core.display.notebook import Tabular, index
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.extras import needs_extra
from trackdown.core.numerics.seeding import generator
from trackdown.core.reading import checks, inputs
from trackdown.core.running.progress import Progress, silent
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.pomdp.beliefs import branch
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.policies import export
from trackdown.pomdp.policies.alpha_vectors import AlphaVectors
from trackdown.pomdp.policies.controller import Controller, Supports
from trackdown.pomdp.policies.endings import settled_states
from trackdown.pomdp.policies.identity import Identity, check_identity, identity
from trackdown.pomdp.policies.sample_run import SampleRun, play
from trackdown.pomdp.policies.tree import MOST_STEPS, Grower, PolicyTree
from trackdown.pomdp.rows import row_entries

if TYPE_CHECKING:
    from pandas import DataFrame

    from trackdown.pomdp.policies.small.result import SmallController

_FORMAT = "POMDP policy", 2
_MOST_CELLS_IN_A_NOTEBOOK = 10_000_000


class PolicyGraph(NamedTuple):
    """One node for each alpha vector; node k is opening k's. A policy's file holds these fields by name.

    Attributes
    ----------
    vectors : (nodes, states)
        The alpha vectors, on the states that each was made for. They are rewards, so costs are negated.
    floor : (states,)
        What every node earns at least from any other state.
    actions, steps : (nodes,)
        Each node's action; and with a horizon, the step that it is for.
    successors : (nodes, observations)
        One more than the next node's number. QMDP's alpha vectors have none.
    """

    vectors: Sparse
    floor: Floats
    actions: Ints
    steps: Ints
    successors: Sparse | None


@dataclass(frozen=True, eq=False)
class Policy(Tabular):
    """Call it with a belief for an action's name, or let a `controller` step through the observations.

    Both earn at least the solver's bound from the start. The alpha vectors were made for the beliefs that the start
    leads to. A call looks one step ahead from any belief, and `value` says what it is sure of there.
    `solve`, `qmdp` and `load` make policies.

    Attributes
    ----------
    model : POMDP
    horizon : int or None
        The number of actions that it was planned for. With one, a call takes the step too, counted from 0.
    """

    model: POMDP
    _graph: PolicyGraph
    horizon: int | None = None

    def __post_init__(self) -> None:
        model, graph = self.model, self._graph
        nodes = len(graph.actions)
        fits = (
            nodes >= (1 if graph.successors is None else len(model.openings))
            and graph.vectors.shape == (nodes, model.n_states)
            and graph.floor.shape == (model.n_states,)
            and graph.steps.shape == (nodes,)
            and 0 <= graph.actions.min() <= graph.actions.max() < model.n_actions
            and (graph.successors is None or graph.successors.shape == (nodes, len(model.observations)))
        )
        if not fits:
            raise InputError("the policy's tables are not those of its model")

    def __call__(self, belief: inputs.VectorLike, step: int = 0) -> Hashable:
        """The action's name. The arguments are as for `value`."""
        action: Hashable = self.model.actions[self._look_ahead(belief, step).argmax()]
        return action

    def value(self, belief: inputs.VectorLike, step: int = 0) -> float:
        """What the policy is sure of from a belief.

        Parameters
        ----------
        belief : (states,) probabilities, by position or by label
        step
            With a horizon, how many actions have been taken.

        Returns
        -------
        float
            What it earns at least, or with costs pays at most. QMDP's is only a hope.
        """
        return self.model.mdp._sign * float(self._look_ahead(belief, step).max())

    def action_values(self, belief: inputs.VectorLike, step: int = 0) -> dict[Hashable, float]:
        """What the policy is sure of from a belief, after each first action. The arguments are as for `value`.

        Returns
        -------
        dict
            From each available action to what taking it, and following the policy from then on, earns at least on
            average, or with costs pays at most. The best comes first. The solver spends little time on poor actions,
            so theirs can be well short of the truth. QMDP's are hopes that no policy can exceed.
        """
        q, sign = self._look_ahead(belief, step), self.model.mdp._sign
        ranked = np.argsort(-q, kind="stable")
        return {self.model.actions[action]: sign * float(q[action]) for action in ranked if q[action] > -np.inf}

    def tree(
        self,
        steps: int = 3,
        *,
        belief: inputs.VectorLike | None = None,
        step: int = 0,
        fold_below: float = 0.05,
        max_branches: int = 4,
    ) -> PolicyTree:
        """The first steps as a tree, to print or to draw.

        Parameters
        ----------
        steps
            How many actions deep it is, unless the horizon or the end comes sooner.
        belief, step
            Where it begins, as for `value`; by default at the start.
        fold_below, max_branches
            A node's branches that are less likely, or beyond so many, are folded into one line. The likeliest never is.

        Returns
        -------
        PolicyTree
            One with over 2,000 nodes is refused.
        """
        if checks.whole_number(steps, "steps") > MOST_STEPS:
            raise InputError(f"a tree can show at most {MOST_STEPS} steps, not {steps}; a sample run can show more")
        last = checks.whole_number(step, "step", least=0) + steps - 1
        folding = checks.fraction(fold_below, "fold_below"), checks.whole_number(max_branches, "max_branches")
        grower = Grower(self, min(last, (self.horizon or last + 1) - 1), *folding)
        if belief is None and step:
            raise InputError("a tree that begins at a later step needs the `belief` of that step")
        return grower.from_the_start() if belief is None else grower.grow(self.model._belief(belief), step)

    def sample_run(self, steps: int = 20, *, rng: Seed = None) -> SampleRun:
        """Play one run from the start, and keep each step's state, belief, action, observation and reward.

        Parameters
        ----------
        steps
            The most steps. The horizon or the end may come sooner.
        rng
            The same seed gives the same run.

        Returns
        -------
        SampleRun
        """
        return play(self, checks.whole_number(steps, "steps"), generator(rng))

    def small_controller(
        self, loss: float, *, max_nodes: int = 200, seconds: float = 10.0, rng: Seed = 0, progress: Progress = silent
    ) -> "SmallController":
        """Search for the smallest finite-state controller that does nearly as well from the start.

        Parameters
        ----------
        loss
            How much worse than the solver's bound on this policy it may be, in units of reward or cost.
        max_nodes, seconds
            Limits on the search. On a small model it runs out of ideas well before the time is up.
        rng
            The same seed gives the same controller, unless the time runs out.
        progress
            Hears the fewest nodes so far.

        Returns
        -------
        SmallController
            The smallest found, with its exact value. A smaller one may exist.

        Warns
        -----
        ConvergenceWarning
            If none was found within `loss`. The best one is returned then, with the loss that it has.
        """
        from trackdown.pomdp.policies.small.finding import find  # It makes policies itself.

        return find(self, loss, max_nodes, seconds, rng, progress)

    @staticmethod
    def check_small_controller(model: POMDP, horizon: int | None = None) -> None:
        """Refuse, before a long search, a model that is too large for `small_controller`."""
        from trackdown.pomdp.policies.small.finding import room_for_nodes

        room_for_nodes(model, horizon)

    def controller(self, seen: Hashable = None) -> Controller:
        """Follow the policy from the start. If the model has several `openings`, `seen` names one."""
        return Controller(self, seen)

    @property
    def alpha_vectors(self) -> Floats:
        """A new (alpha vectors, states) array of what each earns at least, or with costs pays at most."""
        rows = [self._alpha_vectors[node] for node in range(len(self._graph.actions))]
        return self.model.mdp._sign * np.array(rows)

    def to_frame(self) -> "DataFrame":
        """`alpha_vectors`, with a column for each state. The index has their actions, and any horizon's steps."""
        with needs_extra("tables"):
            import pandas as pd
        rows = index(self._action_names, "action")
        if self.horizon is not None:
            rows = pd.MultiIndex.from_arrays([self._graph.steps, rows], names=["step", "action"])
        return pd.DataFrame(self.alpha_vectors, rows, index(self.model.states, "state"))

    def save(self, path: PathLike) -> None:
        """Write one versioned file, without pickle."""
        archive.save(path, *_FORMAT, {**self._graph._asdict(), "horizon": self.horizon, **identity(self.model)})

    @classmethod
    def load(cls, path: PathLike, model: POMDP) -> "Policy":
        """Read what `save` wrote.

        Parameters
        ----------
        path
            The file.
        model
            The one that the policy was made for: the same tables, and the same names in the same order. It may have
            been saved or written in between. Any other is refused.

        Returns
        -------
        Policy
        """

        def build(horizon: int | None, fingerprint: str, rewards: Any, names: Any = None, **graph: Any) -> "Policy":
            check_identity(model, Identity(fingerprint=fingerprint, rewards=rewards, names=names))
            return cls(model, PolicyGraph(**graph), horizon)

        return archive.load(path, *_FORMAT, build, [_from_version_1])

    def export(self, path: PathLike) -> None:
        """Write the policy for another program. Costs are written negated.

        Parameters
        ----------
        path
            Its ending names the format: pomdp-solve's ``.alpha``, SARSOP's ``.xml`` or ``.policy``, or Graphviz's
            ``.dot``. Only the last can hold a policy with a horizon.
        """
        export.export(self, path)

    @staticmethod
    def check_export(path: PathLike, horizon: int | None = None) -> None:
        """Refuse, before a long search, a name that `export` would refuse for a policy with this horizon."""
        export.exported_kind(path, horizon)

    def to_dot(self) -> str:
        """The policy graph from the start on, for Graphviz: actions in the nodes, and observations on the arrows."""
        return export.to_dot(self)

    def _look_ahead(self, given: inputs.VectorLike, step: int) -> Floats:
        """Q(b, a) for each action; -inf for those that the belief does not offer."""
        belief = self.model._belief(given)
        offered = self.model._offered(belief)
        if not offered.any():
            raise InputError("the states of this belief have no action in common, so the agent cannot hold it")
        return np.where(offered, self._action_values(belief, step), -np.inf)

    def _action_values(self, belief: Floats, step: int) -> Floats:
        model, graph = self.model, self._graph
        if checks.whole_number(step, "step", least=0) >= (self.horizon or np.inf):
            raise InputError(f"the step must be below the horizon, {self.horizon}, not {step}")
        if graph.successors is None:
            return np.asarray(graph.vectors @ belief)
        rewards: Floats = belief @ model._rewards
        if step + 1 == self.horizon:
            return rewards

        actions, _, children = _children(model, belief)
        scores = self._alpha_vectors.products(children)
        if self.horizon is not None:
            scores = scores[:, graph.steps == step + 1]
        best = scores.max(axis=1, initial=-np.inf)
        best = np.where(best > -np.inf, best, children @ graph.floor)
        return rewards + model.discount * np.bincount(actions, best, model.n_actions)

    def _promised(self) -> Floats:
        """The terms of the solver's bound, for each state of the start. QMDP's are its hopes."""
        openings, held = self.model.openings, np.flatnonzero(self.model.start)
        nodes = openings._of(held)
        if self._graph.successors is None:
            nodes = np.asarray(self._alpha_vectors.products(openings._parts).argmax(axis=1))[nodes]
        return np.asarray(self._graph.vectors[nodes, held] * self.model.start[held])

    def _decide(self, belief: Floats, step: int) -> tuple[int | None, float]:
        """The action's index, or None where the process has ended; and `value`."""
        q, sign = self._look_ahead(belief, step), self.model.mdp._sign
        if self._settled[belief > 0].all():
            return None, sign * float(belief @ self.model._rewards[:, 0])
        return int(q.argmax()), sign * float(q.max())

    def _best_alpha_vectors(self, beliefs: Floats, step: int) -> Ints:
        """The best node for each of (n, states) beliefs."""
        scores = self._alpha_vectors.products(beliefs)
        if self.horizon is not None:
            scores[:, self._graph.steps != step] = -np.inf
        return np.asarray(scores.argmax(axis=1), dtype=np.intp)

    def _actions_in_use(self) -> Ints:
        """Those of the alpha vectors. QMDP has one for every action, even for one that is worse in every state."""
        graph = self._graph
        if graph.successors is not None or self.model._restricted:
            return np.unique(graph.actions)
        q = graph.vectors.toarray()
        return graph.actions[[not (q > own).all(axis=1).any() for own in q]]

    @cached_property
    def _alpha_vectors(self) -> AlphaVectors:
        return AlphaVectors(self._graph.vectors, self._graph.floor, confined=self.model._restricted)

    @cached_property
    def _action_names(self) -> list[Hashable]:
        return [self.model.actions[action] for action in self._graph.actions]

    @cached_property
    def _settled(self) -> Bools:
        return settled_states(self.model)

    @cached_property
    def _supports(self) -> Supports:
        return Supports(self.model)

    @property
    def _fits_a_notebook(self) -> bool:
        return len(self._graph.actions) * self.model.n_states <= _MOST_CELLS_IN_A_NOTEBOOK

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self._fits_a_notebook else None

    def __repr__(self) -> str:
        return f"Policy({counted(len(self._graph.actions), 'alpha vector')})"


def _children(model: POMDP, belief: Floats) -> tuple[Ints, Ints, Sparse]:
    """`branch` under every action. It reads only the rows of the states that the belief holds."""
    n, n_actions, transitions = model.n_states, model.n_actions, model._transitions
    pairs = (np.flatnonzero(belief)[:, None] * n_actions + np.arange(n_actions)).ravel()
    owners, entries = row_entries(transitions.indptr, pairs)
    states, actions = np.divmod(pairs[owners], n_actions)
    predicted = np.bincount(actions * n + transitions.indices[entries], belief[states] * transitions.data[entries])
    reached = np.flatnonzero(predicted)
    return branch(reached // n, reached, np.asarray(predicted[reached], np.float64), model._emissions, n)


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held what each alpha vector holds beyond the floor, and knew its model by the fingerprint alone."""
    vectors, floor = content.pop("excess"), content["floor"]
    if content["successors"] is None:
        vectors = sparse.csr_array(vectors.toarray() + floor)
        floor = np.zeros_like(floor)
    else:
        vectors.data += floor[vectors.indices]
    return content | {"vectors": vectors, "floor": floor, "rewards": None}
