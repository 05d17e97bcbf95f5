"""Sensors that a log has and its site does not. Where the site's came from a survey, new ones are to be expected."""

import logging

from trackdown.core.errors import InputError

_log = logging.getLogger(__name__)


class Newcomers:
    """Counts the readings of such sensors, which are left out, against the others."""

    def __init__(self, *, warns: bool) -> None:
        self._warns = warns
        self._known = self._unknown = 0
        self._example = ""

    def add(self, known: int, unknown: int, example: str) -> None:
        """Count a table's readings. The `example` is the name of an unknown sensor, if there is one."""
        if unknown and not self._unknown:
            self._example = example
            if self._warns:
                _log.warning("Sensors that the survey did not hear, such as %r, are left out", example)
        self._known += known
        self._unknown += unknown

    def check(self) -> None:
        """Refuse a log that is mostly theirs."""
        if self._unknown > self._known:
            share = self._unknown / (self._unknown + self._known)
            raise InputError(
                f"{share:.0%} of its readings are of sensors that the survey did not hear, such as {self._example!r}; "
                "check that it is of this site and names them alike, or give `skip_unknown=True`"
            )
