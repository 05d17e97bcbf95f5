"""Reaching a goal beside Storm's sound mode, on the MDPs of the PRISM benchmark suite, in CPU time on one thread."""

import time
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from scipy import sparse

from benchmarks.measure import against, best_times, duration, header, row
from trackdown import mdp

# The model, its constants, and its properties.
WORKLOADS = [
    ("consensus/coin4.nm", "K=4", ["steps_min", "disagree"]),
    ("csma/csma3_2.nm", "", ["time_max"]),
    ("firewire/firewire.nm", "delay=36", ["time_max"]),
    ("wlan/wlan4.nm", "COL=0", ["time_max"]),
    ("zeroconf/zeroconf.nm", "reset=false,N=1000,K=4", ["correct_max"]),
]
OTHERS = [
    ("consensus/coin2.nm", "K=2", ["c2", "steps_max"]),
    ("consensus/coin4.nm", "K=2", ["c2", "disagree", "steps_max"]),
    ("consensus/coin6.nm", "K=2", ["disagree", "steps_min"]),
    ("csma/csma2_6.nm", "", ["all_before_min", "some_before", "time_min"]),
    ("csma/csma4_2.nm", "", ["all_before_max", "some_before", "time_max"]),
    ("firewire/firewire.nm", "delay=3", ["time_min", "time_sending"]),
    ("firewire_abst/firewire_abst.nm", "delay=3", ["rounds", "time_min"]),
    ("firewire_dl/firewire_dl.nm", "delay=3,deadline=800", ["deadline"]),
    ("firewire_impl_dl/firewire_impl_dl.nm", "delay=3,deadline=400", ["deadline"]),
    ("wlan/wlan2.nm", "COL=0", ["cost_max", "time_min"]),
    ("wlan/wlan5.nm", "COL=0", ["cost_max", "num_collisions"]),
    ("wlan_dl/wlan_dl1.nm", "deadline=80", ["deadline"]),
    ("zeroconf/zeroconf.nm", "reset=false,N=20,K=2", ["correct_max", "correct_min"]),
    ("zeroconf/zeroconf.nm", "reset=false,N=20,K=6", ["correct_max"]),
    ("zeroconf/zeroconf.nm", "reset=true,N=1000,K=2", ["correct_min"]),
    ("zeroconf_dl/zeroconf_dl.nm", "N=1000,K=1,reset=false,deadline=50", ["deadline_max", "deadline_min"]),
]
# Unlike those above, these played no part in choosing the solver's constants.
HELD_OUT = [
    ("consensus/coin2.nm", "K=16", ["disagree", "steps_max"]),
    ("csma/csma2_4.nm", "", ["all_before_max", "time_max"]),
    ("csma/csma3_4.nm", "", ["some_before", "time_min"]),
    ("firewire_abst/firewire_abst.nm", "delay=36", ["rounds", "time_max"]),
    ("firewire_dl/firewire_dl.nm", "delay=36,deadline=400", ["deadline"]),
    ("wlan/wlan3.nm", "COL=0", ["cost_min", "num_collisions"]),
    ("wlan_dl/wlan_dl2.nm", "deadline=80", ["deadline"]),
    ("zeroconf/zeroconf.nm", "reset=false,N=1000,K=6", ["correct_min"]),
    ("zeroconf_dl/zeroconf_dl.nm", "N=1000,K=1,reset=false,deadline=20", ["deadline_max"]),
]
PRECISION = 1e-6


def run(options):
    if options.prism_benchmarks is None:
        print("Skipped: this needs --prism-benchmarks, and the package stormpy.")
        return
    for workloads in WORKLOADS, OTHERS, HELD_OUT:
        header("Model and property", "States", "trackdown", "Storm", "Lead")
        leads = [
            _compare(Path(options.prism_benchmarks, "models/mdps", model), constants, name)
            for model, constants, names in workloads
            for name in names
            if options.only in f"{model} {name}"
        ]
        if leads:
            row("Geometric mean", "", "", "", against(geometric_mean(leads), 2))


def _compare(path, constants, name):
    import stormpy

    program = stormpy.parse_prism_program(str(path))
    text = next(line for line in path.with_name(f"{name}.pctl").read_text().splitlines() if "=?" in line)
    program, (question,) = stormpy.instantiate_constants(program, constants, stormpy.parse_properties(text, program))
    model, sound = stormpy.build_model(program, [question]), stormpy.environments.sound()
    (solution, ours), (result, theirs) = best_times(
        _our_solver(stormpy, model, question.get_raw_formula(), "max=?" in text),
        lambda: stormpy.model_checking(model, question, environment=sound),
        clock=time.process_time,
    )
    values = np.array([float(each) for each in result.get_value_vector()])
    np.testing.assert_allclose(solution.values, values, rtol=2 * PRECISION, err_msg=f"{path.name}, {name}")
    if not (solution.errors <= PRECISION * solution.values + 1e-150).all():
        raise AssertionError(f"{path.name}, {name}: some state's bound is looser than Storm's")
    label = ", ".join(filter(None, [path.stem, constants, name]))
    row(label, f"{model.nr_states:,}", duration(ours), duration(theirs), against(theirs / ours, 1))
    return theirs / ours


def _our_solver(stormpy, model, formula, maximise):
    """Copy out the rows that Storm has built. Returns the call that answers the formula."""

    def satisfying(condition):
        mask = np.zeros(model.nr_states, bool)
        mask[list(stormpy.model_checking(model, condition).get_truth_values_vector())] = True
        return mask

    matrix, starts = model.transition_matrix, np.array(model.nondeterministic_choice_indices)
    bounds = np.cumsum([0, *(len(matrix.get_row(k)) for k in range(matrix.nr_rows))])
    columns, probabilities = np.array([(entry.column, entry.get_value()) for entry in matrix]).T
    rows = sparse.csr_array((probabilities, columns.astype(int), bounds), (matrix.nr_rows, model.nr_states))
    costs, path = np.zeros(matrix.nr_rows), formula.subformula
    if is_cost := hasattr(formula, "reward_name"):
        rewards = model.reward_models[formula.reward_name]
        costs += np.repeat(rewards.state_rewards, np.diff(starts)) if rewards.has_state_rewards else 0
        costs += rewards.state_action_rewards if rewards.has_state_action_rewards else 0
    ours = mdp.from_rows(rows, costs, row_starts=starts, costs=True)
    until = hasattr(path, "left_subformula")
    goal = satisfying(path.right_subformula if until else path.subformula)
    if is_cost:
        return lambda: mdp.reach_cost(ours, goal, maximise=maximise)
    avoid = ~satisfying(path.left_subformula) if until else ()
    return lambda: mdp.reach_probability(ours, goal, avoid=avoid, minimise=not maximise)
