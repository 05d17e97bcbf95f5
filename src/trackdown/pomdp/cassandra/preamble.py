"""The head of a file: the discount, the states, actions and observations, and the start."""

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.pomdp.cassandra.tables import ALL
from trackdown.pomdp.cassandra.tokens import Tokens

_LIMITS = {"states": 1_000_000, "actions": 10_000, "observations": 100_000}
_MAX_PAIRS = 5_000_000
_SIMPLE_KEYWORDS = "discount", "values", *_LIMITS, "start"
_KEYWORDS = *_SIMPLE_KEYWORDS, "start include", "start exclude"


class Preamble:
    """Takes its statements from `tokens`, in any order.

    Attributes
    ----------
    sizes, names
        For "states", "actions" and "observations": their number, and the index of each name that the file gives.
    observed
        Whether there are observations. An MDP counts as having one.
    start
        None for a uniform one.
    """

    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self.discount: float | None = None
        self.costs = False
        self.sizes: dict[str, int] = {}
        self.names: dict[str, dict[str, int]] = {kind: {} for kind in _LIMITS}
        start = self._statements()
        self._check_sizes()
        self.observed = "observations" in self.sizes
        self.sizes.setdefault("observations", 1)
        self.start = None if start is None else self._start(*start)

    def index(self, kind: str, at: int) -> int:
        """The state, action or observation that a token gives by name or by number; `ALL` for a star."""
        word = self._tokens.words[at]
        index = ALL if word == "*" else self.names[kind].get(word)
        if index is None and word.isascii() and word.isdecimal() and len(word) < 10:
            index = int(word)
        if index is None or index >= self.sizes[kind]:
            self._tokens.fail(f"{word[:40]!r} is not one of the {kind}", at)
        return index

    def listed(self, kind: str) -> list[str] | None:
        """The names in order, if there are any."""
        return list(self.names[kind]) or None

    def _statements(self) -> tuple[str, int, list[str]] | None:
        """Returns the start's keyword, place and words, which may name states that are declared later."""
        tokens, start, seen = self._tokens, None, set()
        while (keyword := tokens.keyword() or "") in _KEYWORDS:
            place = tokens.at
            subject, *qualifiers = keyword.split()
            tokens.at += 2 + len(qualifiers)
            if subject in seen:
                tokens.fail(f"{keyword} is given twice", place)
            seen.add(subject)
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
                start = keyword, tokens.at, tokens.until_keyword()
        return start

    def _check_sizes(self) -> None:
        tokens = self._tokens
        for kind in sorted({"states", "actions"} - self.sizes.keys()):
            if tokens.keyword() in ("t", "o", "r") or tokens.at >= tokens.count:
                tokens.fail(f"expected '{kind}:' before {tokens.describe()}")
            tokens.fail(f"{tokens.describe()} is not one of {', '.join(_SIMPLE_KEYWORDS)}; a comment begins with #")
        if self.sizes["states"] * self.sizes["actions"] > _MAX_PAIRS:
            tokens.fail(f"states times actions can be at most {_MAX_PAIRS:,}", 0)

    def _declare(self, kind: str, words: list[str], place: int) -> None:
        is_count = len(words) == 1 and words[0].isascii() and words[0].isdecimal()
        self.sizes[kind] = int(words[0][:18]) if is_count else len(words)
        if not 1 <= self.sizes[kind] <= _LIMITS[kind]:
            self._tokens.fail(f"there must be from 1 to {_LIMITS[kind]:,} {kind}", place)
        if is_count:
            return
        self.names[kind] = {word: index for index, word in enumerate(words)}
        for index, word in enumerate(words):
            is_name = (word[0].isalpha() or word[0] == "_") and "," not in word
            if not is_name or self.names[kind][word] != index:
                problem = f"{word[:40]!r} is no name, or is there twice; {kind} takes a count, or names"
                self._tokens.fail(problem, place + 2 + index)

    def _start(self, keyword: str, first: int, words: list[str]) -> Floats | None:
        n = self.sizes["states"]
        lists_states = keyword != "start" or not words or words[0] in self.names["states"]
        if not lists_states and [word.lower() for word in words] == ["uniform"]:
            return None
        # With one state, "1" is its probability and "0" is its number.
        is_one_number = len(words) == 1 and words[0].isdecimal() and (n > 1 or words == ["0"])
        if lists_states or is_one_number:
            listed = [self.index("states", first + k) for k in range(len(words))]
            chosen = np.isin(np.arange(n), listed) | (ALL in listed)
            possible = ~chosen if keyword == "start exclude" else chosen
            probabilities = possible / max(possible.sum(), 1)
        else:
            probabilities = self._start_probabilities(first, len(words))
        try:
            return checks.distribution(probabilities, "the start")
        except InputError as error:
            self._tokens.fail(str(error), first)

    def _start_probabilities(self, first: int, count: int) -> Floats:
        tokens, n = self._tokens, self.sizes["states"]
        if count != n:
            tokens.fail(f"the start has {count} entries for {n} states", first)
        resume = tokens.at
        tokens.at = first
        probabilities = tokens.numbers(n)
        tokens.at = resume
        return probabilities
