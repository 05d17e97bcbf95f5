"""Read a model from a file, in whichever format it has."""

from pathlib import Path

from trackdown.core.storage.files import PathLike, blaming
from trackdown.mdp import MDP
from trackdown.pomdp.cassandra import reader as cassandra
from trackdown.pomdp.factored.pomdpx import reader as pomdpx
from trackdown.pomdp.memory import MEGABYTES, Memory
from trackdown.pomdp.model import POMDP


def read(path: PathLike, *, discount: float | None = None, megabytes: float = MEGABYTES) -> POMDP | MDP:
    """Read a model in Cassandra's format, or in POMDPX.

    Parameters
    ----------
    path
        A ``.pomdp`` or ``.mdp`` file; or POMDPX, if its name ends in ``.pomdpx`` or ``.xml``.
    discount
        Replaces the file's own.
    megabytes
        A model whose tables would take more memory is refused before they are made.

    Returns
    -------
    POMDP or MDP
        An MDP if a file in Cassandra's format has no ``observations:``. Rewards that depend on the next state or on the
        observation become their expectation.

    Raises
    ------
    InputError
        With the line, if the file has any defect beyond rows that miss 1 by rounding.
    """
    memory = Memory(megabytes)
    with blaming(path):
        if Path(path).suffix.lower() in (".pomdpx", ".xml"):
            return pomdpx.read(path, discount, memory)
        return cassandra.read(path, discount, memory)
