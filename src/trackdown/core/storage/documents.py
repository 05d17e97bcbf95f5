"""Check JSON and TOML documents against pydantic models, with messages that name the field."""

import json
import tomllib
from typing import Any, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from trackdown.core.errors import InputError

JSON: TypeAlias = Any  # What `json.loads` returns.

_Model = TypeVar("_Model", bound=BaseModel)


def parse_json(text: str) -> JSON:
    """The value of a JSON text."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        problem = str(error)
    # Raised out here, so that the text, which may hold a password, is not kept as the error's context.
    raise InputError(f"is not valid JSON ({problem})")


def parse_toml(text: str) -> dict[str, Any]:
    """The table of a TOML text."""
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"is not valid TOML ({error})") from None


def lower_keys(document: Any) -> Any:
    """A table whose keys were typed by hand, without their letter case."""
    if not isinstance(document, dict):
        return document
    lowered: dict[str, Any] = {}
    for key, value in document.items():
        if (name := str(key).strip().lower()) in lowered:
            raise InputError(f"{name}: is given twice")
        lowered[name] = value
    return lowered


def validate(model: type[_Model], document: Any) -> _Model:
    """Build `model`, or name the fields at fault. Messages quote no values, which may be secret."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        problems = faults_in(error)
    raise InputError(problems)


def faults_in(error: ValidationError) -> str:
    """The first few faults, in plain words."""
    faults = error.errors(include_input=False)
    wording = {"missing": "is missing", "extra_forbidden": "is not a known field", "model_type": "must be an object"}
    problems = []
    for fault in faults[:3]:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
        reason = wording.get(fault["type"], fault["msg"].removeprefix("Value error, "))
        problems.append(f"{field.lstrip('.')}: {reason}" if field else reason)
    return "; ".join(problems)
