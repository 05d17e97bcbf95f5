"""Checks of the options that several agents have."""

from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.search.spaces.maps import Map
from trackdown.search.spaces.space import Space

_FURTHEST_SIGHT = 2**20


def check_budget(budget: int) -> int:
    """A number of expansions that kernels can multiply without overflow."""
    return min(checks.whole_number(budget, "budget"), 2**40)


def check_sight(sight: int | None, space: Space) -> int:
    """How far an agent sees; 0 if it knows the space."""
    if sight is None:
        return 0
    if not isinstance(space, Map):
        raise InputError("sight needs a map; on a graph, LRTA with knows_map=False sees only its neighbours")
    return min(checks.whole_number(sight, "sight"), _FURTHEST_SIGHT)


def check_weight(weight: float) -> float:
    """A weight that cannot make a sum of costs overflow."""
    if not 1 <= (weight if type(weight) is float else checks.positive(weight, "weight")) <= 1e6:
        raise InputError(f"weight must be from 1 to a million, not {weight}")
    return float(weight)
