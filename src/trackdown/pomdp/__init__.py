"""Decisions under partial observation: POMDPs in general, and optimal stopping."""

from typing import TYPE_CHECKING

from trackdown.core.lazy import on_first_use
from trackdown.pomdp.stopping.bounds.confidence import Bound
from trackdown.pomdp.stopping.bounds.duality import upper_bound
from trackdown.pomdp.stopping.policy import Decisions, StoppingPolicy, ThresholdPolicy
from trackdown.pomdp.stopping.problem import StoppingProblem
from trackdown.pomdp.stopping.solution import StoppingSolution
from trackdown.pomdp.stopping.solver import solve_stopping

if TYPE_CHECKING:
    from trackdown.mdp import END
    from trackdown.pomdp.cassandra.writer import write
    from trackdown.pomdp.factored.description import Factored
    from trackdown.pomdp.factored.marginals import belief, marginals
    from trackdown.pomdp.model import POMDP
    from trackdown.pomdp.online.beliefs import DepletionWarning, ParticleBelief
    from trackdown.pomdp.online.controller import OnlineController
    from trackdown.pomdp.online.model import GenerativeModel
    from trackdown.pomdp.online.per_particle import per_particle
    from trackdown.pomdp.online.plan import Plan
    from trackdown.pomdp.online.planner import OnlinePlanner
    from trackdown.pomdp.openings import Openings
    from trackdown.pomdp.pointbased.mdp_bounds import qmdp
    from trackdown.pomdp.pointbased.solver import Interrupted, Solution, solve
    from trackdown.pomdp.policies.controller import Controller
    from trackdown.pomdp.policies.policy import Policy
    from trackdown.pomdp.policies.sample_run import RunStep, SampleRun
    from trackdown.pomdp.policies.simulation import simulate
    from trackdown.pomdp.policies.small.result import SmallController
    from trackdown.pomdp.policies.tree import PolicyTree
    from trackdown.pomdp.reading import read
    from trackdown.pomdp.stopping.export import as_pomdp

__all__ = [
    "END",
    "POMDP",
    "Bound",
    "Controller",
    "Decisions",
    "DepletionWarning",
    "Factored",
    "GenerativeModel",
    "Interrupted",
    "OnlineController",
    "OnlinePlanner",
    "Openings",
    "ParticleBelief",
    "Plan",
    "Policy",
    "PolicyTree",
    "RunStep",
    "SampleRun",
    "SmallController",
    "Solution",
    "StoppingPolicy",
    "StoppingProblem",
    "StoppingSolution",
    "ThresholdPolicy",
    "as_pomdp",
    "belief",
    "marginals",
    "per_particle",
    "qmdp",
    "read",
    "simulate",
    "solve",
    "solve_stopping",
    "upper_bound",
    "write",
]

# One decision in the Wumpus's cave needs none of these, and should not wait for them.
_HOMES = {
    "END": "model",
    "POMDP": "model",
    "Controller": "policies.controller",
    "Factored": "factored.description",
    "Interrupted": "pointbased.solver",
    "DepletionWarning": "online.beliefs",
    "GenerativeModel": "online.model",
    "OnlineController": "online.controller",
    "OnlinePlanner": "online.planner",
    "ParticleBelief": "online.beliefs",
    "Plan": "online.plan",
    "Openings": "openings",
    "Policy": "policies.policy",
    "PolicyTree": "policies.tree",
    "RunStep": "policies.sample_run",
    "SampleRun": "policies.sample_run",
    "SmallController": "policies.small.result",
    "Solution": "pointbased.solver",
    "as_pomdp": "stopping.export",
    "belief": "factored.marginals",
    "marginals": "factored.marginals",
    "per_particle": "online.per_particle",
    "qmdp": "pointbased.mdp_bounds",
    "read": "reading",
    "simulate": "policies.simulation",
    "solve": "pointbased.solver",
    "write": "cassandra.writer",
}
__getattr__ = on_first_use(__name__, _HOMES)


def __dir__() -> list[str]:
    return list(__all__)
