"""Read a model."""

import logging
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from trackdown.core.arrays import Array, Floats, Sparse
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.core.storage.files import PathLike, blaming, read_text
from trackdown.mdp import MDP
from trackdown.pomdp.cassandra.tables import ALL, MAX_ENTRIES, Assignments
from trackdown.pomdp.cassandra.tokens import Tokens
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.rows import row_entries

_log = logging.getLogger(__name__)
_LIMITS = {"states": 1_000_000, "actions": 10_000, "observations": 100_000}
_PREAMBLE = "discount", "values", *_LIMITS, "start", "start include", "start exclude"
_MAX_PAIRS = 5_000_000
_AXES = {
    "t": ("actions", "states", "states"),
    "o": ("actions", "states", "observations"),
    "r": ("actions", "states", "states", "observations"),
}


def read(path: PathLike, *, discount: float | None = None) -> POMDP | MDP:
    """A .pomdp or .mdp file; one without ``observations:`` is an `MDP`. `discount` replaces the file's own."""
    with blaming(path):
        # Comments in real files hold bytes that are not UTF-8.
        return parse(read_text(path, megabytes=200, errors="replace"), discount=discount)


def parse(text: str, *, discount: float | None = None) -> POMDP | MDP:
    """`read`, from a text."""
    return _Reader(Tokens(text)).model(discount)


class _Reader:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens, self.costs = tokens, False
        self.discount: float | None = None
        self.sizes: dict[str, int] = {}
        self.names: dict[str, dict[str, int]] = {}
        self.start: Floats | None = None
        self._preamble()
        self.observed = "observations" in self.sizes
        self.sizes.setdefault("observations", 1)
        self.tables = {name: Assignments([self.sizes[axis] for axis in axes]) for name, axes in _AXES.items()}
        while tokens.at < tokens.count:
            keyword = tokens.keyword()
            if keyword is None or keyword not in _AXES or (keyword == "o" and not self.observed):
                known = "T:, O: or R:" if self.observed else "T: or R: (with no 'observations:', this is an MDP)"
                tokens.fail(f"expected {known}, and found {tokens.describe()}")
            self._statement(keyword)

    def _preamble(self) -> None:
        tokens, starts, seen = self.tokens, [], set()
        while (keyword := tokens.keyword() or "") in _PREAMBLE:
            place = tokens.at
            tokens.at = tokens.at + 2 + (" " in keyword)
            if keyword.split()[0] in seen:
                tokens.fail(f"{keyword} is given twice", place)
            seen.add(keyword.split()[0])
            if keyword == "discount":
                self.discount = tokens.number()
                if not 0 <= self.discount <= 1:
                    tokens.fail("the discount must be from 0 to 1", place)
            elif keyword == "values":
                words = [word.lower().rstrip("s") for word in tokens.until_keyword()]
                if words not in (["reward"], ["cost"]):
                    tokens.fail("values must be 'reward' or 'cost'", place)
                self.costs = words == ["cost"]
            elif keyword in _LIMITS:
                self._declare(keyword, tokens.until_keyword(), place)
            else:
                starts.append((keyword, tokens.at, tokens.until_keyword()))
        for kind in sorted({"states", "actions"} - self.sizes.keys()):
            if keyword in _AXES or tokens.at >= tokens.count:
                tokens.fail(f"expected '{kind}:' before {tokens.describe()}")
            tokens.fail(f"{tokens.describe()} is not one of {', '.join(_PREAMBLE[:6])}; a comment begins with #")
        if self.sizes["states"] * self.sizes["actions"] > _MAX_PAIRS:
            tokens.fail(f"states times actions can be at most {_MAX_PAIRS:,}", 0)
        for start in starts:
            self.start = self._start(*start)

    def _declare(self, kind: str, words: list[str], place: int) -> None:
        counted = len(words) == 1 and words[0].isascii() and words[0].isdecimal()
        self.sizes[kind] = int(words[0][:18]) if counted else len(words)
        self.names[kind] = {} if counted else {word: index for index, word in enumerate(words)}
        if not 1 <= self.sizes[kind] <= _LIMITS[kind]:
            self.tokens.fail(f"there must be from 1 to {_LIMITS[kind]:,} {kind}", place)
        for index, word in enumerate([] if counted else words):
            if not (word[0].isalpha() or word[0] == "_") or "," in word or self.names[kind][word] != index:
                self.tokens.fail(
                    f"{word[:40]!r} is no name, or is there twice; {kind} takes a count, or names", place + 2 + index
                )

    def _index(self, kind: str, at: int) -> int:
        word = self.tokens.words[at]
        index = ALL if word == "*" else self.names.get(kind, {}).get(word)
        if index is None and word.isascii() and word.isdecimal() and len(word) < 10:
            index = int(word)
        if index is None or index >= self.sizes[kind]:
            self.tokens.fail(f"{word[:40]!r} is not one of the {kind}", at)
        return index

    def _start(self, keyword: str, first: int, words: list[str]) -> Floats | None:
        tokens, n = self.tokens, self.sizes["states"]
        if (
            keyword == "start"
            and [word.lower() for word in words] == ["uniform"]
            and words[0] not in self.names["states"]
        ):
            return None
        numeric = bool(words) and words[0] not in self.names["states"]
        if (
            keyword == "start"
            and numeric
            and not (len(words) == 1 and words[0].isdecimal() and (n > 1 or words == ["0"]))
        ):
            if len(words) != n:
                tokens.fail(f"the start has {len(words)} entries for {n} states", first)
            resume, tokens.at = tokens.at, first
            chances, tokens.at = tokens.numbers(n), resume
        else:
            listed = [self._index("states", first + k) for k in range(len(words))]
            chances = 1.0 * ((np.isin(np.arange(n), listed) | (ALL in listed)) != (keyword == "start exclude"))
            chances /= max(chances.sum(), 1)
        try:
            return checks.distribution(chances, "the start")
        except InputError as error:
            tokens.fail(str(error), first)

    def _statement(self, keyword: str) -> None:
        tokens = self.tokens
        axes = _AXES[keyword]
        table = self.tables[keyword]
        place = self.tokens.at
        given: list[Any] = []
        tokens.at += 1
        while tokens.words[tokens.at] == ":" and len(given) < len(axes):
            given.append(self._index(axes[len(given)], tokens.at + 1))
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
        # A row or a matrix sets its zeros too: it clears what it covers, and then fills in the rest.
        table.singles.append((*everything, 0.0, place))
        if word == "identity" and keyword == "t" and len(open_sizes) == 2:
            tokens.at += 1
            table.add_many([*given, *[np.arange(open_sizes[0])] * 2], 1.0, place + 0.5)
            return
        if word == "reset" and keyword == "t" and len(open_sizes) == 1:
            tokens.at += 1
            values = np.full(open_sizes[0], 1 / open_sizes[0]) if self.start is None else self.start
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

    def _rows(self, keyword: str) -> Sparse:
        """A table of chances, with the row ``action * states + state``."""
        table = self.tables[keyword]
        (actions, states, columns), chances, places = table.nonzeros()
        width, n, size = table.shape
        rows = actions * n + states
        matrix = sparse.csr_array((chances, (rows, columns)), (width * n, size))

        def describe(row: int) -> str:
            action, state = (
                list(self.names[kind] or range(self.sizes[kind]))[k]
                for kind, k in zip(_AXES[keyword], divmod(row, n), strict=False)
            )
            self.blamed = places[rows == row].max(initial=-1) if (rows == row).any() else self.tokens.count
            return f"the row '{keyword.upper()}: {action} : {state}'"

        try:
            with np.errstate(over="ignore"):
                checks.normalise_rows(matrix, describe)
        except InputError as error:
            self.tokens.fail(str(error), int(self.blamed))
        return matrix

    def _rewards(self, moves: Sparse, emissions: Sparse | None) -> Floats:
        """Expected rewards. The table is read only where a transition, and if it matters an observation, can happen."""
        n = self.sizes["states"]
        entries = moves.tocoo()
        table = self.tables["r"]
        rows = entries.row.astype(np.int64)
        targets = entries.col
        chances = entries.data
        seen: Array = np.zeros(len(rows), np.int64)
        if emissions is not None and table.uses(3):
            arrivals = rows // n * n + targets
            if np.diff(emissions.indptr)[arrivals].sum() > MAX_ENTRIES:
                raise InputError(f"rewards that depend on the observation would need over {MAX_ENTRIES:,} entries")
            owners, emitted = row_entries(emissions.indptr, arrivals)
            rows = rows[owners]
            targets = targets[owners]
            chances = chances[owners] * emissions.data[emitted]
            seen = emissions.indices[emitted]
        paid = table.at(np.array([*np.divmod(rows, n), targets, seen]))[0]
        if np.abs(paid).max(initial=0) > 1e100:
            raise InputError("a reward is beyond 1e100")
        return np.bincount(rows, chances * paid, moves.shape[0]).reshape(-1, n).T.astype(np.float64)

    def model(self, discount: float | None) -> POMDP | MDP:
        moves = self._rows("t")
        emissions = self._rows("o") if self.observed else None
        n = self.sizes["states"]
        if (discount := self.discount if discount is None else discount) is None:
            self.tokens.fail("the file has no 'discount:'; give one with --discount", 0)

        if not self.tables["r"].singles:
            _log.warning("The file has no 'R:' line, so nothing is ever paid; is it complete?")
        by_action = [moves[first : first + n] for first in range(0, moves.shape[0], n)]
        names = {kind: list(self.names.get(kind, ())) or None for kind in _LIMITS}
        mdp = MDP(
            by_action, self._rewards(moves, emissions), discount,
            costs=self.costs, start=self.start, states=names["states"], actions=names["actions"],
        )  # fmt: skip
        return mdp if emissions is None else POMDP.from_mdp(mdp, emissions, observations=names["observations"])
