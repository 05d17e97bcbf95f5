"""A policy in other programs' formats."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from trackdown.core.display.dot import digraph
from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike, replacing

if TYPE_CHECKING:
    from trackdown.pomdp.policy import Policy

_MOST_DRAWN = 300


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
    parts = [to_dot(policy)] if kind == ".dot" else _alpha(policy) if kind == ".alpha" else _xml(policy)
    with replacing(path) as file:
        file.writelines(part.encode() for part in parts)


def _vectors(policy: "Policy") -> Iterator[tuple[int, str]]:
    for plan, action in enumerate(policy.actions.tolist()):
        if policy.steps[plan] == 0:
            yield action, " ".join(map(repr, policy.alpha_vectors[plan].tolist()))


def _alpha(policy: "Policy") -> Iterator[str]:
    for action, vector in _vectors(policy):
        yield f"{action}\n{vector}\n\n"


def _xml(policy: "Policy") -> Iterator[str]:
    sizes = f'vectorLength="{policy.model.n_states}" numObsValue="1" numVectors="{(policy.steps == 0).sum()}"'
    yield '<?xml version="1.0" encoding="ISO-8859-1"?>\n'
    yield f'<Policy version="0.1" type="value">\n<AlphaVector {sizes}>\n'
    for action, vector in _vectors(policy):
        yield f'<Vector action="{action}" obsValue="0">{vector} </Vector>\n'
    yield "</AlphaVector>\n</Policy>\n"


def to_dot(policy: "Policy") -> str:
    """The plans that the start leads to, for Graphviz."""
    if policy.successors is None:
        raise InputError("QMDP's policy is no graph")
    order, arrows = [0], dict[tuple[int, int], list[str]]()
    for plan in order:
        row = policy.successors[[plan]]
        for observation, to in zip(row.indices.tolist(), (row.data - 1).tolist(), strict=True):
            if to not in order:
                order.append(to)
            arrows.setdefault((plan, to), []).append(str(policy.model.observations[observation]))
        if len(order) > _MOST_DRAWN:
            raise InputError(f"the policy has over {_MOST_DRAWN} nodes, too many to draw; solve to a wider gap")
    nodes = [(plan, policy.model.actions[policy.actions[plan]], plan == 0) for plan in order]
    return digraph(nodes, [(*ends, ", ".join(names)) for ends, names in arrows.items()])
