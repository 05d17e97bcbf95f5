"""Hunt invisible ghosts by their noisy distances."""

from trackdown.ghosts.evaluation import Evaluation, evaluate, hunt, new_game
from trackdown.ghosts.game import Game, View
from trackdown.ghosts.hunters import HunterName, greedy, hunter_for
from trackdown.ghosts.maze import BUNDLED, MOVES, Maze
from trackdown.ghosts.planner import Planner
from trackdown.ghosts.rules import Kind, Rules
from trackdown.ghosts.trackers import FilterName, Tracker, tracker_for

__all__ = [
    "BUNDLED",
    "MOVES",
    "Evaluation",
    "FilterName",
    "Game",
    "HunterName",
    "Kind",
    "Maze",
    "Planner",
    "Rules",
    "Tracker",
    "View",
    "evaluate",
    "greedy",
    "hunt",
    "hunter_for",
    "new_game",
    "tracker_for",
]
