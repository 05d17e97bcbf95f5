"""Read a POMDPX file into a network, and build that."""

import re

from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.storage.files import PathLike
from trackdown.pomdp.factored.building import build, check_size
from trackdown.pomdp.factored.factors import Conditional, Table
from trackdown.pomdp.factored.network import Network, StateVariable
from trackdown.pomdp.factored.pomdpx.document import Element, parse
from trackdown.pomdp.factored.pomdpx.entries import Filler, numbers_in
from trackdown.pomdp.factored.variables import MOST_PARENTS, Space, Variable
from trackdown.pomdp.memory import VALUE_BYTES, Memory
from trackdown.pomdp.model import POMDP

_MOST_VARIABLES = _MOST_REWARDS = 200
_MOST_VALUES = 2_000_000
# Each table is visited for each action.
_MOST_VISITS = 100_000
# What the values of a <NumValues> are called, before their numbers.
_PREFIXES = {"StateVar": "s", "ObsVar": "o", "ActionVar": "a"}
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def read(path: PathLike, discount: float | None, memory: Memory) -> POMDP:
    """As `trackdown.pomdp.read`."""
    root = parse(path, memory)
    discount = _discount(root) if discount is None else discount
    return build(_Reader(root, memory).network(), discount, False, memory)


def _discount(root: Element) -> float:
    if (element := root.optional("Discount")) is None:
        raise InputError("has no <Discount>; give one as `discount`")
    numbers = numbers_in(element).tolist()
    return checks.fraction(numbers[0] if len(numbers) == 1 else element.text[:60], f"line {element.line}: the discount")


class _Reader:
    """Takes the variables, and then the four sections of tables."""

    def __init__(self, root: Element, memory: Memory) -> None:
        self.root, self.memory, self.filler = root, memory, Filler(memory)
        declared = root.one("Variable")
        if len(declared.children) > _MOST_VARIABLES:
            raise declared.error(f"there are more variables than the limit of {_MOST_VARIABLES}")
        for tag in "StateVar", "ActionVar":
            if not declared.all(tag):
                raise declared.error(f"<Variable> needs a <{tag}>")
        self.names, self.n_values = {"null"}, 0
        self.actions = [self._variable(each, "vname") for each in declared.all("ActionVar")]
        self.sensors = [self._variable(each, "vname") for each in declared.all("ObsVar")]
        self.reward_names = [self._name(each, "vname") for each in declared.all("RewardVar")]
        states = [self._state(each) for each in declared.all("StateVar")]
        self.states = [each._replace(name=self._stem(each)) for each in states]

    def network(self) -> Network:
        """With every table read."""
        network = Network(Space(self.actions), sensors=self.sensors)
        for state in self.states:
            network.add_state(state)
        check_size(network, self.memory)
        functions = self._section("RewardFunction")
        if len(functions) > _MOST_REWARDS:
            raise functions[_MOST_REWARDS].error(f"there are more reward functions than the limit of {_MOST_REWARDS}")
        if network.actions.size * (len(self.states) + len(self.sensors) + len(functions)) > _MOST_VISITS:
            raise InputError(
                f"its {network.actions.size:,} actions times its tables pass the limit of {_MOST_VISITS:,}"
            )

        before, after = [each.before for each in self.states], [each.after for each in self.states]
        if self._section("InitialStateBelief") or not all(each.observed for each in self.states):
            network.start += self._conditionals("InitialStateBelief", before, before)
        for each in self._conditionals("StateTransitionFunction", after, [*self.actions, *before, *after]):
            network.transitions.add(each)
        for each in self._conditionals("ObsFunction", self.sensors, [*self.actions, *after, *self.sensors]):
            network.emissions.add(each)
        if not functions:
            raise self.root.error("<pomdpx> needs a <RewardFunction> with a <Func>")
        for function in functions:
            network.rewards.add(self._reward(function, [*self.actions, *before, *after, *self.sensors]))
        return network

    def _name(self, element: Element, attribute: str) -> str:
        name = element.attribute(attribute)
        if name in self.names or len(name.split()) > 1:
            raise element.error(f"a variable needs a name of its own, in one word, not {name!r:.60}")
        self.names.add(name)
        return name

    def _variable(self, element: Element, attribute: str) -> Variable:
        name, given = self._name(element, attribute), element.one("ValueEnum", "NumValues")
        if given.tag == "NumValues" and not re.fullmatch(r"\+?0*[1-9][0-9]{0,17}", given.text):
            raise given.error(f"<NumValues> must be a whole number from 1 up, not {given.text!r:.60}")
        most = int(given.text[-18:]) if given.tag == "NumValues" else len(given.text.split(maxsplit=_MOST_VALUES))
        self.n_values += most
        if self.n_values > _MOST_VALUES:
            raise given.error(f"the variables have more values than the limit of {_MOST_VALUES:,} in all")
        self.memory.check(f"line {given.line}: the values of {name}", most, VALUE_BYTES)
        values = (
            given.text.split() if given.tag == "ValueEnum" else [f"{_PREFIXES[element.tag]}{k}" for k in range(most)]
        )
        if not values or "*" in values or "-" in values:
            raise given.error(f"{name} needs values, and none can be called `*` or `-`")
        self.memory.held += len(values) * VALUE_BYTES
        try:
            return Variable.of(name, values)
        except InputError as error:
            raise given.error(str(error)) from None

    def _state(self, element: Element) -> StateVariable:
        before = self._variable(element, "vnamePrev")
        after = Variable(self._name(element, "vnameCurr"), before.values)
        if unknown := element.attributes.keys() - {"vnamePrev", "vnameCurr", "fullyObs"}:
            raise element.error(f"<StateVar> takes vnamePrev, vnameCurr and fullyObs, not {min(unknown)!r:.60}")
        flag = element.attributes.get("fullyObs", "false").strip()
        if flag not in _FLAGS:
            raise element.error(f'fullyObs must be "true" or "false", not {flag!r:.60}')
        return StateVariable(before.name, before, after, _FLAGS[flag])

    def _stem(self, state: StateVariable) -> str:
        """`x_0` and `x_1` are the variable `x`. Any other goes by its name before the step."""
        stem = state.name.removesuffix("_0")
        return stem if stem and state.after.name == f"{stem}_1" and stem not in self.names else state.name

    def _section(self, tag: str) -> list[Element]:
        section = self.root.optional(tag)
        return [] if section is None else section.children

    def _conditionals(self, tag: str, variables: list[Variable], allowed: list[Variable]) -> list[Conditional]:
        """One for each of the `variables`, with parents among those `allowed`."""
        found: dict[str, Conditional] = {}
        named = {each.name: each for each in variables}
        for element in self._section(tag):
            name = _subject(element, list(named))
            if name in found:
                raise element.error(f"<{tag}> has a second table for {name}")
            title = f"line {element.line}: the table of {name}"
            parents = _parents(element, [each for each in allowed if each.name != name])
            rows = self.filler.probabilities(title, element.one("Parameter"), parents, named[name])
            found[name] = Conditional(title, parents, named[name], rows)
            self.memory.held += found[name].nbytes
        for name in named:
            if name not in found:
                raise (self.root.optional(tag) or self.root).error(f"<{tag}> needs a <CondProb> for {name}")
        return list(found.values())

    def _reward(self, function: Element, allowed: list[Variable]) -> Table:
        title = f"line {function.line}: the table of {_subject(function, self.reward_names)}"
        parents = _parents(function, allowed)
        table = Table(title, parents, self.filler.rewards(title, function.one("Parameter"), parents))
        self.memory.held += table.nbytes
        return table


def _subject(function: Element, names: list[str]) -> str:
    """The variable that a table is for."""
    given = function.one("Var")
    if given.text not in names:
        raise given.error(f"<Var> must be one variable, here of {' '.join(names) or 'none'}; not {given.text!r:.60}")
    return given.text


def _parents(function: Element, allowed: list[Variable]) -> Space:
    given, named = function.one("Parent"), {each.name: each for each in allowed}
    names = [] if given.text == "null" else given.text.split()
    if len(names) > MOST_PARENTS:
        raise given.error(f"there are more parents than the limit of {MOST_PARENTS}")
    for name in names:
        if name not in named:
            raise given.error(f"the parents here can be {' '.join(named) or 'only null'}; not {name!r:.60}")
        if names.count(name) > 1:
            raise given.error(f"the parent {name} is named twice")
    return Space(named[name] for name in names)
