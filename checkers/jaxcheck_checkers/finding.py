"""What a rule reports."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class SourceLocation(Struct, frozen=True, order=True):
    """A place in the source. Lines and columns count from 1."""

    path: Path
    line: int
    column: int
    cell: int = 0  # in a notebook's findings, where the line then counts within the cell


NOWHERE = SourceLocation(Path(), 0, 0)


class Related(Struct, frozen=True):
    location: SourceLocation
    message: str


class Violation(Struct, frozen=True):
    """What a rule yields. The message must stand alone: editors may show nothing else."""

    location: SourceLocation
    message: str
    help: str
    related: tuple[Related, ...] = ()
    variant: str = ""  # tells apart two violations of one rule at one site
    details: dict[str, str] = {}  # what a fix needs to know beyond the location
    is_note: bool = False  # the evidence is too weak, or the harm too small, for the rule's level
    cause: str = ""  # violations of one rule with the same cause in one file are one finding
    precedence: int = 0  # of the entry points that report one location, the highest decides
    # It does not hold, or it is a note, if any entry point gives its file this `Mitigation`.
    dropped_by: str = ""
    lowered_by: str = ""


class Mitigation(Struct, frozen=True):
    """Evidence from one entry point against a violation that another may report."""

    location: SourceLocation  # line 0 stands for the whole file, or directory
    token: str


class Finding(Struct, frozen=True):
    rule: str
    severity: Severity
    location: SourceLocation
    message: str
    help: str
    related: tuple[Related, ...]
    details: dict[str, str] = {}
    cause: str = ""
    fails: bool = True  # whether it reaches the failure level


class FileError(Struct, frozen=True, order=True):
    """A file that was asked for and could not be checked."""

    path: Path
    message: str


def relate_if_apart(
    location: SourceLocation, other: SourceLocation, message: str
) -> tuple[Related, ...]:
    """Return `other` as evidence, unless it is on the same line as `location`."""
    is_apart = (other.path, other.line) != (location.path, location.line)
    return (Related(other, message),) if is_apart else ()
