"""Read and write a belief by variable."""

from collections.abc import Hashable, Mapping

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import inputs
from trackdown.core.reading.inputs import VectorLike
from trackdown.pomdp.factored.variables import Space, combinations
from trackdown.pomdp.model import POMDP


def marginals(model: POMDP, belief: VectorLike | None = None) -> dict[str, dict[Hashable, float]]:
    """The distribution of each state variable.

    Parameters
    ----------
    model
        One built by `Factored`, or read from a POMDPX file.
    belief : (states,) probabilities, optional
        By default the start.

    Returns
    -------
    dict
        For each variable's name, the probabilities of its possible values. They lack that of the state "end".
    """
    space = _space(model)
    joint = (model.start if belief is None else model._belief(belief))[: space.size]
    held = np.flatnonzero(joint)
    found = {}
    for variable in space.variables:
        probabilities = np.bincount(space.position(variable, held), joint[held])
        found[variable.name] = {variable.values[k]: float(probabilities[k]) for k in np.flatnonzero(probabilities)}
    return found


def belief(
    model: POMDP, values: Mapping[str, Hashable | VectorLike] | None = None, /, **named: Hashable | VectorLike
) -> Floats:
    """A belief that is given by variable.

    Parameters
    ----------
    model
        One built by `Factored`, or read from a POMDPX file.
    values, **named
        For some state variables a value, ``{value: probability}``, or a list of probabilities. These are independent of
        each other, and of the rest, which are distributed as at the start.

    Returns
    -------
    (states,) array
    """
    space = _space(model)
    names = Labels("state variable", len(space.variables), [each.name for each in space.variables])
    joint = model.start[: space.size]
    for name, given in {**(values or {}), **named}.items():
        variable = space.variables[names.index(name)]
        own = inputs.distribution({given: 1} if np.isscalar(given) else given, variable.values, name)  # type: ignore[arg-type]
        others = joint.reshape(-1, variable.size, space.strides[variable]).sum(axis=1, keepdims=True)
        joint = (others * own[:, None]).ravel()
    return np.append(joint, np.zeros(model.n_states - space.size))


def _space(model: POMDP) -> Space:
    if not isinstance(model, POMDP) or (names := combinations(model.states)) is None:
        raise InputError("this takes a POMDP with variables: one built by Factored, or read from a POMDPX file")
    return names.space
