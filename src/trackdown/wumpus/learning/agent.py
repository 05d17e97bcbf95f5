"""An agent that tests its rules against the runs that it plays."""

import logging
from functools import lru_cache
from typing import Any

from trackdown.core.running.progress import Progress, silent
from trackdown.pomdp import StoppingPolicy
from trackdown.wumpus.agent import Agent, Decision
from trackdown.wumpus.cave import Cave
from trackdown.wumpus.learning.fit import changes, was_enlarged
from trackdown.wumpus.learning.likelihood import Hypothesis, Likelihood
from trackdown.wumpus.learning.recordings import common_cave, readings_in
from trackdown.wumpus.learning.search import DECISIVE, Search
from trackdown.wumpus.percepts import Percept, PerceptLike
from trackdown.wumpus.policies import PolicyName, quick_policy

_log = logging.getLogger(__name__)
# Each test takes all the runs so far, so with doubling they cost twice as much as the last one.
_TESTED_AFTER = [15 * 2**doublings for doublings in range(10)]
# In steps times states: about ten seconds.
_WORK_A_TEST = 2e9


class LearningAgent(Agent):
    """An `Agent` that notices when the server's size, walls or motion are not the ones that it assumes.

    It keeps the last percept of each run, and tests its rules after 15, 30, 60 and so on up to 7,680 runs. When the
    evidence is decisive, it logs what it found and plays on in that cave. If the assumed rules are true, that happens
    in fewer than one match in 1,000. Give it each percept once, in one process.

    Attributes
    ----------
    learned
        The cave that it now plays in, or None while the assumed one stands.
    switches
        How often that has changed.
    """

    def __init__(
        self,
        cave: Cave | None = None,
        policy: PolicyName = "optimal",
        *,
        threshold: float | None = None,
        progress: Progress = silent,
    ) -> None:
        super().__init__(cave, policy, threshold=threshold, progress=progress)
        self.learned: Cave | None = None
        self.switches = 0
        self._runs: list[Percept] = []
        self._found: list[Hypothesis] = []
        self._policies_in_use: dict[Cave, StoppingPolicy] = {}
        self._has_warned = False

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_policies_in_use": {}}

    def decide(self, percept: PerceptLike) -> Decision:
        """The action for a percept, with the numbers behind it. A percept that ends its run is kept as evidence."""
        if not isinstance(percept, Percept):
            percept = Percept.from_json(percept, self.cave, enlarge=True)
        decision = super().decide(percept)
        if decision.opens_portal and len(self._runs) < _TESTED_AFTER[-1]:
            self._runs.append(percept)
            if len(self._runs) in _TESTED_AFTER:
                self._test_rules()
        return decision

    def _read(self, percept: PerceptLike) -> Percept:
        assert isinstance(percept, Percept)
        if self.learned is None:
            return percept
        return Percept(_laid_out_as(self.learned, percept.cave), percept.readings, percept.chances_left)

    def _policy_for(self, cave: Cave) -> StoppingPolicy:
        if cave not in self._policies_in_use:
            may_change = self.learned is not None or was_enlarged(cave, self.cave)
            is_quick = may_change and self._choice[0] == "optimal"
            self._policies_in_use[cave] = quick_policy(cave) if is_quick else super()._policy_for(cave)
        return self._policies_in_use[cave]

    def _report_impossible(self, cave: Cave, steps: tuple[int, ...]) -> None:
        if not self._has_warned:
            self._has_warned = True
            super()._report_impossible(cave, steps)

    def _test_rules(self) -> None:
        assumed = common_cave(self._runs)
        likelihood = Likelihood([readings_in(assumed, run) for run in self._runs])
        search = Search(likelihood, assumed, _WORK_A_TEST)
        search.climb(Hypothesis(_laid_out_as(cave, assumed), lead_in) for cave, lead_in in self._found)
        self._found = [search.best]
        found = search.best.cave if search.evidence >= DECISIVE or was_enlarged(assumed, self.cave) else None
        if found == self.learned:
            return
        self.learned = found
        self.switches += 1
        self._policies_in_use = {}
        self._has_warned = False
        if found is None:
            _log.warning("After %d runs the assumed rules fit again. Playing on by those.", len(self._runs))
        else:
            differences = "; ".join(changes(self.cave or Cave(edition=found.edition), found))
            _log.warning(
                "After %d runs the server's rules differ: %s. Playing on by those.", len(self._runs), differences
            )


@lru_cache(maxsize=64)
def _laid_out_as(learned: Cave, given: Cave) -> Cave:
    """The `given` sensors in the `learned` cave. A microphone that was not seen before may enlarge it."""
    return given.but(
        width=max([learned.width, *(x + 1 for x, _ in given.microphones)]),
        height=max([learned.height, *(y + 1 for _, y in given.microphones)]),
        walls=learned.walls,
        motion=learned.motion,
    )
