"""Our models and games as Gymnasium environments. Importing this registers their ids for ``gymnasium.make``."""

from trackdown.core.extras import needs_extra

with needs_extra("gym"):
    import gymnasium

    from trackdown.gym.games import GhostsEnv, WumpusEnv
    from trackdown.gym.mdp import MDPEnv
    from trackdown.gym.pomdp import POMDPEnv

__all__ = ["GhostsEnv", "MDPEnv", "POMDPEnv", "WumpusEnv"]

for _name in __all__:
    gymnasium.register(f"trackdown/{_name.removesuffix('Env')}-v0", f"{__name__}:{_name}")
