"""Our models and games as Gymnasium environments."""

from trackdown.core.extras import needs_extra

with needs_extra("gym"):
    from trackdown.gym.games import GhostsEnv, WumpusEnv
    from trackdown.gym.mdp import MDPEnv
    from trackdown.gym.pomdp import POMDPEnv

__all__ = ["GhostsEnv", "MDPEnv", "POMDPEnv", "WumpusEnv"]
