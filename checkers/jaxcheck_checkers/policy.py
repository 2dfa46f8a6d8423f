"""What a project wants checked."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

from msgspec import Struct

from jaxcheck_checkers.domain.function_aliases import FunctionAliases
from jaxcheck_checkers.finding import Severity
from jaxcheck_checkers.rules import FAMILIES, get_rules


class SettingsError(Exception):
    """A settings file or baseline cannot be used. The message names it."""


class Options(Struct, frozen=True):
    """How one file is checked."""

    rules: frozenset[str]
    fail_on: Severity = "warning"
    function_aliases: FunctionAliases = FunctionAliases()


class Policy:
    """Every rule for every file, unless a subclass has settings that say otherwise."""

    def excludes(self, path: Path, is_directory: bool = False) -> bool:
        return False

    def options(self, path: Path) -> Options:
        return Options(get_selectors()["ALL"])


@cache
def get_selectors() -> dict[str, frozenset[str]]:
    """Return the rules that each word stands for: ALL, a family, a rule's name or its id."""
    rules = get_rules().values()
    return {
        "ALL": frozenset(get_rules()),
        **{name: frozenset(r.name for r in rules if r.family == name) for name in FAMILIES},
        **{word: frozenset({rule.name}) for rule in rules for word in (rule.name, rule.id)},
    }


def format_unknown_rule(word: str) -> str:
    hint = format_suggestion(word, get_selectors()) or "; `jaxcheck explain` lists the rules"
    return f"there is no rule or family called {word!r}{hint}"


def format_suggestion(word: str, known: Iterable[str]) -> str:
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(word.lower(), by_lower_case, 1)
    return "".join(f"; did you mean {by_lower_case[name]!r}?" for name in close)
