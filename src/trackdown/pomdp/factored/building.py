"""Multiply a network out into a POMDP's sparse rows, one action at a time. The rows are counted before any is made."""

from collections.abc import Iterable
from functools import cached_property
from math import prod

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Bools, Floats, Ints, Sparse, frozen
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.mdp import MDP
from trackdown.mdp.model.arrays import rescale
from trackdown.mdp.model.layout import Layout
from trackdown.mdp.model.pairs import Pairs
from trackdown.pomdp.factored.factors import Conditional, Table
from trackdown.pomdp.factored.network import Cases, Network, in_order, most_outcomes, multiply_out
from trackdown.pomdp.factored.variables import Combinations, Space, Variable
from trackdown.pomdp.memory import Memory
from trackdown.pomdp.model import POMDP

# Bytes at the peak, measured and rounded up: for a pair of a state and an action, for an entry of the transitions or
# the emissions, and besides for an entry of the one action in hand.
_PAIR, _ENTRY, _IN_HAND = 56, 14, 90


def build(network: Network, discount: float, costs: bool, memory: Memory) -> POMDP:
    """The flat model. If an episode can end, it has a last state and a last observation, "end"."""
    check_size(network, memory)
    flat = _Flattening(network, memory)
    n_moves, n_emissions = flat.count()
    ends = flat.can_end
    named = {each: Variable(each.name, each.before.values) for each in network.states}
    seen = [*(variable for each, variable in named.items() if each.observed), *network.sensors]
    states = Labels.lazy("state", Combinations(Space(named.values()), ends=ends))
    actions = Labels.lazy("action", Combinations(network.actions))
    observations = Labels.lazy("observation", Combinations(Space(seen), ends=ends))

    mdp = MDP.__new__(MDP)
    mdp._name(states, actions, discount, costs)
    mdp._start = frozen(flat.start())
    mdp._adopt(flat.layout(n_moves, mdp._sign), None)
    model = POMDP.__new__(POMDP)
    model._adopt(mdp, flat.emissions(n_emissions), observations, np.append(flat.terminal, np.ones(int(ends), np.bool_)))
    return model


def check_size(network: Network, memory: Memory) -> None:
    """Refuse a model whose variables alone show that it will not fit."""
    n_states = prod(each.before.size for each in network.states)
    memory.check("the model's states and actions", n_states * network.actions.size, _PAIR + 2 * _ENTRY)
    n_shown = prod(each.before.size for each in network.states if each.observed)
    memory.check("the model's observations", n_shown * prod(each.size for each in network.sensors), 16)


class _Flattening:
    """The spaces of a network, and its tables over them."""

    def __init__(self, network: Network, memory: Memory) -> None:
        self.network, self.memory = network, memory
        self.before = Space(each.before for each in network.states)
        self.after = Space(each.after for each in network.states)
        self.seen = Space([*(each.after for each in network.states if each.observed), *network.sensors])
        self.can_end = network.can_end
        self.n_states = self.before.size + self.can_end
        self.actions = range(network.actions.size)

    def _cases(self, action: int) -> Cases:
        return Cases(self.before, self.network.actions, action)

    def _arrivals(self, action: int) -> Cases:
        return Cases(self.after, self.network.actions, action)

    @cached_property
    def terminal(self) -> Bools:
        """(states,), without "end"."""
        return _any(self.network.terminal, self._cases(0))

    @cached_property
    def available(self) -> Bools:
        """(actions, states). A terminal state has every action, and so has "end"."""
        available = np.ones((len(self.actions), self.n_states), np.bool_)
        for action in self.actions:
            cases = self._cases(action)
            for table in self.network.available.of(action):
                available[action, : cases.size] &= table.at(cases.rows(table.parents)) | self.terminal
        if not (has_any := available.any(axis=0)).all():
            raise InputError(f"no action is available{self.before.where(int(has_any.argmin()))}; is that terminal?")
        return available

    def _acting(self, action: int) -> Bools:
        """The states in which an action can be taken."""
        return np.asarray(self.available[action, : self.before.size] & ~self.terminal)

    def _going_on(self, action: int) -> Cases:
        """Those of them in which it does not end the episode."""
        cases = self._cases(action)
        return cases.only(self._acting(action) & ~_any(self.network.ends.of(action), cases))

    def _transitions(self, action: int) -> list[Conditional]:
        return in_order(self.network.transitions.of(action))

    def _sensors(self, action: int) -> list[Conditional]:
        conditionals = in_order(self.network.emissions.of(action))
        covered = {each.variable for each in conditionals}
        for sensor in self.network.sensors:
            if sensor not in covered:
                raise InputError(f"the observation {sensor.name!r} has no rule{self.network.actions.where(action)}")
        return conditionals

    def count(self) -> tuple[int, int]:
        """The most entries of the transitions and of the emissions. A model that would not fit is refused."""
        moves, emissions = [], []
        for action in self.actions:
            cases = self._going_on(action)
            moves.append(most_outcomes(self._transitions(action), cases) + self.n_states - cases.size)
            emissions.append(most_outcomes(self._sensors(action), self._arrivals(action)) + self.can_end)
        n_moves, n_emissions = sum(moves), sum(emissions)
        # The transitions are made by action and then sorted by state, so for a moment they are there twice.
        needed = _PAIR * self.available.size + _ENTRY * (n_moves + max(n_moves, n_emissions))
        needed += _IN_HAND * max(*moves, *emissions)
        entries = n_moves + n_emissions
        self.memory.check(f"a model of {self.n_states:,} states and {entries:,} entries", entries, needed / entries)
        return n_moves, n_emissions

    def start(self) -> Floats:
        """(states,)."""
        nothing = Space([])
        joint = multiply_out(in_order(self.network.start), Cases(nothing, nothing, 0), self.before)
        return np.bincount(joint.codes, joint.probabilities, self.n_states).astype(np.float64)

    def layout(self, n_moves: int, sign: float) -> Layout:
        """The pairs, by state and then by action. `sign` turns the user's numbers into rewards to maximise."""
        available = self.available
        rewards = np.zeros(available.shape)
        for action in self.actions:
            acting = self._acting(action)
            rewards[action, : len(acting)][acting] = self._rewards(self._cases(action).only(acting))
        rewards = sign * rewards.T[available.T]
        moves = _stacked(map(self._moves, self.actions), available.size, self.n_states, n_moves)
        states, actions = np.nonzero(available.T)
        states += actions * self.n_states
        moves = moves[states]
        del states
        rescale(moves)
        firsts = np.append(0, np.cumsum(available.sum(axis=0)))
        return Layout(Pairs.of(firsts, rewards, moves, None), frozen(np.ascontiguousarray(actions)), None)

    def _moves(self, action: int) -> Sparse:
        """(states, states). A row that does not go on leads to the last state: it is "end", or the row is unused."""
        cases = self._going_on(action)
        joint = multiply_out(self._transitions(action), cases, self.after)
        owners = joint.owners if cases.chosen is None else cases.chosen[joint.owners]
        return _rows(owners, joint.codes, joint.probabilities, self.n_states, self.n_states)

    def emissions(self, n_entries: int) -> Sparse:
        """(actions * states, observations)."""
        sensed = Space(self.network.sensors)  # They come last in `seen`, so their codes are the same there.
        shown = self.after.codes_in(self.seen)
        n_observations = self.seen.size + self.can_end

        def of(action: int) -> Sparse:
            joint = multiply_out(self._sensors(action), self._arrivals(action), sensed)
            columns = joint.codes + shown[joint.owners]
            return _rows(joint.owners, columns, joint.probabilities, self.n_states, n_observations)

        return _stacked(map(of, self.actions), self.available.size, n_observations, n_entries)

    def _rewards(self, cases: Cases) -> Floats:
        """The sum of the tables. One over the next state or the observation counts by its expectation."""
        total = np.zeros(cases.size)
        for table in self.network.rewards.of(cases.action):
            needed = _ancestors(table, [*self._transitions(cases.action), *self._sensors(cases.action)])
            if needed:
                self.memory.check(f"the expectation of {table.title}", most_outcomes(needed, cases), _IN_HAND)
                joint = multiply_out(needed, cases, Space(each.variable for each in needed))
                paid = joint.probabilities * table.at(joint.rows(cases, table.parents))
                means = np.bincount(joint.owners, paid, cases.size)
            else:
                means = table.at(cases.rows(table.parents))
            with np.errstate(over="ignore"):
                total += means
        if not np.isfinite(total).all():
            raise InputError(f"the rewards{self.network.actions.where(cases.action)} add up to more than a float holds")
        return total


def _any(tables: list[Table], cases: Cases) -> Bools:
    """In which cases any of the tables of flags is true."""
    flags = np.zeros(cases.size, np.bool_)
    for table in tables:
        flags |= table.at(cases.rows(table.parents))
    return flags


def _ancestors(table: Table, conditionals: list[Conditional]) -> list[Conditional]:
    """Those of the `conditionals`, which have parents first, on which the table depends."""
    wanted = set(table.parents.variables)
    for conditional in reversed(conditionals):
        if conditional.variable in wanted:
            wanted.update(conditional.parents.variables)
    return [each for each in conditionals if each.variable in wanted]


def _rows(owners: Ints, columns: Ints, probabilities: Floats, n_rows: int, n_columns: int) -> Sparse:
    """From entries in the order of their rows. A row without any gets a 1 in the last column."""
    lengths = np.bincount(owners, minlength=n_rows)
    if not lengths.all():
        places = np.cumsum(lengths)[lengths == 0]
        columns, probabilities = np.insert(columns, places, n_columns - 1), np.insert(probabilities, places, 1.0)
    indptr = np.append(0, np.cumsum(np.maximum(lengths, 1))).astype(np.int32)
    rows = sparse.csr_array((probabilities, columns.astype(np.int32), indptr), (n_rows, n_columns))
    rows.sum_duplicates()
    rows.eliminate_zeros()
    return rows


def _stacked(pieces: Iterable[Sparse], n_rows: int, n_columns: int, most_entries: int) -> Sparse:
    """One above the other. Unlike SciPy's `vstack`, it need not hold them all."""
    data, indices = np.empty(most_entries), np.empty(most_entries, np.int32)
    indptr = np.zeros(n_rows + 1, np.int32)
    row = 0
    for piece in pieces:
        first = indptr[row]
        data[first : first + piece.nnz], indices[first : first + piece.nnz] = piece.data, piece.indices
        indptr[row : row + len(piece.indptr)] = first + piece.indptr
        row += piece.shape[0]
    return sparse.csr_array((data[: indptr[-1]], indices[: indptr[-1]], indptr), (n_rows, n_columns))
