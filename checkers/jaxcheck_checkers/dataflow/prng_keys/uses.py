"""Which uses each key has had, and which two uses give the same numbers."""

from __future__ import annotations

from collections import defaultdict

from msgspec import Struct

from jaxcheck_checkers.dataflow.prng_keys.terms import Conditions, Origin, Term, are_contradictory
from jaxcheck_checkers.finding import Related, SourceLocation
from jaxcheck_checkers.frontend import ir

DRAW, SPLIT, FOLD = "draw", "split", "fold"
ESCAPE = "handover"  # to code out of sight, which most likely draws or splits
KEY_CREATION = "made"  # any use of a key that was built from a seed, charged to that seed
REORDERING = ("jax.random.permutation", "jax.random.choice")
_MAX_USE_COUNT = 12  # for one key; more would only repeat a finding


class Iteration(Struct, frozen=True):
    """One of the two passes that stand for all passes of a loop."""

    loop: ir.Node
    number: int
    kind: str  # steps, sweep, comprehension, leaves, or traced for `scan` and the like


class KeyUse(Struct, frozen=True):
    kind: str
    location: SourceLocation  # the call in which the key is written
    key: str  # as written there
    callee: str
    consumer: str  # the function that finally takes the key
    data: Term | None = None  # what is folded in, split into, permuted or initialised
    origin: Origin | None = None  # for MADE
    is_key: bool = True  # false if only another use can show that this is a key
    is_deliberate: bool = False  # names suggest a placeholder, or the copy of a network
    is_evaluation: bool = False  # the key passes through a function that evaluates or renders
    has_no_counter: bool = False  # an escape whose other arguments cannot hold the step
    only_reorders: bool = False  # the callee does nothing with it but permute
    inner: tuple[Related, ...] = ()  # how the callee comes to consume it
    conditions: Conditions = frozenset()
    iterations: tuple[Iteration, ...] = ()


class Reuse(Struct, frozen=True):
    first: KeyUse
    second: KeyUse
    across: Iteration | None  # set if they are in two passes of one loop
    is_local: bool  # both are written in the function that was being read
    is_stored: bool  # the key is a field of an argument other than `self`


class ConstantKey(Struct, frozen=True):
    origin: Origin
    circumstance: str  # a clause
    is_deliberate: bool


class KeyViolations(Struct):
    reuses: list[Reuse] = []
    returned: list[tuple[SourceLocation, str, KeyUse]] = []  # consumed keys that are returned
    stored: list[tuple[SourceLocation, str, KeyUse]] = []  # those that are stored in an object
    constants: list[ConstantKey] = []
    tested: list[tuple[SourceLocation, str, KeyUse]] = []  # keys whose truth Python asks for


class KeyUseTable:
    def __init__(self) -> None:
        self.uses: dict[Term, tuple[KeyUse, ...]] = defaultdict(tuple)

    def find_conflict(self, term: Term, use: KeyUse) -> tuple[KeyUse, Iteration | None] | None:
        # The same line run again explains more than another line would.
        earlier_uses = self.uses.get(term, ())
        for earlier in sorted(
            earlier_uses, key=lambda other: (other.is_deliberate, other.location != use.location)
        ):
            across = _find_crossed_iteration(earlier, use)
            if _is_conflict(term, earlier, use, across) and not are_contradictory(
                earlier.conditions, use.conditions
            ):
                return earlier, across
        return None

    def add(self, term: Term, use: KeyUse) -> None:
        self.uses[term] = (*self.uses[term][: _MAX_USE_COUNT - 1], use)


def _find_crossed_iteration(first: KeyUse, second: KeyUse) -> Iteration | None:
    for mine, theirs in zip(first.iterations, second.iterations, strict=False):
        if mine != theirs:
            return theirs if mine.loop is theirs.loop else None
    return None


def _is_conflict(term: Term, first: KeyUse, second: KeyUse, across: Iteration | None) -> bool:
    kinds = {first.kind, second.kind}
    if across and first.location == second.location and _is_occasional(first, second):
        return False
    if KEY_CREATION in kinds:
        is_step = across is not None and across.kind != "sweep"
        return is_step and first.origin is not second.origin and first.location == second.location
    if ESCAPE in kinds:
        return _is_escape_conflict(term, first, second, across)
    if kinds == {FOLD}:
        is_same = first.data is second.data and first.data is not None and first.data.is_steady
        return is_same and not (across and across.kind == "sweep")
    if FOLD in kinds:
        fold, split = (first, second) if first.kind == FOLD else (second, first)
        return SPLIT in kinds and not _is_beyond(fold.data, split.data)
    if first.consumer == second.consumer and (first.consumer in REORDERING or first.only_reorders):
        # One key puts several arrays in the same order.
        is_lockstep = across is None or across.kind in ("comprehension", "leaves", "sweep")
        return not (
            is_lockstep
            and (
                first.data is not second.data
                or first.only_reorders
                or (across and across.kind == "leaves")
            )
        )
    if (
        first.consumer == second.consumer == ".init"
        and (first.data is second.data or first.location == second.location)
        and not across
    ):
        return False  # a copy of one network
    return not (across and across.kind == "sweep" and first.inner)


def _is_escape_conflict(
    term: Term, first: KeyUse, second: KeyUse, across: Iteration | None
) -> bool:
    if FOLD in (first.kind, second.kind) or not (term.is_key or first.is_key or second.is_key):
        return False
    # The same unseen function may fold in a step number, or be compared with itself.
    if across and across.kind == "traced" and first.location == second.location:
        return term.is_key and second.has_no_counter
    # A key that is passed on and also carried is split in the next iteration.
    is_carried = first.kind == ESCAPE and second.kind == SPLIT and term.is_key
    return first.consumer != second.consumer and (
        across is None or (is_carried and across.kind in ("steps", "traced"))
    )


def _is_occasional(first: KeyUse, second: KeyUse) -> bool:
    """Whether a use waits for a test that one pass alone may meet: `i == 0`, `i >= n - 1`."""
    return any(
        test.kind == "operation"
        and ((test.parts[0] in ("Eq", "Is") and holds) or _is_last_index(test.parts[-1]))
        for test, holds in first.conditions ^ second.conditions
    )


def _is_last_index(term: Term) -> bool:
    return term.kind == "operation" and term.parts[0] == "Sub" and term.parts[-1].parts == (1,)


def _is_beyond(folded: Term | None, count: Term | None) -> bool:
    """`fold_in(key, i)` is `split(key, n)[i]`, so a constant of `n` or more is safe."""
    if folded is None or folded.kind != "constant":
        return folded is not None and folded is count
    (number,), known_count = folded.parts, count is not None and count.kind == "constant"
    size = count.parts[0] if count and known_count else 100
    return not isinstance(number, int) or not isinstance(size, int) or not 0 <= number < size
