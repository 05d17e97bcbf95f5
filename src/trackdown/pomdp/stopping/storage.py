"""The file of a stopping solution, and how it knows its problem."""

from dataclasses import asdict, fields, replace
from functools import partial
from typing import Any

import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.pomdp.stopping.bound import Bound
from trackdown.pomdp.stopping.channel import Channel
from trackdown.pomdp.stopping.exact import solve_exactly
from trackdown.pomdp.stopping.planned import PlannedPolicy, Stage
from trackdown.pomdp.stopping.problem import StoppingProblem

_FORMAT = "stopping policy", 2


def save(path: PathLike, policy: PlannedPolicy, bound: Bound) -> None:
    """Write a policy and its bound."""
    content = {
        "identity": _identity(policy.problem),
        "channel": {"table": policy.channel.table, "exact": policy.channel.exact},
        "stages": [{f.name: getattr(stage, f.name) for f in fields(stage)} for stage in policy.stages],
        "unit": policy.problem.informed.unit,
        "coarseness": policy.coarseness,
        "bound": asdict(bound),
    }
    archive.save(path, *_FORMAT, content)


def load(path: PathLike, problem: StoppingProblem) -> tuple[PlannedPolicy, Bound]:
    """Read what `save` wrote for this same `problem`."""
    return archive.load(path, *_FORMAT, partial(_build, problem), [partial(_from_version_1, problem)])


def _identity(problem: StoppingProblem) -> dict[str, Any]:
    return {
        "fingerprint": problem.fingerprint,
        "sensor": problem.sensor_fingerprint,
        "rewards": archive.checksum(problem.rewards.data),
    }


def _check_owner(problem: StoppingProblem, fingerprint: str, sensor: str, rewards: list[float]) -> None:
    same = (fingerprint, sensor) == (problem.fingerprint, problem.sensor_fingerprint)
    if not (same and archive.has_checksum(problem.rewards.data, rewards)):
        raise InputError("holds the policy of another problem")


def _build(
    problem: StoppingProblem, identity: Any, channel: Any, stages: Any, unit: float, coarseness: float, bound: Any
) -> tuple[PlannedPolicy, Bound]:
    _check_owner(problem, **identity)
    stages = [Stage(**stage) for stage in stages]
    # The last digit of a gain can tip the unit to the next power of two.
    if (ratio := unit / problem.informed.unit) != 1:
        stages = [replace(stage, vectors=stage.vectors * np.float32(ratio)) for stage in stages]
    if len(stages) != problem.chances - 1:
        raise ValueError("a stage is missing")
    return PlannedPolicy(problem, Channel.of(**channel), stages, float(coarseness)), Bound(**bound)


def _from_version_1(problem: StoppingProblem, content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held whole values, knew its problem by the fingerprint alone, and listed beliefs by other keys."""
    identity = _identity(problem) | {"fingerprint": content.pop("fingerprint")}
    _check_owner(problem, **identity)
    informed, stages = problem.informed, content["stages"]
    exact = content["bound"]["exact"] and solve_exactly(problem, Channel.of(**content["channel"]))
    for index, stage in enumerate(stages):
        stage["vectors"] = informed.in_units(stage["vectors"] - informed.best)
        stage["listed"] = exact[1][index] if exact else None
    coarseness = 1.0 if problem.hmm.n_states > 64 else 1e-7
    return content | {"identity": identity, "unit": informed.unit, "coarseness": coarseness}
