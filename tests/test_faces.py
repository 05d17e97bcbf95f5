"""import-linter keeps applications out of the engines' modules. This keeps them off the engines' private attributes."""

import ast
from pathlib import Path

import pytest

import trackdown

SOURCE = Path(trackdown.__file__).parent
APPLICATIONS = ["aisysproj", "arena", "cli", "ghosts", "gym", "plot", "tracking", "wumpus"]


def foreign_private_attributes(texts):
    """The private attributes that some texts read, and that none of them defines."""
    defined, read = set(), set()
    for node in (node for text in texts for node in ast.walk(ast.parse(text))):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
        elif isinstance(node, ast.Attribute):
            (defined if isinstance(node.ctx, ast.Store) else read).add(node.attr)
    public_in_python = {"_asdict", "_exit", "_fields", "_make", "_replace"}
    return {name for name in read - defined - public_in_python if name.startswith("_") and not name.endswith("__")}


def test_the_check_tells_own_attributes_from_foreign_ones():
    assert foreign_private_attributes(["self._own = mdp._pairs", "other._own.__len__()"]) == {"_pairs"}


@pytest.mark.parametrize("package", APPLICATIONS)
def test_applications_read_no_private_attribute_of_another_package(package):
    texts = [path.read_text(encoding="utf-8") for path in (SOURCE / package).rglob("*.py")]
    assert texts
    assert not foreign_private_attributes(texts)
