"""Decisions under partial observation."""

from trackdown.pomdp.stopping.bound import Bound, upper_bound
from trackdown.pomdp.stopping.planned import PlannedPolicy
from trackdown.pomdp.stopping.policy import Decisions, StoppingPolicy, ThresholdPolicy
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.solver import StoppingSolution, solve_stopping

__all__ = [
    "Bound",
    "Decisions",
    "PlannedPolicy",
    "StoppingPolicy",
    "StoppingProblem",
    "StoppingSolution",
    "ThresholdPolicy",
    "solve_stopping",
    "upper_bound",
]
