"""Findings that a project has accepted for now.

An entry holds no line number and no message, so it outlives moved lines and reworded releases.
Every later release must read version 1, and match its entries as this module does.
"""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from jaxcheck_checkers.finding import Finding, SourceLocation
from jaxcheck_checkers.frontend.parse import Documents
from jaxcheck_checkers.policy import Policy, SettingsError
from jaxcheck_checkers.session import LintResult

VERSION = 1

_COMMENT = re.compile(r"\s+#.*")
_DEFINITION = re.compile(r"(?:async\s+)?(?:def|class)\s+(\w+)")


class _Entry(msgspec.Struct, frozen=True, order=True):
    path: str  # relative to the baseline
    rule: str
    scope: str  # the classes and functions around it
    code: str  # its line

    def get_identity(self, scoped: bool) -> tuple[str, ...]:
        unformatted = "".join(self.code.split()).replace("'", '"').rstrip(",")
        return self.path, self.rule, unformatted, self.scope if scoped else ""


class _Stored(msgspec.Struct):
    version: Annotated[int, msgspec.Meta(ge=1)]
    findings: list[_Entry]


def filter_new_findings(
    baseline: Path, findings: list[Finding], documents: Documents
) -> list[Finding]:
    """Return the findings that `baseline` does not hold. Each entry accounts for one."""
    entries = _read_entries(baseline)
    new = list(zip(_create_entries(baseline, findings, documents), findings, strict=True))
    # Scopes tell which of two like lines is new. Without them, a renamed function still matches.
    for scoped in (True, False):
        spare: dict[tuple[str, ...], list[_Entry]] = {}
        for entry in entries:
            spare.setdefault(entry.get_identity(scoped), []).append(entry)
        new = [pair for pair in new if not _pop_entry(spare.get(pair[0].get_identity(scoped)))]
        entries = [entry for unused in spare.values() for entry in unused]
    return [
        finding
        for _, finding in new
        if not any(
            _pop_entry(spare.get(entry.get_identity(False)))
            for entry in _create_entries(baseline, _list_equivalents(finding, documents), documents)
        )
    ]


def _list_equivalents(finding: Finding, documents: Documents) -> list[Finding]:
    """Return `finding` at each other line where a release may have reported it."""
    path = finding.location.path
    locations = (
        SourceLocation(path, int(line), 1) for line in finding.details.get("lines", "").split()
    )
    return [
        replace(finding, location=documents[path].to_display_location(location))
        for location in locations
    ]


def _pop_entry(entries: list[_Entry] | None) -> _Entry | None:
    return entries.pop() if entries else None


def write_baseline(baseline: Path, result: LintResult, policy: Policy) -> int:
    """Record the findings, and keep the entries that this run did not look for."""
    with _lock_directory(baseline.parent):
        return _merge_and_write(baseline, result, policy)


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Make writers take turns. The file itself is replaced, so it cannot hold the lock."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows and some network file systems have none
            import fcntl

            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


def _merge_and_write(baseline: Path, result: LintResult, policy: Policy) -> int:
    from jaxcheck.atomic import write_atomically

    checked = set(result.files) - {error.path for error in result.errors}
    kept = []
    for entry in _read_entries(baseline) if baseline.is_file() and baseline.stat().st_size else []:
        path = Path(os.path.normpath(baseline.parent / entry.path))
        if path.exists() and not (path in checked and entry.rule in policy.options(path).rules):
            kept.append(entry)
    entries = Counter(kept) | Counter(_create_entries(baseline, result.findings, result.documents))
    # One entry a line, in order, so that a review shows just what was added.
    rows = ",".join(
        f"\n    {json.dumps(msgspec.structs.asdict(entry), ensure_ascii=False)}"
        for entry in sorted(entries.elements())
    )
    text = f'{{\n  "version": {VERSION},\n  "findings": [{rows}\n  ]\n}}\n'
    try:
        write_atomically(baseline, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise SettingsError(f"{baseline}: cannot be written: {error.strerror}") from None
    return entries.total()


def _read_entries(baseline: Path) -> list[_Entry]:
    try:
        stored = json.loads(baseline.read_bytes())
        match stored:
            case {"version": int(version)} if version > VERSION:
                raise SettingsError(
                    f"{baseline}: is a baseline of version {version}; upgrade jaxcheck to read it"
                )
        return msgspec.convert(stored, _Stored).findings
    except OSError as error:
        raise SettingsError(
            f"{baseline}: cannot be read: {error.strerror}; `--write-baseline` makes a baseline"
        ) from None
    except (ValueError, msgspec.ValidationError) as error:
        raise SettingsError(f"{baseline}: is not a jaxcheck baseline: {error}") from None


def _create_entries(
    baseline: Path, findings: Iterable[Finding], documents: Documents
) -> list[_Entry]:
    entries = []
    for finding in findings:
        document = documents[finding.location.path]
        path = Path(os.path.relpath(finding.location.path, baseline.parent)).as_posix()
        scope = _get_scope_name(document.lines[: document.get_program_line(finding.location)])
        code = _COMMENT.sub("", document.get_line(finding.location)).strip()
        entries.append(_Entry(path, finding.rule, scope, code))
    return entries


def _get_scope_name(lines: list[str]) -> str:
    """Name the definitions around the last line, going by indentation alone."""
    names: list[str] = []
    depth = float("inf")
    for line in reversed(lines):
        text = line.lstrip()
        if text and text[0] not in "#)" and (indent := len(line) - len(text)) < depth:
            depth = indent
            if definition := _DEFINITION.match(text):
                names.insert(0, definition[1])
            if not depth:
                break
    return ".".join(names)
