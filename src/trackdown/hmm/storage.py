"""A model's parts as plain data: for files, and from hmmlearn."""

from typing import Any

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.hmm.chains.chain import Chain
from trackdown.hmm.emissions.base import Emission, Family
from trackdown.hmm.emissions.categorical import Categorical
from trackdown.hmm.emissions.full_gaussian import FullGaussian
from trackdown.hmm.emissions.gaussian import Gaussian
from trackdown.hmm.emissions.given import LogLikelihoods
from trackdown.hmm.emissions.poisson import Poisson
from trackdown.hmm.emissions.sensors import Sensors

FORMAT = "HMM", 2
# Version 2 counts the free parameters, and its emissions may have shared variances and named columns.
MIGRATIONS = [lambda content: content | {"free_parameters": None}]

# These keys are written to files, so they stay even if a class is renamed.
_KINDS: dict[str, type[Emission]] = {
    "categorical": Categorical,
    "gaussian": Gaussian,
    "full gaussian": FullGaussian,
    "poisson": Poisson,
    "log-likelihoods": LogLikelihoods,
    "sensors": Sensors,
}


def describe(start: Floats, chain: Chain, emission: Emission, states: Labels) -> dict[str, Any]:
    """What a file holds of a model."""
    return {
        "start": start,
        "transition": [chain.matrix(step) for step in range(chain.n_matrices)] if chain.varying else chain.matrix(),
        "emission": _describe(emission),
        "states": states.given(),
    }


def restore(content: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `HMM`, from what `describe` returned."""
    return content | {"emission": _restore(**content["emission"])}


def _describe(emission: Emission) -> dict[str, Any]:
    kind = next((name for name, known in _KINDS.items() if type(emission) is known), None)
    if kind is None:
        raise InputError(f"{type(emission).__name__} emissions are code, and cannot be saved")
    arguments: dict[str, Any] = (
        emission.arguments() if isinstance(emission, Family) else {"n_states": emission.n_states}
    )
    if kind == "sensors":
        arguments = {name: _describe(part) for name, part in arguments.items()}
    return {"kind": kind, "arguments": arguments}


def _restore(kind: str, arguments: dict[str, Any]) -> Emission:
    if kind == "sensors":
        arguments = {name: _restore(**part) for name, part in arguments.items()}
    return _KINDS[kind](**arguments)


def from_hmmlearn(model: Any) -> dict[str, Any]:
    """The arguments of `HMM` for a fitted hmmlearn model."""
    kinds = {base.__name__ for base in type(model).__mro__}
    emission: Emission
    try:
        if "CategoricalHMM" in kinds:
            emission = Categorical(model.emissionprob_)
        elif "PoissonHMM" in kinds:
            emission = Poisson(model.lambdas_)
        elif "GaussianHMM" in kinds and model.covariance_type in ("diag", "spherical"):
            emission = Gaussian(model.means_, _variances(model))
        elif "GaussianHMM" in kinds:
            emission = FullGaussian(model.means_, model._covars_)
        else:
            raise InputError(f"cannot convert a {type(model).__name__}; only categorical, Gaussian and Poisson models")
        return {"start": model.startprob_, "transition": model.transmat_, "emission": emission}
    except AttributeError as error:
        raise InputError(f"the hmmlearn model is not fitted: it has no {str(error.name).lstrip('_')}") from None


def _variances(model: Any) -> Floats:
    """Read privately: the public `covars_` needs a fit to have run, and after a spherical one has too many matrices."""
    variances: Floats = np.reshape(model._covars_, (len(model.means_), -1))
    is_spherical = model.covariance_type == "spherical" and (variances == variances[:, :1]).all()
    return variances[:, :1] if is_spherical else variances
