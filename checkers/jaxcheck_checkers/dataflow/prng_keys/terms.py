"""Symbolic values. Two expressions with the same term surely hold the same value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

from msgspec import Struct

from jaxcheck_checkers.finding import SourceLocation

# The outcomes of the tests on the way to some code.
Conditions = frozenset[tuple["Term", bool]]


class Origin(Struct, eq=False):
    """One execution of a line that builds a key from a seed."""

    location: SourceLocation
    spelling: str
    seed: Term


class Term(Struct, eq=False, gc=False):
    """Its kind says what `parts` holds:

    fresh      nothing: it equals no other term
    constant   a value
    parameter  a name
    free       the code that owns a variable, and its name
    part       a term and a selector
    operation  an operator, then terms
    record     the term that it is a changed copy of or None, then selectors and terms in turn
    either     pairs of a term and its conditions
    partial    the terms that are bound by position, and those bound by name
    made       a site and a seed's term
    """

    kind: str
    parts: tuple[Any, ...] = ()
    is_key: bool = False  # known to be a key, or an array of them
    is_stateful: bool = False  # an `nnx.Rngs`, which renews itself
    origin: Origin | None = None
    is_outer: bool = False  # means something to callers: built of parameters and free names
    is_steady: bool = True  # no code out of sight can have changed it between two readings


Selector = str | Term  # an attribute's name, or an index


class Terms:
    """Makes each compound term once, so that comparing and hashing go by identity."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, ...], Term] = {}

    def make(self, kind: str, *parts: object) -> Term:
        term = self._made.get((kind, *parts))
        if term is None:
            inner = [part for part in parts if type(part) is Term]
            term = self._made[kind, *parts] = Term(kind, parts)
            term.is_outer = all(part.is_outer for part in inner)
            term.is_steady = all(part.is_steady for part in inner)
            if kind == "part":
                base, selector = inner[0], parts[1]
                term.is_key, term.origin = base.is_key and type(selector) is Term, base.origin
                is_literal = type(selector) is Term and selector.kind == "constant"
                name = inner[1].parts[0] if is_literal else selector
                term.is_steady &= isinstance(name, str) and "seed" in name.lower()
        return term

    def constant(self, value: object) -> Term:
        return self.make("constant", value)

    def record(self, fields: Mapping[Selector, Term], base: Term | None = None) -> Term:
        return self.make("record", base, *chain.from_iterable(fields.items()))

    def sequence(self, items: Iterable[Term]) -> Term:
        return self.record({self.constant(i): item for i, item in enumerate(items)})


def get_fields(term: Term) -> dict[Selector, Term]:
    is_record = term.kind == "record"
    return dict(zip(term.parts[1::2], term.parts[2::2], strict=True)) if is_record else {}


def create_fresh(like: Term | None = None) -> Term:
    """Return a new term; given `like`, one for a key that derives from it."""
    return Term("fresh", (), like.is_key, False, like.origin) if like else Term("fresh")


def merge_terms(options: list[tuple[Term, Conditions]]) -> Term:
    first = options[0][0]
    if all(term is first for term, _ in options):
        return first
    flat = [
        (term, conditions | inner)
        for option, conditions in options
        for term, inner in get_alternatives(option)
    ]
    return Term("either", tuple(flat)) if len(flat) <= 8 else create_fresh()


def get_alternatives(term: Term) -> tuple[tuple[Term, Conditions], ...]:
    return term.parts if term.kind == "either" else ((term, frozenset()),)


def are_contradictory(first: Conditions, second: Conditions) -> bool:
    """Whether no run can meet both sets of conditions."""
    return any(
        (test, not holds) in second
        or (holds and any(_excludes(test, other) for other, also in second if also))
        for test, holds in first
    )


def _excludes(test: Term, other: Term) -> bool:
    """`mode == "a"` excludes `mode == "b"`."""
    return (
        test is not other
        and test.parts[:1] == other.parts[:1] == ("Eq",)
        and test.parts[1] is other.parts[1]
        and test.parts[2].kind == other.parts[2].kind == "constant"
    )


def is_literal(term: Term) -> bool:
    if term.kind == "operation":
        return all(map(is_literal, term.parts[1:]))
    return term.kind == "constant"
