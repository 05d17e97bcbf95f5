"""Write api.md from the docstrings of each package's public names."""

import inspect
from functools import cached_property
from importlib import import_module
from pathlib import Path

PACKAGES = "wumpus", "hmm", "particles", "mdp", "pomdp", "ghosts", "search", "tracking", "aisysproj", "gym", "plot"


def signature(item):
    """Without annotations or defaults that are objects, whose text would differ between versions of Python."""
    if isinstance(item, property | cached_property) or (inspect.isclass(item) and hasattr(item, "model_fields")):
        return ""
    parts, plain = [], str | int | float | tuple | None
    for each in inspect.signature(item.__init__ if inspect.isclass(item) else item).parameters.values():
        if each.name in ("self", "args", "kwargs") or each.name.startswith("_"):
            continue
        if each.kind == each.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        default = "" if each.default is each.empty else f"={each.default!r}"
        default = default if isinstance(each.default, plain) or not default else "=..."
        parts.append({each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "") + each.name + default)
    return f"({', '.join(parts)})"


def members(owner):
    names = {name for base in owner.__mro__ if base.__module__.startswith("trackdown") for name in vars(base)}
    for name in sorted(name for name in names if not name.startswith(("_", "model_"))):
        item = getattr(owner, name, None)
        if inspect.isfunction(item) or inspect.ismethod(item) or isinstance(item, property | cached_property):
            yield name, item


def entry(name, item):
    summary, _, rest = inspect.cleandoc(item.__doc__ or "").partition("\n\n")
    yield f"### {name}\n\n`{name}{signature(item)}`\n\n{summary}\n"
    if rest:
        yield f"```text\n{rest}\n```\n"
    for member, method in members(item) if inspect.isclass(item) else ():
        said = " ".join((method.__doc__ or "").partition("\n\n")[0].split())
        yield f"- `{member}{signature(method)}` {said}".rstrip()
    yield ""


def page():
    lines = ["# API reference\n\nBuilt from the docstrings by `make docs`.\n"]
    for package in map(import_module, ["trackdown", *(f"trackdown.{name}" for name in PACKAGES)]):
        lines.append(f"## {package.__name__}\n\n{package.__doc__.splitlines()[0]}\n")
        for name in package.__all__:
            item = getattr(package, name)
            if not (inspect.isclass(item) or inspect.isfunction(item)):
                continue
            if package.__name__ == "trackdown" and (home := item.__module__.split(".")[1]) in PACKAGES:
                lines.append(f"`{name}` is that of `trackdown.{home}`.\n")
            else:
                lines += entry(name, item)
    return "\n".join(lines).replace("\n\n\n", "\n\n").rstrip() + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
