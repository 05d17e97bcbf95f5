"""The description of a POMDP by named variables and vectorised rules."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks
from trackdown.pomdp.factored import rules
from trackdown.pomdp.factored.building import build
from trackdown.pomdp.factored.factors import Conditional, Table
from trackdown.pomdp.factored.network import Network, StateVariable
from trackdown.pomdp.factored.rules import Rule
from trackdown.pomdp.factored.variables import MOST_PARENTS, Combinations, Space, Variable
from trackdown.pomdp.memory import MEGABYTES, Memory
from trackdown.pomdp.model import POMDP

Values: TypeAlias = int | Iterable[str] | Iterable[float]
Parents: TypeAlias = Sequence[str] | None
Actions: TypeAlias = Hashable | list[Hashable]


class Factored:
    """A POMDP described by variables. Declare them, give their rules, and `build` the model.

    A *rule* is a function whose parameters name its parents: variables, or ``action``. It is called with an array
    of each parent's values along an axis of its own, so it is written with NumPy's operators. In place of a function it
    can be a constant, or a table with an axis for each parent. Most methods also take:

    - `parents`, the names in order: for a table, or where they are not the function's parameters;
    - `action`, one action or a list of them: the rule then holds for those alone.

    A rule for a variable gives its value, ``{value: probability}``, or a list of ``(value, probability)``; all of these
    can be arrays. As a table it has a last axis with the probabilities of the variable's values.

    Parameters
    ----------
    actions
        The values of the variable ``action``. Or a mapping from several variables' names to their values: an action is
        then a tuple, with one value of each.
    discount
        From 0 to 1.
    costs
        Take the rewards as costs to minimise.
    megabytes
        A rule or a model that would take more memory is refused before it is made.

    Examples
    --------
    >>> import numpy as np
    >>> world = Factored(["listen", "left", "right"])
    >>> world.state("tiger", ["left", "right"])
    >>> world.observation("roar", ["left", "right"], {"left": 0.5, "right": 0.5})
    >>> world.observe("roar", lambda tiger: [(tiger, 0.7), ("left", 0.15), ("right", 0.15)], action="listen")
    >>> world.reward(-1, action="listen")
    >>> world.reward(lambda action, tiger: np.where(action == tiger, -100, 10), action=["left", "right"])
    >>> world.ends(action=["left", "right"])
    >>> world.build()
    POMDP(3 states, 3 actions, 3 observations, discount=0.95)
    """

    def __init__(
        self,
        actions: Values | Mapping[str, Values],
        *,
        discount: float = 0.95,
        costs: bool = False,
        megabytes: float = MEGABYTES,
    ) -> None:
        self._discount, self._costs = checks.fraction(discount, "discount"), checks.boolean(costs, "costs")
        self._memory = Memory(megabytes)
        self._taken: set[str] = set()
        named = actions if isinstance(actions, Mapping) else {"action": actions}
        self._network = Network(Space(self._variable(name, values) for name, values in named.items()))
        self._memory.check("the actions", self._network.actions.size, 1)

    def state(self, name: str, values: Values, *, start: Rule | None = None, observed: bool = False) -> None:
        """Declare a state variable. It keeps its value, except as a `transition` says.

        Parameters
        ----------
        name
            Rules for transitions and rewards know its value after the step as ``next_`` and this name.
        values
            Numbers, booleans or texts; or a count, for the numbers from 0.
        start
            A rule for its first value, as for the method `start`. By default all are equally likely.
        observed
            Whether the agent always sees it, before its first action too. It is then part of each observation.
        """
        observed = checks.boolean(observed, "observed")
        self._check_free(f"next_{name}")
        before = self._variable(name, values)
        self._taken.add(f"next_{name}")
        self._network.add_state(StateVariable(name, before, Variable(f"next_{name}", before.values), observed))
        if start is not None:
            self.start(name, start)

    def observation(self, name: str, values: Values, rule: Rule | None = None, *, parents: Parents = None) -> None:
        """Declare an observation variable.

        Parameters
        ----------
        name, values
            As for `state`.
        rule, parents
            As for `observe`: what is observed after each action that has no rule of its own.
        """
        self._network.sensors.append(self._variable(name, values))
        if rule is not None:
            self.observe(name, rule, parents=parents)

    def start(self, name: str, rule: Rule, *, parents: Parents = None) -> None:
        """Give the first value of a state variable.

        Parameters
        ----------
        name
            The variable.
        rule, parents
            The parents can be other state variables.
        """
        known = self._before()
        variable = _find(name, known, "state variable")
        self._network.start.append(self._conditional(f"the start of {name!r}", rule, parents, known, variable))

    def transition(self, name: str, rule: Rule, *, parents: Parents = None, action: Actions = None) -> None:
        """Give the next value of a state variable. A later rule replaces an earlier one, for its actions.

        Parameters
        ----------
        name
            The variable.
        rule, parents, action
            The parents can be the action, state variables, and the next values of others, such as ``next_x``.
        """
        variable = _find(name, self._arrived(), "state variable")
        known = self._actions() | self._before() | self._after()
        chosen, title = self._chosen(action, f"the transition of {name!r}")
        self._network.transitions.add(self._conditional(title, rule, parents, known, variable), chosen)

    def observe(self, name: str, rule: Rule, *, parents: Parents = None, action: Actions = None) -> None:
        """Give the value of an observation variable. A later rule replaces an earlier one, for its actions.

        Parameters
        ----------
        name
            The variable.
        rule, parents, action
            The parents can be the action, other observation variables, and state variables as they are after the step.
        """
        variable = _find(name, self._sensors(), "observation variable")
        known = self._actions() | self._arrived() | self._sensors()
        chosen, title = self._chosen(action, f"the observation {name!r}")
        self._network.emissions.add(self._conditional(title, rule, parents, known, variable), chosen)

    def reward(self, rule: Rule, *, parents: Parents = None, action: Actions = None) -> None:
        """Add a term to the reward of each step.

        Parameters
        ----------
        rule, parents, action
            The parents can be the action and state variables. They can also be next values and observation variables,
            and the term then becomes its expectation.
        """
        known = self._actions() | self._before() | self._after() | self._sensors()
        chosen, title = self._chosen(action, "the reward")
        table = rules.numbers(title, rule, _parents(title, rule, parents, known), self._memory)
        self._memory.held += table.nbytes
        self._network.rewards.add(table, chosen)

    def ends(self, rule: Rule = True, *, parents: Parents = None, action: Actions = None) -> None:
        """Say where an action ends the episode. Its reward is paid, and the next state and observation are "end".

        Parameters
        ----------
        rule, parents, action
            It gives booleans. The parents can be the action and state variables. Any one such rule is enough.
        """
        chosen, title = self._chosen(action, "the rule `ends`")
        self._network.ends.add(self._flags(title, rule, parents, self._actions() | self._before()), chosen)

    def terminal(self, rule: Rule, *, parents: Parents = None) -> None:
        """Say in which states the episode is over. They pay nothing, and lead to "end".

        Parameters
        ----------
        rule, parents
            It gives booleans. The parents can be state variables. Any one such rule is enough.
        """
        self._network.terminal.append(self._flags("the rule `terminal`", rule, parents, self._before()))

    def available(self, rule: Rule, *, parents: Parents = None, action: Actions = None) -> None:
        """Say where an action can be taken. By default that is everywhere.

        Parameters
        ----------
        rule, parents, action
            It gives booleans. The parents can be the action and the state variables that are observed. All such rules
            must agree.
        """
        seen = {each.name: each.before for each in self._network.states if each.observed}
        chosen, title = self._chosen(action, "the rule `available`, which reads only what is observed,")
        self._network.available.add(self._flags(title, rule, parents, self._actions() | seen), chosen)

    def build(self) -> POMDP:
        """Multiply the rules out.

        Returns
        -------
        POMDP
            A state is a tuple with a value of each state variable, and the last one changes fastest. An observation has
            the observed state variables, and then the observation variables. Both can be read as in ``state.x``. The
            value of a lone variable stands alone.

        Raises
        ------
        InputError
            With the parents' values, if a rule gives no distribution where the model uses it.
        """
        if not self._network.states:
            raise InputError("a model needs a state variable; declare one with `state`")
        return build(self._network, self._discount, self._costs, self._memory)

    def _actions(self) -> dict[str, Variable]:
        return {each.name: each for each in self._network.actions.variables}

    def _before(self) -> dict[str, Variable]:
        return {each.name: each.before for each in self._network.states}

    def _after(self) -> dict[str, Variable]:
        return {each.after.name: each.after for each in self._network.states}

    def _arrived(self) -> dict[str, Variable]:
        return {each.name: each.after for each in self._network.states}

    def _sensors(self) -> dict[str, Variable]:
        return {each.name: each for each in self._network.sensors}

    def _check_free(self, name: str) -> None:
        if not isinstance(name, str) or not name:
            raise InputError(f"a variable's name must be text, not {name!r}")
        if name in self._taken:
            raise InputError(f"the name {name!r} is taken by another variable")

    def _variable(self, name: str, values: Values) -> Variable:
        self._check_free(name)
        variable = Variable.of(name, rules.listed_values(name, values, self._memory))
        self._taken.add(name)
        return variable

    def _chosen(self, action: Actions, title: str) -> tuple[frozenset[int] | None, str]:
        """The numbers of the actions that a rule is for, and what messages call it."""
        if action is None:
            return None, title
        labels = Labels.lazy("action", Combinations(self._network.actions))
        listed: Iterable[object] = [action]
        if isinstance(action, Iterable) and not isinstance(action, str | Mapping) and action not in labels:
            listed = action
        return frozenset(map(labels.index, listed)), f"{title} for {action!r:.60}"

    def _conditional(
        self, title: str, rule: Rule, parents: Parents, known: dict[str, Variable], variable: Variable
    ) -> Conditional:
        others = {name: each for name, each in known.items() if each is not variable}
        conditional = rules.conditional(title, rule, _parents(title, rule, parents, others), variable, self._memory)
        self._memory.held += conditional.nbytes
        return conditional

    def _flags(self, title: str, rule: Rule, parents: Parents, known: dict[str, Variable]) -> Table:
        table = rules.flags(title, rule, _parents(title, rule, parents, known), self._memory)
        self._memory.held += table.nbytes
        return table

    def __repr__(self) -> str:
        network = self._network
        sizes = counted(len(network.states), "state variable"), counted(len(network.sensors), "observation variable")
        return f"Factored({', '.join(sizes)}, {counted(network.actions.size, 'action')})"


def _find(name: str, known: dict[str, Variable], kind: str) -> Variable:
    return list(known.values())[Labels(kind, len(known), known).index(name)]


def _parents(title: str, rule: Rule, parents: Parents, known: dict[str, Variable]) -> Space:
    names = rules.parent_names(title, rule, parents)
    if len(names) > MOST_PARENTS:
        raise InputError(f"{title} has more parents than the limit of {MOST_PARENTS}")
    for name in names:
        if not isinstance(name, str) or name not in known:
            raise InputError(
                f"{title} cannot depend on {name!r}; of the variables declared so far, "
                f"its parents can be {', '.join(known) or 'none'}"
            )
        if names.count(name) > 1:
            raise InputError(f"{title} has the parent {name!r} twice")
    return Space(known[name] for name in names)
