"""The rules: one module each, found by listing this package."""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Iterator
from functools import cache

from msgspec import Struct

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.finding import Mitigation, Severity, Violation

Check = Callable[[Project], Iterator[Violation | Mitigation]]

_SEVERITIES: dict[str, Severity] = {"E": "error", "W": "warning", "I": "note"}
FAMILIES = ("purity", "keys", "seeds", "determinism", "portability")


_FAMILY_BY_TENS = (*FAMILIES, "seeds")  # the ids of that family go on from 7951


class Rule(Struct, frozen=True):
    id: str  # pylint's; never reused
    name: str
    check: Check

    @property
    def severity(self) -> Severity:
        return _SEVERITIES[self.id[0]]

    @property
    def family(self) -> str:
        return _FAMILY_BY_TENS[int(self.id[3])]

    @property
    def explanation(self) -> str:
        """The check's docstring: a summary line, the reason, and a bad and a good example."""
        return inspect.getdoc(self.check) or ""

    @property
    def summary(self) -> str:
        return self.explanation.partition("\n")[0]


def rule(pylint_id: str, name: str) -> Callable[[Check], Rule]:
    return lambda check: Rule(pylint_id, name, check)


@cache
def get_rules() -> dict[str, Rule]:
    """Return the rules by name, in the order of their ids."""
    found = [
        value
        for module in pkgutil.iter_modules(__path__)
        for value in vars(importlib.import_module(f"{__name__}.{module.name}")).values()
        if isinstance(value, Rule)
    ]
    return {
        rule.name: rule
        for rule in sorted(found, key=lambda rule: (FAMILIES.index(rule.family), rule.id[1:]))
    }
