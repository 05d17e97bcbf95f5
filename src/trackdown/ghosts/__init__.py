"""Hunt invisible ghosts by their noisy distances."""

from trackdown.ghosts.colours import belief_colours, ghost_colour
from trackdown.ghosts.evaluation import Evaluation, evaluate, hunt, new_game
from trackdown.ghosts.hunting.hunters import Hunter, HunterLike, HunterName, greedy, hunter_for
from trackdown.ghosts.hunting.planner import Planner
from trackdown.ghosts.trackers import FilterName, Tracker, default_filter, tracker_for
from trackdown.ghosts.world.game import Game, View
from trackdown.ghosts.world.maze import BUNDLED, MOVES, Maze
from trackdown.ghosts.world.motion import Kind
from trackdown.ghosts.world.rules import Rules, rules_of

__all__ = [
    "BUNDLED",
    "MOVES",
    "Evaluation",
    "FilterName",
    "Game",
    "Hunter",
    "HunterLike",
    "HunterName",
    "Kind",
    "Maze",
    "Planner",
    "Rules",
    "Tracker",
    "View",
    "belief_colours",
    "default_filter",
    "evaluate",
    "ghost_colour",
    "greedy",
    "hunt",
    "hunter_for",
    "new_game",
    "rules_of",
    "tracker_for",
]
