"""A model's parts as plain data: for files, and from hmmlearn."""

from typing import Any

import numpy as np

from trackdown.core.arrays import Floats
from trackdown.core.errors import InputError
from trackdown.hmm.emissions.base import Emission, Family
from trackdown.hmm.emissions.categorical import Categorical
from trackdown.hmm.emissions.continuous import NormalLaw
from trackdown.hmm.emissions.counts import PoissonLaw
from trackdown.hmm.emissions.full_gaussian import FullGaussian
from trackdown.hmm.emissions.gaussian import Gaussian
from trackdown.hmm.emissions.given import LogLikelihoods
from trackdown.hmm.emissions.law import Law
from trackdown.hmm.emissions.mixture import GaussianMixture
from trackdown.hmm.emissions.multinomial import Multinomial
from trackdown.hmm.emissions.names import FAMILIES
from trackdown.hmm.emissions.normal import covariance_form
from trackdown.hmm.emissions.poisson import Poisson
from trackdown.hmm.emissions.sensors import Sensors

FORMAT = "HMM", 2
# Version 2 counts the free parameters, and its emissions may have shared variances and named columns.
MIGRATIONS = [lambda content: content | {"free_parameters": None}]

# These keys are written to files, so they stay even if a class is renamed.
_KINDS: dict[str, type[Emission]] = {
    **{name.replace("-", " "): family for name, family in FAMILIES.items()},
    "normal law": NormalLaw,
    "poisson law": PoissonLaw,
    "log-likelihoods": LogLikelihoods,
    "sensors": Sensors,
}


def describe_emission(emission: Emission) -> dict[str, Any]:
    """What a file holds of an emission. Of a user's `Law`, that is its name, its ranges and its arguments."""
    family = type(emission)
    kind = next((name for name, known in _KINDS.items() if family is known), None)
    if kind is None and isinstance(emission, Law):
        law = {"module": family.__module__, "name": family.__name__, "ranges": dict(emission.ranges)}
        return {"kind": "law", "arguments": emission.arguments(), "law": law}
    if kind is None:
        raise InputError(f"{family.__name__} emissions are code, and cannot be saved; a subclass of Law can")
    arguments: dict[str, Any] = (
        emission.arguments() if isinstance(emission, Family) else {"n_states": emission.n_states}
    )
    if kind == "sensors":
        arguments = {name: describe_emission(part) for name, part in arguments.items()}
    return {"kind": kind, "arguments": arguments}


def restore_emission(content: dict[str, Any]) -> Emission:
    """The emission, from what `describe_emission` returned."""
    kind, arguments = content["kind"], content["arguments"]
    if kind == "law":
        return _defined_law(**content["law"])(**arguments)
    if kind == "sensors":
        arguments = {name: restore_emission(part) for name, part in arguments.items()}
    if kind not in _KINDS:
        raise InputError(f"has emissions of the kind {kind!r}, which this trackdown does not know; upgrade it")
    return _KINDS[kind](**arguments)


def _defined_law(module: str, name: str, ranges: dict[str, str]) -> type[Law]:
    """The user's class, among those that the program has defined already. A file never causes an import."""
    named = [law for law in _descendants(Law) if law.__name__ == name and law not in _KINDS.values()]
    # A notebook may have defined it several times, and then the last one counts.
    by_module = {law.__module__: law for law in named}
    if not by_module:
        raise InputError(f"needs the family {name!r}, which was in {module!r}; define or import that class first")
    if module not in by_module and len(by_module) > 1:
        raise InputError(f"needs the family {name!r} of {module!r}, not of {' or '.join(by_module)}; import that one")
    law = by_module.get(module, named[-1])
    if dict(getattr(law, "ranges", {})) != ranges:
        raise InputError(f"needs a family {name!r} with the ranges {ranges}, and the one that is defined has others")
    return law


def _descendants(parent: type[Law]) -> list[type[Law]]:
    return [law for child in parent.__subclasses__() for law in (child, *_descendants(child))]


def from_hmmlearn(model: Any) -> dict[str, Any]:
    """The arguments of `HMM` for a fitted hmmlearn model."""
    kinds = {base.__name__ for base in type(model).__mro__}
    emission: Emission
    try:
        if "CategoricalHMM" in kinds:
            emission = Categorical(model.emissionprob_)
        elif "PoissonHMM" in kinds:
            emission = Poisson(model.lambdas_)
        elif "GaussianHMM" in kinds and covariance_form(model.covariance_type) in ("full", "tied"):
            emission = FullGaussian(model.means_, model._covars_)
        elif "GaussianHMM" in kinds:
            emission = Gaussian(model.means_, _variances(model))
        elif "GMMHMM" in kinds:
            emission = GaussianMixture(model.weights_, model.means_, model.covars_, covariance=model.covariance_type)
        elif "MultinomialHMM" in kinds:
            # After a fit without `n_trials`, that holds each step's total.
            trials = model.n_trials if np.ndim(model.n_trials) == 0 else None
            emission = Multinomial(model.emissionprob_, trials=trials)
        else:
            raise InputError(
                f"cannot convert a {type(model).__name__}; "
                "only categorical, Gaussian, Gaussian mixture, multinomial and Poisson models"
            )
        return {"start": model.startprob_, "transition": model.transmat_, "emission": emission}
    except AttributeError as error:
        raise InputError(f"the hmmlearn model is not fitted: it has no {str(error.name).lstrip('_')}") from None


def _variances(model: Any) -> Floats:
    """Read privately: the public `covars_` needs a fit to have run, and after a spherical one has too many matrices."""
    variances: Floats = np.reshape(model._covars_, (len(model.means_), -1))
    is_spherical = model.covariance_type == "spherical" and (variances == variances[:, :1]).all()
    return variances[:, :1] if is_spherical else variances
