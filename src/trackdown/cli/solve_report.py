"""What ``trackdown solve`` has found: in words for people, and in fields for programs."""

import textwrap
from collections.abc import Hashable
from typing import Any

from trackdown import mdp, pomdp
from trackdown.cli import terminal
from trackdown.core.display.words import columns, counted, printable
from trackdown.core.numerics.estimates import Estimate

_MOST_ROWS = 100
_ASCII_LINES = str.maketrans("├└│─", "|`|-")
_STOPS = {
    "gap": "The search reached the gap after {seconds}.",
    "time": "The time ran out after {seconds}. More --seconds would narrow the bounds.",
    "memory": "The memory ran out after {seconds}. More --megabytes would narrow the bounds.",
    "depth": "The search could look no further ahead after {seconds}. With a --horizon it would.",
    "precision": "Rounding allows no closer bounds. The search took {seconds}.",
    "interrupt": "The search was interrupted after {seconds}.",
}


class Report:
    """Gathers results, and prints them all at once."""

    def __init__(self) -> None:
        self._fields: dict[str, Any] = {}
        self._summary: list[str] = []
        # Each is some sentences, and the table or tree that they introduce.
        self._sections: list[tuple[str, str]] = []
        self._costs = False

    def print(self, as_json: bool) -> None:
        """Sentences are wrapped to fit a terminal. Tables and trees never are."""
        if as_json:
            terminal.print_json(self._fields)
            return
        lines = [_wrapped(sentence) for sentence in self._summary]
        for introduction, body in self._sections:
            lines += ["", _wrapped(introduction), "", body]
        text, encoding = "\n".join(lines), terminal.out.encoding
        if not encoding.startswith("utf"):
            text = text.translate(_ASCII_LINES).encode(encoding, "backslashreplace").decode(encoding)
        print(text)

    def add_mdp(
        self, model: mdp.MDP, solution: mdp.Solution | mdp.FiniteSolution, gap: float, horizon: int | None
    ) -> None:
        """All there is to say of an MDP."""
        self._costs = model.costs
        value, bound = float(model.start @ solution.values), solution.error_bound
        policy = [solution(state) for state in model.states]
        firsts = {action for action, share in zip(policy, model.start, strict=True) if share}
        first = firsts.pop() if len(firsts) == 1 else None
        self._fields |= {"lower": value - bound, "upper": value + bound, "converged": 2 * bound <= gap}
        self._fields |= {"states": list(model.states), "values": solution.values.tolist(), "policy": policy}
        self._fields["first_action"] = first

        chosen = "it depends on the state that you start in" if firsts else _action(model, first)
        self._summary += [
            f"First action: {chosen}",
            self._optimum(value - bound, value + bound, model.discount, horizon),
        ]
        if 2 * bound > gap:
            self._summary.append("The bounds are further apart than --gap asks for.")
        # A value that cannot be told from 0 is shown as 0.
        shown = zip(model.states, solution.values[:_MOST_ROWS], policy, strict=False)
        rows = [
            [printable(state), _number(worth if abs(worth) > min(bound, gap) else 0), printable(action)]
            for state, worth, action in shown
        ]
        table = _table(["State", self._worth.capitalize(), "Action"], rows, model.n_states, numbers=(1,))
        when = f", with {counted(horizon, 'step')} to go" if horizon else ""
        self._sections.append((f"The best action in each state{when}:", table))

    def add_bounds(self, model: pomdp.POMDP, solution: pomdp.Solution, horizon: int | None) -> None:
        """What the search of a POMDP has proved, and why it stopped."""
        self._costs = model.mdp.costs
        self._fields |= {
            name: getattr(solution, name) for name in ("lower", "upper", "converged", "stopped_by", "seconds")
        }
        self._fields["values"] = "cost" if self._costs else "reward"
        self._summary += [
            self._optimum(solution.lower, solution.upper, model.discount, horizon),
            f"This policy {self._is_sure_of} {_number(solution.upper if self._costs else solution.lower)} on average.",
            _STOPS[solution.stopped_by].format(seconds=f"{solution.seconds:,.2f} seconds"),
        ]

    def add_first_action(self, model: pomdp.POMDP, firsts: list[Hashable]) -> None:
        """One for each of the model's openings. It comes before all else."""
        is_settled = len(set(firsts)) == 1
        self._fields["first_action"] = firsts[0] if is_settled else None
        if is_settled:
            self._summary.insert(0, f"First action: {_action(model, firsts[0])}")
            return
        self._summary.insert(0, "First action: it depends on what is seen at the start")
        pairs = list(zip(model.openings.names, firsts, strict=True))
        self._fields["first_actions"] = [{"seen": seen, "action": action} for seen, action in pairs]
        rows = [[printable(seen), printable(action)] for seen, action in pairs[:_MOST_ROWS]]
        self._sections.append(("The first action in each case:", _table(["Seen", "Action"], rows, len(pairs))))

    def add_simulation(self, earned: Estimate) -> None:
        """The mean of many runs."""
        self._fields |= {"simulated": earned.mean, "simulated_margin": earned.margin}
        runs, verb = counted(earned.count, "simulated run"), "cost" if self._costs else "earned"
        margin = f" on average, give or take {earned.margin:.2g} (95% confidence)" if earned.count > 1 else ""
        self._summary.append(f"In {runs} it {verb} {_number(earned.mean)}{margin}.")

    def add_action_values(self, policy: pomdp.Policy) -> None:
        """Those at the start; or after the likeliest thing to be seen there, if there are several."""
        openings = policy.model.openings
        seen = openings.names[openings.probabilities.argmax()]
        values = policy.action_values(openings.belief(seen))
        self._fields["action_values"] = [{"action": action, "value": value} for action, value in values.items()]
        rows = [[printable(action), _number(value)] for action, value in values.items()]
        introduction = f"With each first action, and this policy after it, a run {self._is_sure_of} this on average:"
        if len(openings) > 1:
            self._fields["action_values_seen"] = seen
            introduction = f"Say that {printable(seen)} is seen at the start. {introduction}"
        self._sections.append((introduction, columns([["Action", self._worth.capitalize()], *rows], numbers=(1,))))

    def add_sample_run(self, run: pomdp.SampleRun) -> None:
        """One run."""
        steps = [{name: value for name, value in step._asdict().items() if name != "belief"} for step in run.steps]
        self._fields["sample_run"] = {"steps": steps, "total": run.total, "ended": run.ended}
        self._sections.append(("One run. The policy knows only its belief, and never sees the state:", str(run)))

    def add_tree(self, tree: pomdp.PolicyTree) -> None:
        """The first steps."""
        self._fields["tree"] = _tree_fields(tree)
        introduction = (
            "The first steps. Each branch has what is observed and how likely that is, the next action, and the "
            f"{self._worth} that the policy is sure of from there:"
        )
        self._sections.append((introduction, str(tree)))

    def add_controller(self, small: pomdp.SmallController, solution: pomdp.Solution, allowed: float) -> None:
        """A small controller, with how far it can be from the optimum."""
        nodes = [
            {"action": action, "next": [{"observation": seen, "node": to} for seen, to in successors.items()]}
            for action, successors in zip(small.actions, small.successors, strict=True)
        ]
        self._fields["controller"] = {
            "nodes": nodes,
            "starts": [{"seen": seen, "node": node} for seen, node in small.starts.items()],
            "value": small.value,
            "loss": small.loss,
            "converged": small.converged,
        }
        size, within = counted(len(small), "node"), f"within a loss of {allowed:.3g}"
        found = f"The smallest controller found {within} has {size}."
        if not small.converged:
            found = f"No controller was found {within}. The best has {size}, and loses {small.loss:.3g}."
        shortfall = max(small.value - solution.lower if self._costs else solution.upper - small.value, 0)
        worth = f"It {'costs' if self._costs else 'earns'} {_number(small.value)} on average"
        margin = f" by more than {shortfall:.3g}" if shortfall > 1e-9 * abs(small.value) else ""
        introduction = f"{found} {worth}, and no policy does better{margin}. Begin at the top:"
        self._sections.append((introduction, str(small)))

    @property
    def _worth(self) -> str:
        return "cost" if self._costs else "value"

    @property
    def _is_sure_of(self) -> str:
        return "costs at most" if self._costs else "earns at least"

    def _optimum(self, lower: float, upper: float, discount: float, horizon: int | None) -> str:
        best = "least possible cost" if self._costs else "best possible reward"
        terms = [f"over {counted(horizon, 'step')}"] if horizon else []
        terms.append(f"at a discount of {discount:g}" if discount < 1 else "with no discount")
        low, high = _number(lower), _number(upper)
        return f"The {best} {' '.join(terms)} is {low if low == high else f'between {low} and {high}'}."


def _action(model: mdp.MDP | pomdp.POMDP, name: Hashable) -> str:
    return printable(name) if model.actions.named else f"number {name}"


def _table(headers: list[str], rows: list[list[str]], total: int, numbers: tuple[int, ...] = ()) -> str:
    rest = f"\n... and {total - len(rows):,} more; --json prints all" if total > len(rows) else ""
    return columns([headers, *rows], numbers) + rest


def _number(value: float) -> str:
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value + 0.0:,.6g}"


def _wrapped(sentences: str) -> str:
    return (
        textwrap.fill(sentences, terminal.out.width, break_on_hyphens=False) if terminal.out.is_terminal else sentences
    )


def _tree_fields(tree: pomdp.PolicyTree) -> dict[str, Any]:
    names = "observations", "probability", "action", "value", "folded", "folded_probability"
    return {name: getattr(tree, name) for name in names} | {"branches": [_tree_fields(each) for each in tree.branches]}
