"""Write a model in the format of Cassandra's pomdp-solve."""

import re
from collections.abc import Iterator

import numpy as np

from trackdown.core.arrays import Sparse
from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.storage.files import PathLike, replacing
from trackdown.mdp import MDP, never_ending
from trackdown.pomdp.cassandra.tokens import OUR_COMMENT
from trackdown.pomdp.model import POMDP

_RESERVED = {"discount", "values", "states", "actions", "observations", "start", "include", "exclude", "T", "O", "R"}
_RESERVED |= {"uniform", "identity", "reset", "reward", "cost"}
_NO_PART_OF_A_NAME = re.compile(r"[^A-Za-z0-9_-]+")


def write(model: POMDP | MDP, path: PathLike) -> None:
    """Write a model in Cassandra's format, atomically, with expected rewards.

    Parameters
    ----------
    model
        Every action must be available in every state. The format has no terminal states, so a model that can end is
        written as `trackdown.mdp.never_ending` makes it. Names are cut down to letters, digits, ``-`` and ``_``.
        If that makes two alike, all become numbers.
    path
        A ``.pomdp`` or ``.mdp`` file.
    """
    mdp = model.mdp if isinstance(model, POMDP) else never_ending(model)
    if not mdp.available.all():
        raise InputError("this format has every action in every state; `save` can write any model")
    if isinstance(model, POMDP) and len(model.openings) > 1:
        raise InputError("in this format nothing is seen before the first action; `save` can write any model")
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in _lines(model, mdp))


def _lines(model: POMDP | MDP, mdp: MDP) -> Iterator[str]:
    yield f"discount: {mdp.discount!r}"
    yield f"values: {'cost' if mdp.costs else 'reward'}"
    yield f"states: {_declared(mdp.states)}"
    yield f"actions: {_declared(mdp.actions)}"
    if isinstance(model, POMDP):
        yield f"observations: {_declared(model.observations)}"
    start = " ".join(map(repr, mdp.start.tolist()))
    if isinstance(model, POMDP):
        yield f"start: {start}"
    elif np.ptp(mdp.start) > 0:
        # For pomdp-solve an MDP's start is one state, or absent for all alike.
        is_certain = np.count_nonzero(mdp.start) == 1
        yield f"start: {mdp.start.argmax()}" if is_certain else f"{OUR_COMMENT}start: {start}"
    n_states, n_actions = mdp.n_states, mdp.n_actions
    for row, next_state, probability in _entries(mdp._pairs.matrix):
        yield f"T: {row % n_actions} : {row // n_actions} : {next_state} {probability!r}"
    if isinstance(model, POMDP):
        for row, observation, probability in _entries(model.emissions):
            yield f"O: {row // n_states} : {row % n_states} : {observation} {probability!r}"
    rewards = mdp.rewards
    rest = ": * : *" if isinstance(model, POMDP) else ": *"
    for state, action in np.argwhere(rewards).tolist():
        yield f"R: {action} : {state} {rest} {float(rewards[state, action])!r}"


def _entries(table: Sparse) -> Iterator[tuple[int, int, float]]:
    entries = table.tocoo()
    return zip(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True)


def written_names(labels: Labels) -> list[str] | None:
    """The names as a file has them, or None if it has only their count."""
    words = [_NO_PART_OF_A_NAME.sub("_", str(name)).strip("_") for name in labels] if labels.named else []
    words = [word if word[:1].isalpha() and word not in _RESERVED else f"{labels.kind[0]}_{word}" for word in words]
    return words if len(set(words)) == len(labels) else None


def _declared(labels: Labels) -> str:
    return " ".join(written_names(labels) or [str(len(labels))])
