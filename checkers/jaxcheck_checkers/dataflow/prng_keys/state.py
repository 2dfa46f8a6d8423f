"""What one function's walk knows: its variables, the tests passed, and the keys used."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable

from msgspec import Struct, field
from msgspec.structs import replace

from jaxcheck_checkers.dataflow.prng_keys.terms import (
    Conditions,
    Selector,
    Term,
    Terms,
    create_fresh,
    get_alternatives,
    get_fields,
)
from jaxcheck_checkers.dataflow.prng_keys.uses import (
    ESCAPE,
    FOLD,
    KEY_CREATION,
    ConstantKey,
    Iteration,
    KeyUse,
    KeyUseTable,
    KeyViolations,
    Reuse,
)
from jaxcheck_checkers.domain.events import Construct, ExternalCall, InternalCall
from jaxcheck_checkers.domain.frames import Event, Frame
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_placeholder_name


class Summary(Struct, eq=False):
    """What a call does, in terms of its parameters and free names."""

    uses: list[tuple[Term, KeyUse]] = []
    result: Term | None = None
    renewed: set[Term] = set()  # attributes and outer variables that it may assign
    has_loop: bool = False
    consumers: set[str] = set()  # the library functions that its keys reach
    violations: KeyViolations = field(default_factory=KeyViolations)


Values = dict[str | Term, Term]
Outcome = tuple[Values, Conditions]


class State:
    def __init__(
        self,
        frame: Frame,
        events: list[Event],
        terms: Terms,
        get_summary: Callable[[Frame], Summary | None],
    ) -> None:
        self.frame, self.terms, self.get_summary = frame, terms, get_summary
        self.events: dict[ir.Node, list[Event]] = defaultdict(list)
        for event in events:
            if type(event) in (ExternalCall, InternalCall, Construct):
                self.events[event.node].append(event)
        # By name for a local, and by the term of its first value for any other access path.
        self.values: Values = {}
        self.conditions: Conditions = frozenset()
        self.iterations: tuple[Iteration, ...] = ()
        self.key_uses = KeyUseTable()
        self.summary = Summary()
        self.results: list[Term] = []
        self.jumps: dict[str, list[Outcome]] = defaultdict(list)  # by `break` and `continue`
        self.is_hypothetical = False  # in an arm that these arguments never reach
        self.is_deliberate = False
        self.truth_tests: list[tuple[Term, ir.Name]] = []
        self.own_locations: set[object] = set()

    def read(self, place: Term) -> Term:
        if place in self.values:
            return self.values[place]
        if place.kind != "part" or place.parts[0].kind != "record":
            return place
        record, selector = place.parts
        if field := get_fields(record).get(selector):
            return field
        # A copy's changed fields are known by name, so it is unknown which positions they hold.
        base = record.parts[0]
        return self.read_part(base, selector) if base and isinstance(selector, str) else place

    def read_part(self, base: Term, selector: Selector) -> Term:
        return self.read(self.terms.make("part", base, selector))

    def read_item(self, base: Term, index: int) -> Term:
        return self.read_part(base, self.terms.constant(index))

    def resolve_writes(self, term: Term) -> Term:
        """Return a record as it stands now, for a caller that has not seen the writes to it."""
        if term.kind != "record":
            return term
        fields = {
            name: self.resolve_writes(self.read_part(term, name)) for name in get_fields(term)
        }
        for place, value in self.values.items():
            if isinstance(place, Term) and place.kind == "part" and place.parts[0] is term:
                fields.setdefault(place.parts[1], value)
        return self.terms.record(fields, term.parts[0])

    def write(self, place: Term, value: Term) -> None:
        self.values[place] = value
        if place.is_outer:
            self.summary.renewed.add(place)

    def consume(self, uses: Iterable[tuple[Term, KeyUse]]) -> None:
        """Record uses that exclude each other, or that a callee has already checked."""
        entries: list[tuple[Term, KeyUse]] = []
        for key, use in uses:
            for term, conditions in get_alternatives(key):
                placed = replace(
                    use,
                    conditions=self.conditions | conditions,
                    iterations=self.iterations,
                    is_deliberate=use.is_deliberate
                    or self.is_deliberate
                    or is_placeholder_name(use.key),
                )
                is_empty = term.kind == "record" and not any(term.parts)
                if term.kind != "constant" and not is_empty:
                    entries += self._list_entries(term, placed)
        for term, use in entries:
            if clash := self.key_uses.find_conflict(term, use):
                self._record_conflict(term, use, *clash)
        for term, use in entries:
            self.key_uses.add(term, use)
            self.summary.consumers.add(use.consumer)
            if not self.is_hypothetical:
                self.summary.uses.append((term, use))

    def _list_entries(self, term: Term, use: KeyUse) -> list[tuple[Term, KeyUse]]:
        entries = [] if term.is_stateful else [(term, use)]
        origin = term.origin
        is_drawn = use.kind not in (FOLD, ESCAPE) or term.is_stateful
        if origin and origin.seed.is_steady and is_drawn:
            made = self.terms.make("made", origin.location, origin.seed)
            entries.append((made, replace(use, kind=KEY_CREATION, origin=origin, data=None)))
        return entries

    def _record_conflict(
        self, term: Term, use: KeyUse, earlier: KeyUse, across: Iteration | None
    ) -> None:
        violations = self.summary.violations
        is_local = {earlier.location, use.location} <= self.own_locations
        if (
            across
            and across.kind == "sweep"
            and self.own_locations.isdisjoint({earlier.location, use.location})
        ):
            return  # each setting starts from the same key
        if use.origin:
            violations.constants.append(
                ConstantKey(use.origin, "on every iteration of a loop", use.is_deliberate)
            )
        elif (
            across
            or not self.own_locations.isdisjoint({earlier.location, use.location})
            or not self._is_closure(term)
        ):
            is_stored = (
                term.kind == "part"
                and isinstance(term.parts[1], str)
                and term.parts[0].parts[:1] != ("self",)
            )
            violations.reuses.append(Reuse(earlier, use, across, is_local, is_stored))

    def _is_closure(self, term: Term) -> bool:
        """A closure over a key, such as a loss, is a fixed function that may be called again."""
        owner = term.parts[0] if term.kind == "free" else self.frame.code
        return term.kind != "part" and owner.name != "<module>"


class Substitution:
    """Restates a callee's terms as the caller's."""

    def __init__(self, state: State, parameters: dict[str, Term]) -> None:
        self.state, self.parameters = state, parameters
        self._done: dict[Term, Term] = {}

    def value(self, term: Term) -> Term:
        if term not in self._done:
            self._done[term] = self._substitute_uncached(term)
        return self._done[term]

    def _substitute_uncached(self, term: Term) -> Term:
        if term.kind == "parameter":
            return self.parameters.get(term.parts[0]) or create_fresh()
        if term.kind in ("part", "free"):
            place = self.place(term)
            if isinstance(place, str):
                return self.state.values.get(place) or create_fresh()
            return self.state.read(place)
        if term.kind in ("operation", "record", "made"):
            return self.state.terms.make(term.kind, *self._substitute_parts(term))
        if term.kind == "constant":
            return term
        return Term("fresh", (), term.is_key)

    def place(self, term: Term) -> str | Term:
        if term.kind == "free":
            owner, name = term.parts
            return name if owner is self.state.frame.code else term
        return self.state.terms.make("part", *self._substitute_parts(term))

    def _substitute_parts(self, term: Term) -> list[object]:
        return [self.value(part) if type(part) is Term else part for part in term.parts]
