"""A Dask cluster as an executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from trackdown.core.errors import TrackdownError
from trackdown.core.extras import needs_extra


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor | None]:
    """The executor of the scheduler at `address`; without one, None."""
    if address is None:
        yield None
        return
    with needs_extra("dask"):
        from distributed import Client
    try:
        client = Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TrackdownError(f"no Dask scheduler answers at {address} ({error})") from None
    with client:
        yield client.get_executor(pure=False)
