"""Find, read and validate settings files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

import msgspec

from jaxcheck.settings.tables import FILE_NAMES, read_table
from jaxcheck_checkers.domain.function_aliases import FunctionAliases
from jaxcheck_checkers.finding import Severity
from jaxcheck_checkers.path_patterns import Patterns
from jaxcheck_checkers.policy import (
    SettingsError,
    format_suggestion,
    format_unknown_rule,
    get_selectors,
)


class _Keys(msgspec.Struct, rename="kebab"):
    """What a file may say."""

    select: list[str] = msgspec.field(default_factory=lambda: ["ALL"])
    ignore: list[str] = []
    per_file_ignores: dict[str, list[str]] = {}
    exclude: list[str] = []
    fail_on: Severity = "warning"
    baseline: str | None = None
    jit_wrappers: list[str] = []
    seeding_helpers: list[str] = []
    scripts: list[str | list[str]] = []
    writable: list[str] = []  # read by `tables.read_writable_setting`


class Settings:
    """One file's settings, checked. Paths and patterns are relative to `folder`."""

    def __init__(self, directory: Path, table: object) -> None:
        """Raise ValueError for a mistake in `table`."""
        keys = _convert_table(table)
        self.folder = directory
        self.select = _validate_selectors("select", keys.select)
        self.ignore = _validate_selectors("ignore", keys.ignore)
        self.per_file_ignores = [
            (
                self._patterns("per-file-ignores", [pattern]),
                _validate_selectors("per-file-ignores", words),
            )
            for pattern, words in keys.per_file_ignores.items()
        ]
        self.exclude = self._patterns("exclude", keys.exclude) if keys.exclude else None
        self.fail_on = keys.fail_on
        self.baseline = directory / _normalize_separators(keys.baseline) if keys.baseline else None
        self.function_aliases = FunctionAliases(
            _validate_dotted_names("jit-wrappers", keys.jit_wrappers),
            _validate_dotted_names("seeding-helpers", keys.seeding_helpers),
        )
        self.scripts = list(map(_split_arguments, keys.scripts))

    def _patterns(self, key: str, written: list[str]) -> Patterns:
        lines = [_normalize_separators(line) for line in written]
        for line in filter(self._is_absolute, lines):
            raise ValueError(
                f"in `{key}`, {line!r} is an absolute path; write it relative to this file"
            )
        # `./old` is how a shell spells what git calls `/old`.
        patterns = Patterns(self.folder, [s[1:] if s.startswith("./") else s for s in lines])
        if patterns.malformed:
            raise ValueError(f"in `{key}`, {patterns.malformed[0]!r} is not a valid pattern")
        return patterns

    def _is_absolute(self, pattern: str) -> bool:
        """A leading `/` anchors a pattern, so only one that starts outside the project counts."""
        if re.match(r"~/|[A-Za-z]:/", pattern):
            return True
        prefix = "/".join(pattern.split("/")[:3])
        is_inside = (
            os.path.lexists(f"{self.folder}/{pattern.split('/')[1]}")
            if pattern[:1] == "/"
            else True
        )
        return (
            not is_inside
            and prefix.count("/") == 2
            and (os.path.lexists(prefix) or prefix.startswith(("/home/", "/Users/")))
        )


def _normalize_separators(path: str) -> str:
    return path.replace("\\", "/")


def _convert_table(table: object) -> _Keys:
    if isinstance(table, dict):
        known = _Keys.__struct_encode_fields__
        for key in table:
            if key not in known:
                hint = format_suggestion(str(key), known) or f"; the keys are {', '.join(known)}"
                raise ValueError(f"there is no setting called {key!r}{hint}")
        table = {key: value for key, value in table.items() if value is not None}  # YAML's `key:`
    try:
        return msgspec.convert(table, _Keys)
    except msgspec.ValidationError as error:
        levels = "; choose error, warning or note" if "fail-on" in str(error) else ""
        raise ValueError(str(error).replace("`$.", "`") + levels) from None


def _validate_selectors(key: str, words: list[str]) -> list[str]:
    for word in words:
        if word not in get_selectors():
            raise ValueError(f"in `{key}`, {format_unknown_rule(word)}")
    return words


def _validate_dotted_names(key: str, names: Iterable[str]) -> tuple[str, ...]:
    for name in names:
        if "." not in name or not all(part.isidentifier() for part in name.split(".")):
            raise ValueError(
                f"in `{key}`, {name!r} is not a name as it is imported, such as 'mylib.utils.setup'"
            )
    return tuple(names)


def _split_arguments(script: str | list[str]) -> list[str]:
    arguments = script
    if isinstance(arguments, str):
        import shlex

        words = shlex.shlex(arguments, posix=True)
        words.whitespace_split, words.commenters = True, ""
        words.escape = ""  # a backslash is part of a Windows path
        try:
            arguments = list(words)
        except ValueError as error:
            raise ValueError(f"in `scripts`, {script!r} cannot be split: {error}") from None
    if not arguments:
        raise ValueError("in `scripts`, an entry is empty")
    return [_normalize_separators(arguments[0]), *arguments[1:]]


class SettingsFinder:
    """Reads each directory's settings once. The nearest file applies alone: none inherits."""

    def __init__(self) -> None:
        self.notices: list[str] = []
        self._own: dict[Path, Settings | None] = {}
        self._nearest: dict[Path, Settings] = {}

    def nearest(self, directory: Path) -> Settings:
        if directory not in self._nearest:
            is_top = directory.parent == directory
            self._nearest[directory] = self.own(directory) or (
                Settings(directory, {}) if is_top else self.nearest(directory.parent)
            )
        return self._nearest[directory]

    def own(self, directory: Path) -> Settings | None:
        if directory not in self._own:
            found = [
                (path, each)
                for name in FILE_NAMES
                if (each := _load_settings(path := directory / name))
            ]
            self._own[directory] = found[0][1] if found else None
            self.notices += [
                f"the settings in {path} are not used, since {found[0][0].name} is beside it"
                for path, _ in found[1:]
            ]
        return self._own[directory]


def _load_settings(path: Path) -> Settings | None:
    try:
        table = read_table(path)
        return None if table is None else Settings(path.parent, table)
    except ValueError as error:
        raise SettingsError(f"{path}: {error}") from None
