"""When to stop watching a hidden Markov model, and what to do then."""

from collections.abc import Hashable, Iterable, Sized
from functools import cached_property

import numpy as np
from scipy import sparse

from trackdown.core.arrays import CSR, Floats, Ints, Seed, Sparse, frozen
from trackdown.core.display.words import counted
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.reading import checks, inputs
from trackdown.core.storage import archive
from trackdown.hmm import HMM, Evidence
from trackdown.hmm.reading.containers import Observations
from trackdown.pomdp.stopping.bounds.full_information import FullInformation
from trackdown.pomdp.stopping.planning.search import best_stops

# Variances of rewards must not overflow.
_LARGEST_REWARD = 1e150


class StoppingProblem:
    """Watch a hidden Markov model, and at one of a few chances stop and take one action.

    Waiting brings one more observation and the next chance. At the last chance the agent must stop.

    Parameters
    ----------
    hmm
        The model to watch. It has one transition matrix for all steps.
    rewards : (states, actions), dense or sparse
        What each action pays in the state of the latest observation. A frame or a mapping is read by its labels.
    readings
        The number of observations before the first chance.
    chances
        The number of chances to stop.
    waiting_cost
        What each wait takes from the reward. Values and bounds are net of it.
    actions
        The actions' names. By default they are the labels of `rewards`, or else 0, 1, 2 and so on.
    """

    def __init__(
        self,
        hmm: HMM,
        rewards: inputs.TableLike,
        *,
        readings: int = 1,
        chances: int,
        waiting_cost: float = 0.0,
        actions: Iterable[Hashable] | None = None,
    ) -> None:
        if not isinstance(hmm, HMM):
            raise InputError(f"a stopping problem watches an HMM, not a {type(hmm).__name__}")
        if hmm.chain.varying:
            raise InputError("optimal stopping needs one transition matrix for all steps")
        labels = None
        if (names := inputs.agreed_names("action", actions, inputs.names_on(rewards, 1))) is not None:
            names = list(names)
            labels = Labels("action", len(names), names)
        self._hmm = hmm
        self._rewards = frozen(sparse.csr_array(inputs.table(rewards, hmm.states, labels, "rewards")))
        if not (np.abs(self._rewards.data) <= _LARGEST_REWARD).all():
            raise InputError(f"rewards must be finite, and at most {_LARGEST_REWARD:g} in size")
        self._actions = Labels("action", self._rewards.shape[1], labels)
        self._readings = checks.whole_number(readings, "readings")
        self._chances = checks.whole_number(chances, "chances")
        if not isinstance(waiting_cost, int | float | np.number) or not 0 <= float(waiting_cost) <= _LARGEST_REWARD:
            raise InputError(f"waiting_cost must be a number from 0 to {_LARGEST_REWARD:g}, not {waiting_cost!r:.60}")
        self._waiting_cost = float(waiting_cost)

    @property
    def hmm(self) -> HMM:
        """The model that is watched."""
        return self._hmm

    @property
    def rewards(self) -> Sparse:
        """What each action pays in each state, as a sparse (states, actions) table."""
        return self._rewards

    @property
    def actions(self) -> Labels:
        """The actions' names."""
        return self._actions

    @property
    def readings(self) -> int:
        """The number of observations before the first chance."""
        return self._readings

    @property
    def chances(self) -> int:
        """The number of chances to stop."""
        return self._chances

    @property
    def waiting_cost(self) -> float:
        """What each wait takes from the reward."""
        return self._waiting_cost

    @property
    def steps(self) -> int:
        """The number of observations in a run that waits until its last chance."""
        return self.readings + self.chances - 1

    @property
    def batch_size(self) -> int:
        """How many runs to give `beliefs` at a time, so that it needs some tens of megabytes."""
        return max(1, min(1024, 2**21 // (self.steps * self.hmm.n_states)))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the model, to name a cache by. The emission enters by its likelihoods of a fixed sample."""
        tables = self.hmm.start[None], self.hmm.chain.matrix(), self.rewards, self._probes.relative()
        cost = f" {self.waiting_cost!r}" if self.waiting_cost else ""
        return archive.fingerprint(f"{self.readings} {self.chances}{cost}", *tables)

    def best_stops(self, beliefs: inputs.TableLike) -> tuple[Ints, Floats]:
        """Find the best action to stop with.

        Parameters
        ----------
        beliefs : (n, states)

        Returns
        -------
        actions : (n,)
            The index of each belief's best action.
        rewards : (n,)
            Its expected reward.
        """
        return self._best_stops(self._read_beliefs(beliefs))

    def beliefs(self, observations: Observations, *, chances: int | None = None) -> Floats:
        """Filter whole runs.

        Parameters
        ----------
        observations
            The runs, end to end. Each has `steps` observations, or as many as lead up to the last of `chances`.
        chances
            How many chances the runs last. The default is all.

        Returns
        -------
        beliefs : (chances, runs, states)
            The belief at each chance.
        """
        if not isinstance(observations, Sized):
            raise InputError(f"observations must be a list or an array, not a {type(observations).__name__}")
        steps = self._steps_to(chances)
        runs, spare = divmod(len(observations), steps)
        if spare or not runs:
            raise InputError(f"runs have {steps} observations each, so {len(observations)} are not whole runs")
        filtered = self.hmm.filter(observations, np.full(runs, steps)).beliefs.reshape(runs, steps, -1)
        return filtered[:, self.readings - 1 :].transpose(1, 0, 2)

    def sample_beliefs(self, runs: int, rng: Seed, *, chances: int | None = None) -> Floats:
        """Simulate runs, and filter them.

        Parameters
        ----------
        runs
            The number of runs.
        rng
            A seed or a generator.
        chances
            How many chances the runs last. The default is all.

        Returns
        -------
        beliefs : (chances, runs, states)
            The belief at each chance.
        """
        lengths = np.full(checks.whole_number(runs, "runs"), self._steps_to(chances))
        observations = self.hmm.sample(lengths, rng=rng).observations
        return np.ascontiguousarray(self.beliefs(observations, chances=chances))

    def __repr__(self) -> str:
        cost = f", waiting_cost={self.waiting_cost:g}" if self.waiting_cost else ""
        return f"StoppingProblem({self.hmm!r}, readings={self.readings}, chances={self.chances}{cost})"

    @cached_property
    def _reward_rows(self) -> CSR:
        return CSR.of(self.rewards)

    @cached_property
    def _full_information(self) -> FullInformation:
        return FullInformation(self.hmm, self.rewards, self.readings, self.chances, self.waiting_cost)

    @cached_property
    def _probes(self) -> Evidence:
        """The likelihoods of a fixed sample of observations, by which an emission of any kind can be recognised."""
        rng = np.random.default_rng(0)
        return self._sample_evidence(rng.integers(self.hmm.n_states, size=64), rng)

    def _sample_evidence(self, states: Ints, rng: np.random.Generator) -> Evidence:
        """Every state's likelihood of one observation from each of `states`."""
        emission = self.hmm.emission
        return emission.evidence(emission.prepare(emission.sample(states, rng)))

    def _best_stops(self, beliefs: Floats) -> tuple[Ints, Floats]:
        actions = np.empty(len(beliefs), np.intp)
        rewards = np.empty(len(beliefs))
        best_stops(beliefs, self._reward_rows, np.empty(len(self._actions)), actions, rewards)
        return actions, rewards

    def _read_beliefs(self, beliefs: inputs.TableLike) -> Floats:
        return inputs.distributions(beliefs, self.hmm.states, "beliefs")

    def _read_chances(self, chances: int, name: str, *, least: int = 1) -> int:
        if checks.whole_number(chances, name, least=least) > self.chances:
            raise InputError(f"{name} is {chances}, but the problem has {counted(self.chances, 'chance')}")
        return int(chances)

    def _steps_to(self, chances: int | None) -> int:
        return self.steps if chances is None else self.readings + self._read_chances(chances, "chances") - 1
