"""Models from the tables of Gymnasium's toy-text environments."""

from typing import TYPE_CHECKING, Any

import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks
from trackdown.mdp.model.outcomes import Outcomes
from trackdown.mdp.model.process import MDP

if TYPE_CHECKING:
    from gymnasium import Env

# Gymnasium's wrappers that only watch. A time limit is no part of the model: it truncates, and does not terminate.
_WATCHERS = {
    "HumanRendering", "OrderEnforcing", "PassiveEnvChecker", "RecordEpisodeStatistics", "RecordVideo",
    "RenderCollection", "TimeLimit",
}  # fmt: skip


def from_gymnasium(env: "Env[int, int]", *, discount: float = 0.99) -> MDP:
    """Build a model from a toy-text environment's table `P`. A transition that says `terminated` ends the process.

    Parameters
    ----------
    env
        A wrapper that may change rewards, observations, actions or endings is refused, since `P` knows nothing of it.
    discount
        As for `MDP`.

    Returns
    -------
    MDP
        With the environment's numbers for states and actions.
    """
    inner: Any = env
    while inner is not getattr(inner, "unwrapped", inner):
        kind = type(inner)
        if kind.__name__ not in _WATCHERS or kind.__module__.partition(".")[0] not in ("gymnasium", "gym"):
            raise InputError(
                f"the wrapper {kind.__name__} may change the environment in ways that its table P does not show; "
                "pass `env.unwrapped` for the bare model, or describe the wrapped one with from_rules"
            )
        inner = inner.env
    if not hasattr(inner, "P"):
        raise InputError(f"{type(inner).__name__} has no table of transitions (P), so it cannot become an MDP")
    if getattr(inner, "fickle_passenger", False):
        raise InputError("the table P does not show a fickle passenger; make the taxi without one")
    try:
        table = inner.P
        n = len(table)
        width = max(len(table[state]) for state in range(n))
        laws = [table[state][action] for state in range(n) for action in range(width)]
        probabilities, successors, rewards, ends = checks.finite([each for law in laws for each in law], "P").T.copy()
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            "P must give a list of (probability, next state, reward, terminated) for each state and action, "
            f"numbered from 0 ({error})"
        ) from None
    successors = np.where(successors % 1 == 0, successors.clip(-1, n), -1)
    outcomes = Outcomes(np.cumsum([0, *map(len, laws)]), probabilities, successors.astype(np.intp), rewards, ends > 0)
    return MDP._assemble(
        Labels("state", n),
        Labels("action", width),
        np.arange(n + 1) * width,
        np.tile(np.arange(width), n),
        outcomes,
        np.zeros(n),
        discount=discount,
        costs=False,
        start=getattr(inner, "initial_state_distrib", None),
    )
