"""Put the states in an order that does not depend on the start from which they were found."""

import numpy as np

from trackdown.core.arrays import Floats, Ints
from trackdown.hmm.emissions.base import Emission, Family, blocks_of
from trackdown.hmm.emissions.law import Law
from trackdown.hmm.learning.problem import UNKNOWN, Model, Problem
from trackdown.hmm.model import HMM
from trackdown.hmm.regression.histories import latest
from trackdown.hmm.regression.model import RegressionHMM
from trackdown.hmm.regression.parts import parts_of
from trackdown.hmm.regression.regression import law_of


def by_first_mean(model: Model) -> Model:
    """With the states in rising order of the first column's mean. Where they share that, the next parameter decides."""
    keys = [key for part in parts_of(model.emission).values() for key in _keys(part)]
    return _reordered(model, np.lexsort(keys[::-1])) if keys else model


def by_labels(model: Model, problem: Problem) -> Model:
    """With the states in the order that best explains the labelled steps."""
    from scipy.optimize import linear_sum_assignment

    assert problem.known is not None
    labelled, n = problem.known != UNKNOWN, model.n_states
    if not labelled.any():
        return model
    logs = latest(np.maximum(model.emission.log_likelihoods(problem.prepared[labelled]), -1e100), n)
    merits = np.zeros((n, n))
    np.add.at(merits, problem.known[labelled], logs)
    return _reordered(model, linear_sum_assignment(merits, maximize=True)[1])


def _keys(part: Emission) -> list[Floats]:
    """A number for each state, from each parameter that has one, and the mean's first."""
    blocks = blocks_of(part) if isinstance(part, Family) else {}
    law = law_of(part)
    mean = law.mean_parameter if isinstance(law, Law) else "means"
    keys = []
    for name in sorted(blocks, key=lambda name: name != mean):
        values, span, axes = blocks[name]
        if list(axes[:1]) != ["state"]:
            continue
        if span == "simplex":
            keys.append(values @ np.arange(values.shape[1], dtype=float))
        elif name == "means" and "weights" in blocks:
            components = np.reshape(np.asarray(values), (*values.shape[:2], -1))[:, :, 0]
            keys.append((blocks["weights"].values * components).sum(axis=1))
        else:
            keys.append(np.reshape(np.asarray(values), (values.shape[0], -1))[:, 0])
    return keys


def _reordered(model: Model, order: Ints) -> Model:
    """State k of the result is the state ``order[k]``, under the name that k had. A family with no blocks is left."""
    emission = model.emission
    if (order == np.arange(len(order))).all() or not isinstance(emission, Family):
        return model
    blocks = blocks_of(emission)
    if not emission.free_parameters().keys() <= blocks.keys():
        return model
    by_state = {name: block.values[order] for name, block in blocks.items() if list(block.axes[:1]) == ["state"]}
    emission = emission._with_values(by_state)
    if isinstance(model, RegressionHMM):
        start = None if model.is_stationary else model.start[order]
        return model._with(start, model.coefficients[:, order][:, :, order], emission)
    other = HMM(model.start[order], model.chain.matrix()[order][:, order], emission, states=model.states)
    other._free_parameters = model._free_parameters
    return other
