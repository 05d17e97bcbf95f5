"""`learn` as a scikit-learn estimator. It needs the extra `sklearn`."""

from collections.abc import Hashable
from typing import Self

from trackdown.core.arrays import Floats, Ints, Seed
from trackdown.core.extras import needs_extra
from trackdown.hmm.diagnostics.stepwise import Stepwise
from trackdown.hmm.emissions.gaussian import Gaussian
from trackdown.hmm.learning.design import Form, MeanCovariates, Names
from trackdown.hmm.learning.posing import Method
from trackdown.hmm.learning.restarts import learn
from trackdown.hmm.learning.starts import Families
from trackdown.hmm.reading.containers import Observations

with needs_extra("sklearn"):
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.utils import Tags
    from sklearn.utils.validation import check_is_fitted


class HMMEstimator(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A hidden Markov model for `Pipeline`, `cross_val_score` and `GridSearchCV`.

    The rows of `X` are steps, so a splitter must not shuffle them. For several sequences, give `by`, and keep each
    whole with `GroupKFold`.

    Parameters
    ----------
    n_states : int
    emission, by, covariates, mean_covariates, order, form, shared, stationary, prior, method, restarts
        As for `learn`. `by` names a column or a level of the index.
    random_state : int, optional
        `learn`'s `rng`.

    Attributes
    ----------
    fit_ : Fit
    model_ : HMM or RegressionHMM
    """

    def __init__(
        self,
        n_states: int = 2,
        *,
        emission: Families = Gaussian,
        by: Hashable = None,
        covariates: Names = (),
        mean_covariates: MeanCovariates = (),
        order: int = 0,
        form: Form = "hamilton",
        shared: Names = (),
        stationary: bool = False,
        prior: float = 0.0,
        method: Method = "auto",
        restarts: int = 10,
        random_state: Seed = 0,
    ) -> None:
        self.n_states = n_states
        self.emission = emission
        self.by = by
        self.covariates = covariates
        self.mean_covariates = mean_covariates
        self.order = order
        self.form = form
        self.shared = shared
        self.stationary = stationary
        self.prior = prior
        self.method = method
        self.restarts = restarts
        self.random_state = random_state

    def fit(self, X: Observations, y: object = None) -> Self:
        """Learn the model from `X`, and return the estimator. `y` is ignored, as by any density estimator."""
        options = self.get_params(deep=False)
        self.fit_ = learn(X, rng=options.pop("random_state"), **options)
        self.model_ = self.fit_.model
        return self

    def predict(self, X: Observations) -> Ints:
        """The index of each row's state on the likeliest path."""
        check_is_fitted(self)
        return self.model_.viterbi(X, by=self.by).path

    def predict_proba(self, X: Observations) -> Floats:
        """The smoothed beliefs, shape (rows, states)."""
        check_is_fitted(self)
        return self.model_.smooth(X, by=self.by).beliefs

    def fit_predict(self, X: Observations, y: object = None) -> Ints:
        """`fit`, and then `predict`."""
        return self.fit(X).predict(X)

    def score(self, X: Observations, y: object = None) -> float:
        """The log-likelihood of `X`, divided by its number of rows."""
        check_is_fitted(self)
        return self.model_.log_likelihood(X, by=self.by) / len(Stepwise.of(self.model_, X, None, self.by).prepared)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
