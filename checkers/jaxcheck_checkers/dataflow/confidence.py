"""The one measure of how sure it is that a path of calls runs."""

from collections.abc import Sequence

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import InternalCall
from jaxcheck_checkers.domain.frames import Event
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.frontend import ir

# The most doubt that an error or warning may have. A crash allows less, since working code can
# only hold one on a path that it avoids.
MAX_DOUBT, MAX_CRASH_DOUBT = 2, 1


def measure_doubt(path: Sequence[Event]) -> int:
    """Count the links that lie behind an undecided condition.

    Libraries that serve many kinds of callers choose their path by such conditions.
    """
    return sum(bool(link.scope.guards & Guard.UNDECIDED) for link in path)


def measure_trace_doubt(event: Event, trace_path: list[InternalCall]) -> int:
    """The same from a transform to `event`. A transform that is itself optional counts fully."""
    wrapper = trace_path[0].wrapper if trace_path else None
    is_optional = (
        wrapper is not None
        and wrapper.scope.guards & Guard.UNDECIDED
        and wrapper.parent.module is not event.frame.module
    )
    return measure_doubt([*trace_path[1:], event]) + (MAX_DOUBT + 1 if is_optional else 0)


def measure_crash_doubt(event: Event, trace_path: list[InternalCall]) -> int:
    """Add what lets a program avoid a crash: another callee, a full cache, an absent argument."""
    links = [*trace_path[1:], event]
    tests = [
        getattr(scope.node, "test", scope.node)
        for link in links
        for scope in link.scope.chain()
        if scope.guards & Guard.UNDECIDED
        and scope.kind in ("then", "else")
        and type(scope.subject) not in (v.Array, v.Constant)
    ]
    is_avoidable = any(type(test) is ir.Compare and test.operator == "Is" for test in tests) or any(
        link.scope.guards & Guard.GUESSED
        or (link.frame.function and link.frame.function.manages_state)
        for link in links
    )
    weight = 1 if len(trace_path) <= 2 else 2
    return max(measure_trace_doubt(event, trace_path), weight * len(tests)) + (
        MAX_DOUBT if is_avoidable else 0
    )


def is_off_by_default(event: Event) -> bool:
    """Whether `event` lies behind a flag that is false unless someone sets it."""
    return any(
        scope.kind == "then"
        and type(scope.subject) is v.Option
        and ops.get_default(scope.subject) == v.FALSE
        for scope in event.scope.chain()
    )
