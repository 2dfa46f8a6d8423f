"""The changes between two snapshots of a project, and the snapshot with some of them undone."""

import json
import stat
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from jaxcheck_runtime.protocol.notebook import NOTEBOOK_SUFFIX, parse_notebook
from jaxcheck_runtime.runners.git_revision import Snapshot, read_file_state
from jaxcheck_runtime.runners.target import FileState

_MAX_LINE_COUNT = 20_000  # a longer file is data, and one hunk
_CELL_START = b"\0"  # the line that stands for the start of a notebook's cell


class Hunk(NamedTuple):
    path: str
    start: int | None = None  # an index into the new lines; None for the whole file
    old_lines: tuple[bytes, ...] = ()
    new_lines: tuple[bytes, ...] = ()

    def split_by_line(self) -> list["Hunk"]:
        """Edits to adjacent lines may be independent."""
        if self.start is None or len(self.old_lines) != len(self.new_lines):
            return [self]
        pairs = enumerate(zip(self.old_lines, self.new_lines, strict=True), self.start)
        return [Hunk(self.path, index, (old,), (new,)) for index, (old, new) in pairs]


class HunkLocation(NamedTuple):
    line: int
    cell: int | None
    is_current: bool  # in the working tree, and otherwise in the hunk's own revision


def _get_state(snapshot: Snapshot, path: str) -> FileState | None:
    return snapshot[path] if path in snapshot else read_file_state(path)


def _split_lines(path: str, state: FileState | None) -> list[bytes] | None:
    """None unless it is text. Of a notebook, only the code counts."""
    if state is None or stat.S_ISLNK(state.mode) or b"\0" in state.content:
        return None
    if not path.endswith(NOTEBOOK_SUFFIX):
        lines = state.content.splitlines(keepends=True)
        return lines if len(lines) <= _MAX_LINE_COUNT else None
    try:
        cells = parse_notebook(state.content)
    except ValueError:
        return None
    sources = (f"{cell.source}\n".encode(errors="replace") for cell in cells)
    return [line for source in sources for line in (_CELL_START, *source.splitlines(keepends=True))]


def _join_lines(path: str, lines: list[bytes]) -> bytes:
    if not path.endswith(NOTEBOOK_SUFFIX):
        return b"".join(lines)
    sources = b"".join(lines).split(_CELL_START)
    cells = [{"cell_type": "code", "source": source.decode()} for source in sources]
    return json.dumps({"cells": cells}).encode()


def iter_hunks(old: Snapshot, new: Snapshot, paths: Iterable[str] = ()) -> Iterator[Hunk]:
    for path in paths or sorted(old.keys() | new.keys()):
        states = _get_state(old, path), _get_state(new, path)
        if states[0] == states[1]:
            continue
        left, right = (_split_lines(path, state) for state in states)
        if left is None or right is None or len({state and state.mode for state in states}) > 1:
            yield Hunk(path)
            continue
        for tag, i, i_end, j, j_end in SequenceMatcher(None, left, right).get_opcodes():
            if tag != "equal":
                yield Hunk(path, j, tuple(left[i:i_end]), tuple(right[j:j_end]))


def undo_hunks(old: Snapshot, new: Snapshot, hunks: Sequence[Hunk]) -> Snapshot:
    snapshot = dict(new)
    last_first = sorted(hunks, key=lambda hunk: (hunk.path, -(hunk.start or 0)))
    for path, file_hunks in groupby(last_first, lambda hunk: hunk.path):
        state = _get_state(new, path)
        lines = _split_lines(path, state) or []
        for hunk in file_hunks:
            if hunk.start is None or state is None:
                snapshot[path] = _get_state(old, path)
            else:
                lines[hunk.start : hunk.start + len(hunk.new_lines)] = hunk.old_lines
                snapshot[path] = state._replace(content=_join_lines(path, lines))
    return snapshot


def find_code_line(lines: Sequence[bytes]) -> int | None:
    """The index of the first line that is neither blank nor a comment."""
    return next((i for i, x in enumerate(lines) if x.strip()[:1] not in (b"", b"#", b"\0")), None)


def locate_hunk(hunk: Hunk, new: Snapshot) -> HunkLocation | None:
    """Its first line of code or, if it only removes some, the line that follows."""
    state = _get_state(new, hunk.path)
    if hunk.start is None or state is None or not (lines := _split_lines(hunk.path, state)):
        return None
    index = min(hunk.start + (find_code_line(hunk.new_lines) or 0), len(lines) - 1)
    current_state = read_file_state(hunk.path)
    current_lines = _split_lines(hunk.path, current_state) or []
    blocks = SequenceMatcher(None, lines, current_lines).get_matching_blocks()
    block = next((block for block in blocks if block.a <= index < block.a + block.size), None)
    if block and current_state:
        state, lines, index = current_state, current_lines, index + block.b - block.a
    starts = [i for i, line in enumerate(lines[: index + 1]) if line == _CELL_START]
    if not starts:
        return HunkLocation(index + 1, None, bool(block))
    cell = parse_notebook(state.content)[len(starts) - 1]
    return HunkLocation(max(1, index - starts[-1]), cell.number, bool(block))
