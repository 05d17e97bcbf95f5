"""Real-time search: agents that move after a bounded amount of thought, and A* to measure them by."""

from trackdown.search.agent import Agent
from trackdown.search.algorithms.astar import astar
from trackdown.search.algorithms.lrta import LRTA
from trackdown.search.algorithms.lss_lrta import LSS
from trackdown.search.algorithms.replanner import DStarLite
from trackdown.search.algorithms.tba import TBA
from trackdown.search.scenarios import AgentName, Report, agent_for, run_scenarios, suboptimality, time_move
from trackdown.search.spaces.graphs import Graph
from trackdown.search.spaces.heuristics import Heuristic
from trackdown.search.spaces.maps import Map
from trackdown.search.spaces.space import Space, Ties
from trackdown.search.trips import Trip

__all__ = [
    "LRTA",
    "LSS",
    "TBA",
    "Agent",
    "AgentName",
    "DStarLite",
    "Graph",
    "Heuristic",
    "Map",
    "Report",
    "Space",
    "Ties",
    "Trip",
    "agent_for",
    "astar",
    "run_scenarios",
    "suboptimality",
    "time_move",
]
