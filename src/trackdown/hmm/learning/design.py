"""What a user asks of a model besides its families: covariates, autoregression and shared parameters."""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from trackdown.core.errors import InputError
from trackdown.core.reading import checks
from trackdown.hmm.emissions.base import Emission, Family, blocks_of
from trackdown.hmm.emissions.continuous import NormalLaw
from trackdown.hmm.emissions.gaussian import Gaussian
from trackdown.hmm.emissions.law import Law
from trackdown.hmm.emissions.ranges import REAL
from trackdown.hmm.learning.problem import Model
from trackdown.hmm.model import HMM
from trackdown.hmm.reading.containers import is_collection
from trackdown.hmm.reading.rows import Table
from trackdown.hmm.regression.covariates import covariates_in, term_names
from trackdown.hmm.regression.logits import Logits
from trackdown.hmm.regression.model import RegressionHMM
from trackdown.hmm.regression.parts import Name, key_of, parts_of, with_each
from trackdown.hmm.regression.regression import Regression

# One column's name, or a list of them.
Names: TypeAlias = Hashable | Iterable[Hashable]
MeanCovariates: TypeAlias = Names | Mapping[str, Names]
Form: TypeAlias = Literal["hamilton", "plain"]

_MOST_HISTORIES, _MOST_BELIEFS = 2048, 50_000_000


@dataclass(frozen=True)
class Design:
    """The options of `fit` and `learn` that change the model's form."""

    covariates: tuple[Hashable, ...]
    mean_covariates: tuple[Hashable, ...] | dict[str, tuple[Hashable, ...]]
    order: int
    memory: int
    shared: tuple[str, ...]
    stationary: bool

    @classmethod
    def of(
        cls, covariates: Names, of_means: MeanCovariates, order: int, form: Form, shared: Names, stationary: bool
    ) -> "Design":
        """From a user's arguments."""
        if form not in ("hamilton", "plain"):
            raise InputError(f"form must be 'hamilton' or 'plain', not {form!r}")
        order = checks.whole_number(order, "order", least=0)
        means: Any = {k: _names(v) for k, v in of_means.items()} if isinstance(of_means, Mapping) else _names(of_means)
        memory = order if form == "hamilton" else 0
        return cls(_names(covariates), means, order, memory, tuple(map(str, _names(shared))), bool(stationary))

    @property
    def all_covariates(self) -> list[Hashable]:
        """The names of the columns that it takes as covariates."""
        means = self.mean_covariates
        return [*self.covariates, *(sum(means.values(), ()) if isinstance(means, dict) else means)]

    @property
    def regresses(self) -> bool:
        """Whether it needs a `RegressionHMM`."""
        return bool(self.order or self.all_covariates)

    def applied(self, model: Model, table: Table | None, columns: tuple[Hashable, ...]) -> Model:
        """`model` in this form, with no effect yet of any covariate or lag. `columns` are the observed ones."""
        if self.regresses:
            assert table is not None
            model = self._regressed(model, table, columns)
        emission = _sharing(model.emission, self.shared)
        if isinstance(model, RegressionHMM):
            is_stationary = self.stationary or model.is_stationary
            return model._with(None if is_stationary else model.start, model.coefficients, emission)
        if emission is model.emission:
            return model
        shared = HMM(model.start, model.chain, emission, states=model.states)
        shared._free_parameters |= {name: model._free_parameters[name] for name in ("start", "transition")}
        return shared

    def _regressed(self, model: Model, table: Table, columns: tuple[Hashable, ...]) -> RegressionHMM:
        if isinstance(model, RegressionHMM):
            raise InputError("the model has its own covariates and order; leave those options out")
        if model.chain.varying:
            raise InputError("a time-varying chain can have no covariates or autoregression; give it one matrix")
        if both := [name for name in self.all_covariates if name in columns]:
            raise InputError(f"{both[0]!r} is observed, so it cannot be a covariate; for its past values, add a column")
        histories = model.n_states ** (min(self.memory, 64) + 1)
        if self.memory and (histories > _MOST_HISTORIES or histories * table.rows.bounds[-1] > _MOST_BELIEFS):
            raise InputError(
                f"Hamilton's form follows all {model.n_states}^{self.memory + 1} histories of the states at every "
                "step, which are too many; lower `order`, or pass `form='plain'`"
            )
        if self.order >= table.rows.lengths.max():
            raise InputError(f"no sequence has more steps than the order, {self.order}; lower it")
        covariates = covariates_in(table, self.covariates)
        if "intercept" in (terms := term_names(covariates)):
            raise InputError("a covariate cannot be called 'intercept'; rename it")
        coefficients = Logits(model.chain.matrix(), len(terms)).as_array()
        emission = self._with_regressions(model.emission, table)
        return RegressionHMM(
            model.start, coefficients, emission, states=model.states, covariates=covariates, columns=columns
        )

    def _with_regressions(self, emission: Emission, table: Table) -> Emission:
        laws = {name: _law_with_a_mean(part) for name, part in parts_of(emission).items()}
        wanted, lagged = self._covariates_by_part(laws), self._lagged_parts(laws)

        def regressed(name: Name, part: Emission) -> Emission:
            if (law := laws[name]) is None or not (wanted.get(name) or name in lagged):
                return part
            order = self.order if name in lagged else 0
            return Regression(law, covariates_in(table, wanted.get(name, ())), order, self.memory)

        return with_each(emission, regressed)

    def _covariates_by_part(self, laws: dict[Name, Law | None]) -> Mapping[Any, tuple[Hashable, ...]]:
        """A list serves each part that has a mean. An angle has none to speak of, unless it is named or alone."""
        given, able = self.mean_covariates, [name for name, law in laws.items() if law]
        if given and not able:
            raise InputError("for `mean_covariates`, give each column its own family, of one number with a mean")
        if not isinstance(given, dict):
            linear = [name for name, law in laws.items() if law and law.support != "angle"]
            return dict.fromkeys(linear or able, given)
        if able == [None]:
            raise InputError("the emission has only one family, so give `mean_covariates` as a list")
        if unknown := [name for name in given if name not in able]:
            raise InputError(f"{unknown[0]!r} is no column with a mean; choose from {', '.join(map(repr, able))}")
        return given

    def _lagged_parts(self, laws: dict[Name, Law | None]) -> list[Name]:
        if not self.order:
            return []
        real = [n for n, law in laws.items() if law and law.support == "real" and _mean_range(law) is REAL]
        if not real:
            raise InputError(
                "autoregression needs a family of one real number, such as Gaussian; give each column its own family, "
                "or add the earlier values as a column and name it in `mean_covariates`"
            )
        if self.memory and (others := [name for name in laws if name not in real]):
            raise InputError(f"Hamilton's form needs real numbers, which {others[0]!r} is not; pass `form='plain'`")
        return real


def _names(given: Any) -> tuple[Hashable, ...]:
    names = () if given is None else list(given) if is_collection(given) or isinstance(given, set) else [given]
    if isinstance(given, Mapping) or np.ndim(given) > 1 or not all(isinstance(name, Hashable) for name in names):
        raise InputError("give covariates and shared parameters by name; a covariate is a column of the observations")
    return tuple(dict.fromkeys(names))


def _law_with_a_mean(part: Emission) -> Law | None:
    """A subclass of `Gaussian` or `Poisson` has none, since it may have changed the likelihood."""
    law = part._as_law() if isinstance(part, Family) and blocks_of(part) else None
    return law if law and law.mean_parameter else None


def _mean_range(law: Law) -> object:
    return law._ranges[str(law.mean_parameter)]


def _sharing(emission: Emission, names: tuple[str, ...]) -> Emission:
    for name in names:
        if not isinstance(emission, Family):
            raise InputError(f"{type(emission).__name__} emissions have no parameter {name!r} to share")
        if re.fullmatch(r"(.*\.)?means?", name):
            name = name.removesuffix("s")
            emission = with_each(emission, lambda sensor, part, key=name: _able_to_share(sensor, part, key))  # type: ignore[misc]
        assert isinstance(emission, Family)
        emission = emission._sharing(_regressions_keys(name, emission) or {name})
    return emission


def _able_to_share(sensor: Name, part: Emission, key: str) -> Emission:
    """A `Gaussian` has a mean for each state, and its law need not."""
    is_meant = isinstance(part, Gaussian) and key in ("mean", key_of(sensor, "mean"))
    return (_law_with_a_mean(part) if is_meant else None) or part


def _regressions_keys(name: str, emission: Emission) -> set[str]:
    """The name "ar" stands for every lag, and a covariate's name for its slopes. Either may follow a sensor's."""
    found = set()
    for sensor, part in parts_of(emission).items():
        if isinstance(part, Regression):
            groups = {str(each.name): [f"{part._mean}.{term}" for term in each.terms] for each in part.covariates}
            groups["ar"] = [f"ar{k + 1}" for k in range(part.order)]
            groups |= {"variance": ["sd"], "variances": ["sd"]} if isinstance(part.law, NormalLaw) else {}
            for group, slopes in groups.items():
                if name in (group, key_of(sensor, group)):
                    found |= {key_of(sensor, slope) for slope in slopes}
    return found
