"""Catch the Wumpus: the rules, a simulator, and an agent that is as good as any can be."""

from trackdown.wumpus.agent import Agent, Decision, act
from trackdown.wumpus.cave import Cave, Motion
from trackdown.wumpus.environments import ENVIRONMENTS, Environment, environment
from trackdown.wumpus.evaluation import Evaluation, evaluate
from trackdown.wumpus.model import square_beliefs, stopping_problem
from trackdown.wumpus.percepts import Percept, action_text, read_action
from trackdown.wumpus.placement import Design, design
from trackdown.wumpus.policies import PolicyName, policy_for, solve
from trackdown.wumpus.simulator import Runs, simulate

__all__ = [
    "ENVIRONMENTS",
    "Agent",
    "Cave",
    "Decision",
    "Design",
    "Environment",
    "Evaluation",
    "Motion",
    "Percept",
    "PolicyName",
    "Runs",
    "act",
    "action_text",
    "design",
    "environment",
    "evaluate",
    "policy_for",
    "read_action",
    "simulate",
    "solve",
    "square_beliefs",
    "stopping_problem",
]
