"""Decide what applies to each file, from the settings and the command line."""

from collections.abc import Sequence
from pathlib import Path

from jaxcheck.settings.files import Settings, SettingsFinder
from jaxcheck_checkers.finding import Severity
from jaxcheck_checkers.policy import Options, Policy, SettingsError, get_selectors
from jaxcheck_checkers.rules import FAMILIES


class ProjectPolicy(Policy):
    """The arguments are the command line's, which outranks the settings."""

    def __init__(
        self,
        select: Sequence[str] = (),
        ignore: Sequence[str] = (),
        fail_on: Severity | None = None,
        baseline: Path | None = None,
    ) -> None:
        self.finder = SettingsFinder()
        self._select, self._ignore = select, ignore
        self._fail_on, self._baseline = fail_on, baseline
        self._options: dict[Path, Options] = {}
        self._selected: dict[Settings, frozenset[str]] = {}
        self._above: dict[Path, list[Settings]] = {}

    def excludes(self, path: Path, is_directory: bool = False) -> bool:
        return _excludes(self._settings_above(path.parent), path, is_directory)

    def _settings_above(self, directory: Path) -> list[Settings]:
        """Return the settings from the top down. Those in an excluded directory are not read."""
        if directory not in self._above:
            above = [] if directory.parent == directory else self._settings_above(directory.parent)
            own = None if _excludes(above, directory, True) else self.finder.own(directory)
            self._above[directory] = [*above, own] if own else above
        return self._above[directory]

    def options(self, path: Path) -> Options:
        if path not in self._options:
            settings = self.finder.nearest(path.parent)
            rules = self._rules(settings)
            for patterns, words in settings.per_file_ignores:
                if patterns.match(str(path)):
                    rules = _select_rules(rules, (), words)
            fail_on = self._fail_on or settings.fail_on
            self._options[path] = Options(rules, fail_on, settings.function_aliases)
        return self._options[path]

    def _rules(self, settings: Settings) -> frozenset[str]:
        if settings not in self._selected:
            rules = _select_rules(frozenset(), settings.select, settings.ignore)
            rules = _select_rules(
                frozenset() if self._select else rules, self._select, self._ignore
            )
            if not rules:
                raise SettingsError("`select` and `ignore` leave no rule to check")
            self._selected[settings] = rules
        return self._selected[settings]

    def baseline(self, path: Path) -> Path | None:
        return self._baseline or self.finder.nearest(path.parent).baseline


def _excludes(settings: list[Settings], path: Path, is_directory: bool) -> bool:
    return any(each.exclude and each.exclude.match(str(path), is_directory) for each in settings)


def _select_rules(
    rules: frozenset[str], select: Sequence[str], ignore: Sequence[str]
) -> frozenset[str]:
    """A rule outranks its family, and a family outranks ALL. On a tie, `ignore` wins."""
    choices = [(word, False) for word in select] + [(word, True) for word in ignore]
    for word, drops in sorted(choices, key=lambda choice: _get_specificity(choice[0])):
        rules = rules - get_selectors()[word] if drops else rules | get_selectors()[word]
    return rules


def _get_specificity(word: str) -> int:
    return 0 if word == "ALL" else 1 if word in FAMILIES else 2
