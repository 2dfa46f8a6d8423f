"""A location in the user's code."""

from typing import NamedTuple


class SourceLocation(NamedTuple):
    """A path, and a line number in that file."""

    path: str
    line: int
