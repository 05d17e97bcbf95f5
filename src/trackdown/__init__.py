"""Find what you cannot see, and decide what to do about it.

Names load on first use, so that ``import trackdown`` does not pay for NumPy, SciPy or Numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from trackdown.core.errors import (
    ConvergenceWarning,
    ImpossibleEvidenceError,
    InputError,
    TrackdownError,
    UnboundedError,
)

if TYPE_CHECKING:
    from trackdown import aisysproj, ghosts, grid, gym, hmm, mdp, particles, plot, pomdp, search, tracking, wumpus
    from trackdown.core.labels import Labels
    from trackdown.core.numerics.estimates import Estimate
    from trackdown.core.solutions import PolicyFunction, SolutionLike
    from trackdown.grid import Grid
    from trackdown.hmm import HMM
    from trackdown.mdp import MDP, solve
    from trackdown.pomdp import POMDP

__version__ = "0.1.0"

__all__ = [
    "HMM",
    "MDP",
    "POMDP",
    "ConvergenceWarning",
    "Estimate",
    "Grid",
    "ImpossibleEvidenceError",
    "InputError",
    "Labels",
    "PolicyFunction",
    "SolutionLike",
    "TrackdownError",
    "UnboundedError",
    "aisysproj",
    "ghosts",
    "grid",
    "gym",
    "hmm",
    "mdp",
    "particles",
    "plot",
    "pomdp",
    "search",
    "solve",
    "tracking",
    "wumpus",
]

_HOMES = {
    "HMM": "hmm",
    "MDP": "mdp",
    "POMDP": "pomdp",
    "Estimate": "core.numerics.estimates",
    "Grid": "grid",
    "Labels": "core.labels",
    "PolicyFunction": "core.solutions",
    "SolutionLike": "core.solutions",
    "solve": "mdp",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'trackdown' has no attribute {name!r}")
    module = import_module(f"trackdown.{_HOMES.get(name, name)}")
    value = globals()[name] = getattr(module, name) if name in _HOMES else module
    return value


def __dir__() -> list[str]:
    return list(__all__)
