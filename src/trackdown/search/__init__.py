"""Real-time search: agents that move after a bounded amount of thought, and A* to measure them by."""

from trackdown.search.agents import LRTA, LSS, TBA, Agent, Trip, astar
from trackdown.search.graphs import Graph
from trackdown.search.maps import Map
from trackdown.search.scenarios import AgentName, Report, agent_for, run_scenarios
from trackdown.search.space import Space

__all__ = [
    "LRTA",
    "LSS",
    "TBA",
    "Agent",
    "AgentName",
    "Graph",
    "Map",
    "Report",
    "Space",
    "Trip",
    "agent_for",
    "astar",
    "run_scenarios",
]
