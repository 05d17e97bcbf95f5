"""The file of a stopping solution, and how it knows its problem."""

from dataclasses import asdict
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.storage import archive
from trackdown.core.storage.files import PathLike
from trackdown.hmm import Family
from trackdown.pomdp.stopping.bounds.confidence import Bound
from trackdown.pomdp.stopping.planning.alpha_policy import AlphaVectorPolicy, Stage
from trackdown.pomdp.stopping.planning.approximation import Approximation
from trackdown.pomdp.stopping.planning.baseline import Baseline
from trackdown.pomdp.stopping.planning.channel import Channel
from trackdown.pomdp.stopping.planning.exact import solve_exactly
from trackdown.pomdp.stopping.planning.features import N_FEATURES, Features
from trackdown.pomdp.stopping.planning.levels import Levels
from trackdown.pomdp.stopping.planning.regression import N_TERMS, Fit, Ranges, RegressionPolicy
from trackdown.pomdp.stopping.problem import StoppingProblem

_FORMAT = "stopping policy", 2


PlannedPolicy: TypeAlias = AlphaVectorPolicy | RegressionPolicy


def save(path: PathLike, policy: PlannedPolicy, bound: Bound, effort: float) -> None:
    """Write a policy and its bound."""
    tables = _alpha_tables(policy) if isinstance(policy, AlphaVectorPolicy) else _regression_tables(policy)
    content = {"identity": _identity(policy.problem), **tables, "bound": asdict(bound), "effort": effort}
    archive.save(path, *_FORMAT, content)


def load(path: PathLike, problem: StoppingProblem) -> tuple[PlannedPolicy, Bound, float]:
    """Read what `save` wrote for this same `problem`."""

    def build(identity: Any, bound: Any, effort: float, **tables: Any) -> tuple[PlannedPolicy, Bound, float]:
        _check_owner(problem, identity)
        policy = _alpha_policy(problem, tables) if "stages" in tables else _regression_policy(problem, **tables)
        return policy, Bound(**bound), float(effort)

    return archive.load(path, *_FORMAT, build, [partial(_from_version_1, problem)])


def _alpha_tables(policy: AlphaVectorPolicy) -> dict[str, Any]:
    approximation = policy._approximation
    return {
        "channel": {"table": approximation.channel.table, "exact": approximation.channel.exact},
        "baseline": {"values": approximation.baseline.values, "unit": approximation.baseline.unit},
        "precision": {"coarseness": approximation.coarseness, "resolution": approximation.resolution},
        "stages": [
            vars(stage) | ({"alpha_vectors": stage.levels.encode(stage.alpha_vectors)} if stage.levels else {})
            for stage in policy._stages
        ],
    }


def _alpha_policy(problem: StoppingProblem, tables: dict[str, Any]) -> AlphaVectorPolicy:
    baseline = Baseline(problem, **tables["baseline"])
    approximation = Approximation(Channel.of(**tables["channel"]), baseline, **tables["precision"])
    stages = []
    for fields in tables["stages"]:
        if fields.get("levels"):
            levels = Levels(*fields["levels"])
            fields |= {"alpha_vectors": levels.decode(fields["alpha_vectors"]), "levels": levels}
        stages.append(Stage(**fields))
    _check_shapes(problem, approximation, stages)
    return AlphaVectorPolicy(problem, approximation, stages, {})


def _regression_tables(policy: RegressionPolicy) -> dict[str, Any]:
    fit = policy._fit
    return {"promise": policy._features.promise, "ranges": np.array(fit.ranges), "coefficients": fit.coefficients}


def _regression_policy(
    problem: StoppingProblem, promise: Floats, ranges: Floats, coefficients: Floats
) -> RegressionPolicy:
    if (ranges.shape, coefficients.shape) != ((2, N_FEATURES), (problem.chances - 1, N_TERMS)):
        raise ValueError("the regression is for other features or chances")
    return RegressionPolicy(problem, Features(problem, promise), Fit(Ranges(*ranges), coefficients))


def _identity(problem: StoppingProblem) -> dict[str, Any]:
    emission = problem.hmm.emission
    listed = emission.table() if isinstance(emission, Family) else None
    return {
        "fingerprint": problem.fingerprint,
        # These two hold what the fingerprint rounds away: tiny likelihoods, rare symbols and the rewards' last digits.
        "sensor": archive.fingerprint("", problem._probes.logs(), *([] if listed is None else [listed])),
        "rewards": archive.checksum(problem.rewards.data),
        "states": list(map(str, problem.hmm.states)),
        "actions": list(map(str, problem.actions)),
    }


def _check_owner(problem: StoppingProblem, saved: dict[str, Any]) -> None:
    own = _identity(problem)
    same_model = all(saved[key] == own[key] for key in ("fingerprint", "sensor"))
    if not (same_model and archive.has_checksum(problem.rewards.data, saved["rewards"])):
        raise InputError("holds the policy of another problem")
    _check_places(problem.hmm.states, saved["states"])
    _check_places(problem.actions, saved["actions"])


def _check_places(labels: Labels, saved: list[str]) -> None:
    """A new name does no harm, but an old one in a new place means something else."""
    known = set(saved)
    for place, (name, former) in enumerate(zip(map(str, labels), saved, strict=True)):
        if name != former and name in known:
            raise InputError(
                f"holds the policy of another problem, in which the {labels.describe(place)} "
                f"is number {saved.index(name)}, and not number {place}"
            )


def _check_shapes(problem: StoppingProblem, approximation: Approximation, stages: list[Stage]) -> None:
    """Kernels do not check their indices. `archive` reports these errors as damage."""
    n_states = problem.hmm.n_states
    if approximation.channel.table.shape[1] != n_states or approximation.baseline.values.shape != (n_states,):
        raise ValueError("the tables are for other states")
    if len(stages) != problem.chances - 1:
        raise ValueError("a stage is missing")
    for stage in stages:
        vectors = stage.alpha_vectors
        shaped = len(vectors) > 0 and vectors.shape == stage.filed.shape == (len(vectors), n_states)
        if not (shaped and vectors.dtype == np.float32 and vectors.flags.carray):
            raise ValueError("the alpha vectors are for other states")


def _from_version_1(problem: StoppingProblem, content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 held whole values, knew its problem by the fingerprint alone, and listed beliefs by other keys."""
    identity = _identity(problem) | {"fingerprint": content.pop("fingerprint")}
    _check_owner(problem, identity)
    exact = solve_exactly(problem, Channel.of(**content["channel"])) if content["bound"]["exact"] else None
    for index, stage in enumerate(content["stages"]):
        stage["alpha_vectors"] = stage.pop("vectors")
        stage["listed"] = exact.tables[index] if exact else None
    n_states = problem.hmm.n_states
    return content | {
        "identity": identity,
        "baseline": {"values": np.zeros(n_states), "unit": 1.0},
        "precision": {"coarseness": 1.0 if n_states > 64 else 1e-7, "resolution": np.inf},
        "effort": 1.0,
    }
