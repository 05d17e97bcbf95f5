"""Small pieces of English."""

from collections.abc import Container, Sequence


def counted(count: int, noun: str) -> str:
    """Such as "1 step" and "2,000 steps"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(name: object) -> str:
    """A user's name for something, on one line: line breaks and a terminal's control codes are spelled out."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in str(name))


def columns(rows: Sequence[Sequence[str]], numbers: Container[int] = ()) -> str:
    """A table as plain text. The columns at the places `numbers` are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def padded(place: int, cell: str) -> str:
        return cell.rjust(widths[place]) if place in numbers else cell.ljust(widths[place])

    return "\n".join("  ".join(padded(*each) for each in enumerate(row)).rstrip() for row in rows)
