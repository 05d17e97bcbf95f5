"""Decisions under partial observation: POMDPs in general, and optimal stopping."""

from trackdown.pomdp.cassandra.reader import read
from trackdown.pomdp.cassandra.writer import write
from trackdown.pomdp.model import POMDP
from trackdown.pomdp.pointbased.mdp_bounds import qmdp
from trackdown.pomdp.pointbased.solver import Interrupted, Solution, solve
from trackdown.pomdp.policies.controller import Controller
from trackdown.pomdp.policies.policy import Policy
from trackdown.pomdp.policies.simulation import simulate
from trackdown.pomdp.stopping.bounds.confidence import Bound
from trackdown.pomdp.stopping.bounds.duality import upper_bound
from trackdown.pomdp.stopping.export import as_pomdp
from trackdown.pomdp.stopping.policy import Decisions, StoppingPolicy, ThresholdPolicy
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.solution import StoppingSolution
from trackdown.pomdp.stopping.solver import solve_stopping

__all__ = [
    "POMDP",
    "Bound",
    "Controller",
    "Decisions",
    "Interrupted",
    "Policy",
    "Solution",
    "StoppingPolicy",
    "StoppingProblem",
    "StoppingSolution",
    "ThresholdPolicy",
    "as_pomdp",
    "qmdp",
    "read",
    "simulate",
    "solve",
    "solve_stopping",
    "upper_bound",
    "write",
]
