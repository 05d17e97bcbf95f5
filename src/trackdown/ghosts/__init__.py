"""Hunt invisible ghosts by their noisy distances."""

from trackdown.core.running.users_code import UsersCodeError
from trackdown.ghosts.checking.check import FilterCheck, check_filter
from trackdown.ghosts.checking.comparison import Departure
from trackdown.ghosts.colours import belief_colours, ghost_colour
from trackdown.ghosts.evaluation import Evaluation, evaluate, hunt, new_game
from trackdown.ghosts.hunting.hunters import Hunter, HunterLike, HunterName, greedy, hunter_for
from trackdown.ghosts.hunting.planner import Planner
from trackdown.ghosts.trackers import FilterLike, FilterName, Tracker, default_filter, tracker_for
from trackdown.ghosts.world.game import Game, View
from trackdown.ghosts.world.maze import BUNDLED, MOVES, Maze
from trackdown.ghosts.world.motion import Kind
from trackdown.ghosts.world.rules import Rules, rules_of

__all__ = [
    "BUNDLED",
    "MOVES",
    "Departure",
    "Evaluation",
    "FilterCheck",
    "FilterLike",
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
    "UsersCodeError",
    "View",
    "belief_colours",
    "check_filter",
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
