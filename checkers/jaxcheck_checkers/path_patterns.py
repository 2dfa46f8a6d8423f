"""Path patterns in the syntax of `.gitignore`."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any


class Patterns:
    """Patterns that are relative to `directory`. A malformed one matches nothing, as in git."""

    def __init__(self, directory: Path, lines: Iterable[str]) -> None:
        from pathspec import GitIgnoreSpec  # not every project needs it

        self._prefix = str(directory).rstrip(os.sep) + os.sep
        valid: list[Any] = []
        self.malformed: list[str] = []
        for line in lines:
            try:
                valid += GitIgnoreSpec.from_lines([line]).patterns
            except (ValueError, re.error):
                self.malformed.append(line)
        self._spec = GitIgnoreSpec(valid)

    @classmethod
    def read(cls, path: Path, directory: Path) -> "list[Patterns]":
        """Return the patterns in a file, if there is one."""
        with suppress(OSError):
            return [cls(directory, path.read_text("utf-8-sig", "surrogateescape").splitlines())]
        return []

    def match(self, path: str, is_directory: bool = False) -> bool | None:
        """True if `path` matches, False if a `!` pattern takes it back, None if neither."""
        if not path.startswith(self._prefix):
            return None
        return self._spec.check_file(path.removeprefix(self._prefix) + "/" * is_directory).include
