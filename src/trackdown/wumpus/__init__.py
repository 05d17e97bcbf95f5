"""Catch the Wumpus: the rules, a simulator, an agent that is as good as any can be, and a coach for yours."""

from trackdown.wumpus.agent import Agent, Decision, act, believed_squares
from trackdown.wumpus.behaviour import Motion, Noise
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.coaching.blunders import Blunder, save_blunders
from trackdown.wumpus.coaching.check import Check, Difference, check
from trackdown.wumpus.coaching.grades import Step
from trackdown.wumpus.coaching.losses import Judgement, judge
from trackdown.wumpus.coaching.users_code import AgentError, load_function
from trackdown.wumpus.environments import ENVIRONMENTS, RATED_RUNS, Environment, environment, environment_of
from trackdown.wumpus.evaluation import evaluate
from trackdown.wumpus.grading.ladder import Rung
from trackdown.wumpus.grading.proposal import Grades, GradeStep, grades
from trackdown.wumpus.learning.agent import LearningAgent
from trackdown.wumpus.learning.fit import LearnedCave, learn
from trackdown.wumpus.learning.recordings import recording
from trackdown.wumpus.model import square_beliefs, stopping_problem
from trackdown.wumpus.percepts import Percept, action_text, read_action
from trackdown.wumpus.placement import Design, design
from trackdown.wumpus.policies import PolicyName, policy_for, solve
from trackdown.wumpus.results import AgentEvaluation, Evaluation
from trackdown.wumpus.simulator import Runs, simulate

__all__ = [
    "ENVIRONMENTS",
    "RATED_RUNS",
    "Agent",
    "AgentError",
    "AgentEvaluation",
    "Blunder",
    "Cave",
    "Check",
    "Decision",
    "Design",
    "Difference",
    "Environment",
    "Evaluation",
    "GradeStep",
    "Grades",
    "Judgement",
    "LearnedCave",
    "LearningAgent",
    "Motion",
    "Noise",
    "Percept",
    "PolicyName",
    "Rung",
    "Runs",
    "Step",
    "act",
    "action_text",
    "believed_squares",
    "check",
    "design",
    "environment",
    "environment_of",
    "evaluate",
    "grades",
    "judge",
    "learn",
    "load_function",
    "policy_for",
    "read_action",
    "recording",
    "save_blunders",
    "simulate",
    "solve",
    "square_beliefs",
    "stopping_problem",
]
