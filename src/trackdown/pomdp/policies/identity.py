"""How a saved policy knows the model that it was made for."""

import hashlib
import re
from collections.abc import Iterable
from typing import TypedDict

from trackdown.core.errors import InputError
from trackdown.core.labels import Labels
from trackdown.core.storage import archive
from trackdown.pomdp.cassandra.writer import written_names
from trackdown.pomdp.model import POMDP

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Identity(TypedDict):
    """Fields of a policy's file. Version 1 had only the first.

    `names` has two digests for each sort of name: of the model's own, and of those that `write` would give it.
    """

    fingerprint: str
    rewards: list[float] | None
    names: dict[str, list[str]] | None


def identity(model: POMDP) -> Identity:
    """What to save with a policy of this model."""
    names = {
        labels.kind: [_digest(labels), _digest(written_names(labels) or range(len(labels)))]
        for labels in _labels(model)
    }
    return {"fingerprint": model._fingerprint, "rewards": archive.checksum(model._rewards.ravel()), "names": names}


def check_identity(model: POMDP, saved: Identity) -> None:
    """Refuse a model that is not the one that was saved."""
    if not isinstance(model, POMDP):
        raise InputError(f"needs the POMDP that it was made for, not a {type(model).__name__}")
    same_rewards = saved["rewards"] is None or archive.has_checksum(model._rewards.ravel(), saved["rewards"])
    if saved["fingerprint"] != model._fingerprint or not same_rewards:
        raise InputError("holds the policy of another model")
    for labels in _labels(model):
        if saved["names"] is not None and _digest(labels) not in saved["names"][labels.kind]:
            raise InputError(
                f"holds the policy of another model, whose {labels.kind}s have other names or another order "
                f"than {labels}"
            )


def _labels(model: POMDP) -> tuple[Labels, ...]:
    return model.states, model.actions, model.observations


def _digest(names: Iterable[object]) -> str:
    return hashlib.sha256("\0".join(map(_text, names)).encode(errors="backslashreplace")).hexdigest()[:32]


def _text(name: object) -> str:
    """The same in every process, and after the model has been saved and loaded."""
    if isinstance(name, str | int):
        return str(name)
    if isinstance(name, tuple):
        return f"({','.join(map(_text, name))})"
    if isinstance(name, frozenset):
        return f"{{{','.join(sorted(map(_text, name)))}}}"
    # Any other object may print a set, in an order that varies.
    text = _ADDRESS.sub("", str(name))
    return "".join(sorted(text)) if "{" in text else text
