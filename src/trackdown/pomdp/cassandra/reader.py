"""Read a model in the format of Cassandra's pomdp-solve."""

import logging
from math import prod

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.storage.files import PathLike, read_text
from trackdown.mdp import MDP
from trackdown.pomdp.cassandra.preamble import Preamble
from trackdown.pomdp.cassandra.tables import ALL, MAX_ENTRIES, Assignments
from trackdown.pomdp.cassandra.tokens import Tokens
from trackdown.pomdp.memory import Memory
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import row_entries

_log = logging.getLogger(__name__)
_AXES = {
    "t": ("actions", "states", "states"),
    "o": ("actions", "states", "observations"),
    "r": ("actions", "states", "states", "observations"),
}


def read(path: PathLike, discount: float | None, memory: Memory) -> POMDP | MDP:
    """As `trackdown.pomdp.read`."""
    # Comments in real files hold bytes that are not UTF-8.
    return _Reader(Tokens(read_text(path, megabytes=200, errors="replace")), memory).model(discount)


class _Reader:
    """Takes the preamble, and then the statements that fill the tables T, O and R."""

    def __init__(self, tokens: Tokens, memory: Memory) -> None:
        self.tokens = tokens
        self.preamble = preamble = Preamble(tokens)
        self.observed = preamble.observed
        shapes = {name: [preamble.sizes[axis] for axis in axes] for name, axes in _AXES.items()}
        self.tables = {name: Assignments(shape, memory) for name, shape in shapes.items()}
        while tokens.at < tokens.count:
            keyword = tokens.keyword()
            if keyword is None or keyword not in _AXES or (keyword == "o" and not self.observed):
                known = "T:, O: or R:" if self.observed else "T: or R: (with no 'observations:', this is an MDP)"
                tokens.fail(f"expected {known}, and found {tokens.describe()}")
            self._statement(keyword)

    def _statement(self, keyword: str) -> None:
        """Its leading indices are given, and a number, a row, a matrix or a word fills the axes left open."""
        tokens = self.tokens
        axes = _AXES[keyword]
        table = self.tables[keyword]
        place = tokens.at
        given: list[int] = []
        tokens.at += 1
        while tokens.words[tokens.at] == ":" and len(given) < len(axes):
            given.append(self.preamble.index(axes[len(given)], tokens.at + 1))
            tokens.at += 2
        open_sizes = table.shape[len(given) :]
        if not open_sizes and tokens.words[tokens.at] == ":":  # POMDPFiles.jl writes one before the number.
            tokens.at += 1
        word = tokens.words[tokens.at].lower()
        everything = (*given, *[ALL] * len(open_sizes))
        if not open_sizes or (keyword == "r" and not self.observed and len(open_sizes) == 1):
            table.singles.append((*everything, tokens.number(), place))
            return
        if len(open_sizes) == 3 and self.observed:
            tokens.fail("R: needs an action and a state at least", place)
        if word == "uniform" and keyword != "r":
            tokens.at += 1
            table.singles.append((*everything, 1 / open_sizes[-1], place))
            return
        # A row or a matrix sets its zeros too: it clears what it covers, and half a place later fills in the rest.
        table.singles.append((*everything, 0.0, place))
        if word == "identity" and keyword == "t" and len(open_sizes) == 2:
            tokens.at += 1
            table.add_many([*given, *[np.arange(open_sizes[0])] * 2], 1.0, place + 0.5)
            return
        if word == "reset" and keyword == "t" and len(open_sizes) == 1:
            tokens.at += 1
            start = self.preamble.start
            values = np.full(open_sizes[0], 1 / open_sizes[0]) if start is None else start
        else:
            values = self._table(place, open_sizes)
        table.add_many([*given, *np.nonzero(values)], values[values != 0], place + 0.5)

    def _table(self, place: int, sizes: tuple[int, ...]) -> Floats:
        tokens, first = self.tokens, self.tokens.at
        try:
            return tokens.numbers(prod(sizes)).reshape(sizes)
        except InputError:
            if tokens.keyword() is None and tokens.at < tokens.count:
                raise
            shape = " x ".join(map(str, sizes))
            tokens.fail(f"with so few ':', this entry needs {shape} numbers, and it has {tokens.at - first}", place)

    def _probabilities(self, keyword: str) -> Sparse:
        """The table T or O, with the row ``action * states + state``."""
        table = self.tables[keyword]
        (actions, states, columns), probabilities, places = table.nonzeros()
        n_actions, n_states, n_columns = table.shape
        rows = actions * n_states + states
        matrix = sparse.csr_array((probabilities, (rows, columns)), (n_actions * n_states, n_columns))
        blamed = self.tokens.count

        def describe(row: int) -> str:
            nonlocal blamed
            if row in rows:
                blamed = int(places[rows == row].max())
            action = (self.preamble.listed("actions") or range(n_actions))[row // n_states]
            state = (self.preamble.listed("states") or range(n_states))[row % n_states]
            return f"the row '{keyword.upper()}: {action} : {state}'"

        try:
            with np.errstate(over="ignore"):
                checks.normalise_rows(matrix, describe)
        except InputError as error:
            self.tokens.fail(str(error), blamed)
        return matrix

    def _rewards(self, transitions: Sparse, emissions: Sparse | None) -> Floats:
        """Expected rewards. The table is read only where a transition, and if it matters an observation, can happen."""
        n = self.preamble.sizes["states"]
        entries = transitions.tocoo()
        table = self.tables["r"]
        rows = entries.row.astype(np.int64)
        targets = entries.col
        probabilities = entries.data
        seen: Array = np.zeros(len(rows), np.int64)
        if emissions is not None and table.uses(3):
            arrivals = rows // n * n + targets
            if np.diff(emissions.indptr)[arrivals].sum() > MAX_ENTRIES:
                raise InputError(f"rewards that depend on the observation would need over {MAX_ENTRIES:,} entries")
            owners, emitted = row_entries(emissions.indptr, arrivals)
            rows = rows[owners]
            targets = targets[owners]
            probabilities = probabilities[owners] * emissions.data[emitted]
            seen = emissions.indices[emitted]
        paid = table.at(np.array([*np.divmod(rows, n), targets, seen]))[0]
        if np.abs(paid).max(initial=0) > 1e100:
            raise InputError("a reward is beyond 1e100")
        return np.bincount(rows, probabilities * paid, transitions.shape[0]).reshape(-1, n).T.astype(np.float64)

    def model(self, discount: float | None) -> POMDP | MDP:
        preamble = self.preamble
        transitions = self._probabilities("t")
        emissions = self._probabilities("o") if self.observed else None
        discount = preamble.discount if discount is None else discount
        if discount is None:
            self.tokens.fail("the file has no 'discount:'; give one as `discount`", 0)
        if not self.tables["r"].singles:
            _log.warning("The file has no 'R:' line, so nothing is ever paid; is it complete?")

        n = preamble.sizes["states"]
        mdp = MDP(
            [transitions[first : first + n] for first in range(0, transitions.shape[0], n)],
            self._rewards(transitions, emissions),
            discount,
            costs=preamble.costs,
            start=preamble.start,
            states=preamble.listed("states"),
            actions=preamble.listed("actions"),
        )
        if emissions is None:
            return mdp
        return POMDP.from_mdp(mdp, emissions, observations=preamble.listed("observations"))
