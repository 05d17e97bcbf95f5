"""A POMDPX file as a tree of elements that know their lines. No DTD is read, and so no entity and no other file."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from trackdown.core.errors import InputError
from trackdown.core.storage.files import PathLike
from trackdown.pomdp.memory import Memory

_MEGABYTES = 100
# What a tag takes in the tree, and a character as text and as a number.
_TAG_BYTES, _CHARACTER_BYTES = 200, 4
_VALUES = ("ValueEnum", "NumValues")
_FUNCTION = ("Var", "Parent", "Parameter")
_SECTIONS = ("InitialStateBelief", "StateTransitionFunction", "ObsFunction")
_CHILDREN = {
    "file": ("pomdpx",),
    "pomdpx": ("Description", "Discount", "Variable", *_SECTIONS, "RewardFunction"),
    "Variable": ("StateVar", "ObsVar", "ActionVar", "RewardVar"),
    **dict.fromkeys(("StateVar", "ObsVar", "ActionVar"), _VALUES),
    **dict.fromkeys(_SECTIONS, ("CondProb",)),
    "RewardFunction": ("Func",),
    **dict.fromkeys(("CondProb", "Func"), _FUNCTION),
    "Parameter": ("Entry",),
    "Entry": ("Instance", "ProbTable", "ValueTable"),
}
_DIAGRAMS = 'decision diagrams are not read; write this <Parameter> as a table, with type="TBL"'
# SARSOP allows blank lines before the declaration, and XML does not.
_LATE_DECLARATION = re.compile(rb"\A(\xef\xbb\xbf|)(\s+)(<\?xml[^>]*>)")


@dataclass(slots=True)
class Element:
    """One element, with the text directly inside it."""

    tag: str
    line: int
    attributes: dict[str, str]
    children: list["Element"] = field(default_factory=list)
    text: str = ""

    def error(self, message: str) -> InputError:
        """One that names its line."""
        return InputError(f"line {self.line}: {message}")

    def all(self, *tags: str) -> list["Element"]:
        """Its children with any of these tags."""
        return [child for child in self.children if child.tag in tags]

    def optional(self, *tags: str) -> "Element | None":
        """Its child with one of these tags, if it has any."""
        found = self.all(*tags)
        if len(found) > 1:
            raise found[1].error(f"<{self.tag}> has more than one {_listed(tags)}")
        return found[0] if found else None

    def one(self, *tags: str) -> "Element":
        """Its only child with one of these tags."""
        if (found := self.optional(*tags)) is None:
            raise self.error(f"<{self.tag}> needs a {_listed(tags)}")
        return found

    def attribute(self, name: str) -> str:
        """One that it must have."""
        if not (value := self.attributes.get(name, "").strip()):
            raise self.error(f"<{self.tag}> needs the attribute {name}")
        return value


class _Builder:
    """Hears the parser, and refuses any element that is out of place."""

    def __init__(self) -> None:
        self.open = [Element("file", 1, {})]
        self.expat: Any = None
        self._pieces: list[str] = []

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        parent = self.open[-1]
        element = Element(tag.rpartition("}")[2], self.expat.CurrentLineNumber, attributes)
        if element.tag in ("DAG", "SubDAGTemplate"):
            raise element.error(_DIAGRAMS)
        if element.tag not in (allowed := _CHILDREN.get(parent.tag, ())):
            place = "the file" if parent.tag == "file" else f"<{parent.tag}>"
            raise element.error(f"{place} can hold {_listed(allowed) or 'only text'}, not <{element.tag:.60}>")
        if element.tag == "Parameter" and (kind := attributes.get("type", "TBL").strip()) != "TBL":
            raise element.error(_DIAGRAMS if kind == "DD" else f'a <Parameter> must have type="TBL", not {kind!r:.60}')
        self._take_text()
        parent.children.append(element)
        self.open.append(element)

    def data(self, text: str) -> None:
        self._pieces.append(text)

    def end(self, tag: str) -> None:
        self._take_text()
        self.open.pop()

    def _take_text(self) -> None:
        element, text = self.open[-1], "".join(self._pieces).strip()
        self._pieces.clear()
        if text and element.tag in _CHILDREN:
            raise InputError(f"line {self.expat.CurrentLineNumber}: <{element.tag}> holds stray text, {text!r:.60}")
        element.text = text


def parse(path: PathLike, memory: Memory) -> Element:
    """The element <pomdpx>."""
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import DefusedXMLParser

    content = _content(path)
    size = _TAG_BYTES * content.count(b"<") + _CHARACTER_BYTES * len(content)
    memory.check("its XML", 1, size)
    memory.held += size

    builder = _Builder()
    parser: Any = DefusedXMLParser(target=builder, forbid_dtd=True)
    builder.expat = parser.parser
    try:
        parser.feed(_LATE_DECLARATION.sub(rb"\1\3\2", content))
        parser.close()
    except InputError:
        raise
    except DefusedXmlException:
        raise InputError("has a <!DOCTYPE>, which is not read for safety's sake; remove it") from None
    except (ParseError, LookupError, ValueError) as error:  # The last two come from encodings.
        raise InputError(f"is not well-formed XML ({error})") from None
    return builder.open[0].one("pomdpx")


def _content(path: PathLike) -> bytes:
    """Bytes, since XML names its own encoding."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(_MEGABYTES * 1_000_000 + 1)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})") from None
    if len(content) > _MEGABYTES * 1_000_000:
        raise InputError(f"is larger than the limit of {_MEGABYTES} MB")
    if not content or content.isspace():
        raise InputError("is empty")
    return content


def _listed(tags: tuple[str, ...]) -> str:
    return " or ".join(f"<{tag}>" for tag in tags)
