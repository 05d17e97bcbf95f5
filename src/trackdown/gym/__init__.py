"""Our models and games as Gymnasium environments."""

from trackdown.core.extras import needs_extra

with needs_extra("gym"):
    from trackdown.gym.games import GhostsEnv, WumpusEnv
    from trackdown.gym.mdp import MDPEnv

__all__ = ["GhostsEnv", "MDPEnv", "WumpusEnv"]
