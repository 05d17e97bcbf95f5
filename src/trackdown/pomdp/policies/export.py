"""A policy in other programs' formats."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trackdown.core.display.dot import digraph
from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike, replacing

if TYPE_CHECKING:
    from trackdown.pomdp.policies.policy import Policy

_MOST_DRAWN = 300
# Stands for -inf, which other programs would multiply by 0.
_NEVER = -1e300


def exported_kind(path: PathLike, horizon: int | None) -> str:
    """The format that a file's name asks for, if it can hold a policy with this horizon."""
    kind = Path(path).suffix.lower()
    if kind not in (".alpha", ".xml", ".policy", ".dot"):
        raise InputError(f"{path}: the name must end in .alpha, .xml, .policy or .dot; `save` writes our own .npz")
    if kind != ".dot" and horizon not in (None, 1):
        raise InputError(
            f"{path}: this format has one set of vectors for all steps, which would not earn the bound of a horizon; "
            "write .npz or .dot, or solve without a horizon"
        )
    return kind


def export(policy: "Policy", path: PathLike) -> None:
    """Write the format that the file's name asks for."""
    kind = exported_kind(path, policy.horizon)
    writer = _alpha if kind == ".alpha" else _xml
    parts = [to_dot(policy)] if kind == ".dot" else writer(policy)
    with replacing(path) as file:
        file.writelines(part.encode() for part in parts)


def _alpha_vectors(policy: "Policy") -> Iterator[tuple[int, str]]:
    for index in np.flatnonzero(policy._graph.steps == 0).tolist():
        values = np.nan_to_num(policy._alpha_vectors[index], neginf=_NEVER)
        yield int(policy._graph.actions[index]), " ".join(map(repr, values.tolist()))


def _alpha(policy: "Policy") -> Iterator[str]:
    for action, alpha_vector in _alpha_vectors(policy):
        yield f"{action}\n{alpha_vector}\n\n"


def _xml(policy: "Policy") -> Iterator[str]:
    sizes = f'vectorLength="{policy.model.n_states}" numObsValue="1" numVectors="{(policy._graph.steps == 0).sum()}"'
    yield '<?xml version="1.0" encoding="ISO-8859-1"?>\n'
    yield f'<Policy version="0.1" type="value">\n<AlphaVector {sizes}>\n'
    for action, alpha_vector in _alpha_vectors(policy):
        yield f'<Vector action="{action}" obsValue="0">{alpha_vector} </Vector>\n'
    yield "</AlphaVector>\n</Policy>\n"


def to_dot(policy: "Policy") -> str:
    """The part of the policy graph that the start leads to, for Graphviz."""
    if policy._graph.successors is None:
        raise InputError("QMDP's policy is no graph")
    openings = policy.model.openings
    order = list(range(len(openings)))
    arrows: dict[tuple[int, int], list[str]] = {}
    for node in order:
        row = policy._graph.successors[[node]]
        for observation, to in zip(row.indices.tolist(), (row.data - 1).tolist(), strict=True):
            if to not in order:
                order.append(to)
            arrows.setdefault((node, to), []).append(str(policy.model.observations[observation]))
        if len(order) > _MOST_DRAWN:
            raise InputError(
                f"the policy has over {_MOST_DRAWN} nodes, too many to draw; draw its tree or a small controller"
            )
    nodes = [(node, policy._action_names[node], node < len(openings)) for node in order]
    if len(openings) > 1:
        nodes.append((-1, "start", True))
        arrows |= {(-1, node): [str(seen)] for node, seen in enumerate(openings.names)}
    return digraph(nodes, [(*ends, ", ".join(names)) for ends, names in arrows.items()])
