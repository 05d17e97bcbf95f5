"""Every Python snippet of the manual runs, and prints what its comments say."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if "```python" in page.read_text()]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    printed = []
    exec(compile(program, page.name, "exec"), {"print": lambda *parts: printed.append(" ".join(map(str, parts)))})
    promised = re.findall(r"^print\(.*\)  # (.*)$", program, re.MULTILINE)
    assert len(printed) == len(promised)
    # A comment may go on, after a colon, to explain the output.
    assert [
        said if said.startswith(f"{shown}: ") else shown for shown, said in zip(printed, promised, strict=True)
    ] == promised


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^):#]+)[#)]", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
