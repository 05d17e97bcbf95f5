"""The limit on the memory that reading or building a model takes, checked before each large piece is made."""

from trackdown.core.errors import InputError
from trackdown.core.reading import checks

# By default. The largest table that Cassandra's format is read with just fits.
MEGABYTES = 3000.0
# One value of a variable, with its place in a dictionary.
VALUE_BYTES = 200
# Less than Python itself takes. A limit below this refuses nothing so small.
_ALWAYS_ALLOWED = 20e6
# Indices into sparse rows have 32 bits.
_MOST_ENTRIES = 2**31 - 2


class Memory:
    """Counts the bytes that are `held`, and refuses what would pass the limit."""

    def __init__(self, megabytes: float) -> None:
        self._megabytes = checks.positive(megabytes, "megabytes")
        self.held = 0

    def fits(self, size: float) -> bool:
        """Whether there is room for so many more bytes."""
        return self.held + size <= max(self._megabytes * 1e6, _ALWAYS_ALLOWED)

    def check(self, what: str, entries: int, bytes_each: float) -> None:
        """Refuse `what` unless so many entries fit beside what is held."""
        if entries > _MOST_ENTRIES:
            raise InputError(
                f"{what} would have over {_MOST_ENTRIES:,} entries, which is too many to list; "
                "use fewer variables or values, or plan online"
            )
        if not self.fits(entries * bytes_each):
            raise InputError(
                f"{what} would take about {(self.held + entries * bytes_each) / 1e6:,.0f} MB, "
                f"and the limit is {self._megabytes:,g}; raise `megabytes`"
            )
