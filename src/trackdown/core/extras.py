"""Optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

from trackdown.core.errors import TrackdownError


class MissingExtraError(TrackdownError, ImportError):
    """A feature needs a package that is not installed."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Put round imports, so that a missing package names the extra that brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        remedy = f'run pip install ".[{extra}]" in a clone of trackdown'
        raise MissingExtraError(f"this needs {error.name}, from the extra {extra!r}: {remedy}") from None
