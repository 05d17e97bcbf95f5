"""A file as a stream of tokens, in which line breaks mean nothing."""

import re
from contextlib import suppress
from math import isfinite
from typing import NoReturn

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError

# Begins a line that other programs skip, since they could not take it, and that we read.
OUR_COMMENT = "#trackdown "


class Tokens:
    """`at` is the number of the next token. Past the end come empty ones."""

    def __init__(self, text: str) -> None:
        text = text.replace(f"\n{OUR_COMMENT}start:", "\nstart:")
        self._text = re.sub(r"#[^\n]*", "", text).replace(":", " : ")
        self.words, self.at = self._text.split(), 0
        self.count = len(self.words)
        self.words += [""] * 4

    def fail(self, problem: str, at: float | None = None) -> NoReturn:
        """Refuse the file, at the line of a token: by default the next one."""
        left = min(self.at if at is None else at, self.count - 1)
        line = 0
        for line, words in enumerate(self._text.split("\n"), 1):  # noqa: B007
            if (left := left - len(words.split())) < 0:
                break
        raise InputError(f"line {line}: {problem}")

    def describe(self) -> str:
        """The next token, for a message."""
        return repr(self.words[self.at][:40]) if self.at < self.count else "the end of the file"

    def keyword(self) -> str | None:
        """The statement that starts here, in lower case; None if none does."""
        word = self.words[self.at].lower()
        following = self.words[self.at + 1]
        if word == "start" and following.lower() in ("include", "exclude") and self.words[self.at + 2] == ":":
            return f"start {following.lower()}"
        return word if following == ":" else None

    def until_keyword(self) -> list[str]:
        """Take the tokens up to the next statement."""
        first = self.at
        while self.at < self.count and self.keyword() is None:
            self.at += 1
        return self.words[first : self.at]

    def number(self) -> float:
        """Take a finite number."""
        try:
            value = float(self.words[self.at])
        except ValueError:
            value = np.nan
        if not isfinite(value):
            self.fail(f"expected a number, and found {self.describe()}")
        self.at += 1
        return value

    def numbers(self, count: int) -> Floats:
        """Take so many. The file is at fault before a table is made that it could not fill."""
        with suppress(ValueError):
            values = np.array(self.words[self.at : self.at + count], dtype=np.float64)
            if len(values) == count and np.isfinite(values).all():
                self.at += count
                return values
        return np.array([self.number() for _ in range(count)])  # Finds the token at fault.
