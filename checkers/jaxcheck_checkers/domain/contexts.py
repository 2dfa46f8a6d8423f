"""Where code runs: inside which transforms, branches and loops."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from jaxcheck_checkers.finding import SourceLocation
from jaxcheck_checkers.frontend import ir


class TraceState(Struct, frozen=True, gc=False):
    """The transforms that enclose a call."""

    depth: int = 0  # how many of them run Python once and replay the result
    stages: bool = False  # whether every JAX result is a tracer
    batched: bool = False
    differentiated: bool = False
    is_torch: bool = False
    keeps_nnx_state: bool = False


HOST = TraceState()


class OrderTaint(Struct, eq=False):
    """An order that differs between runs or machines."""

    location: SourceLocation
    source: str
    cause: str  # listing, walk, set or completion


class Scope(Struct, eq=False):
    """A branch, loop or `try` around an event, within its function."""

    parent: Scope | None = None
    node: ir.Node | None = None
    kind: str = "body"  # or then, else, after, loop, try, handler, finally
    guards: int = 0  # includes those of the parents
    subject: object = None  # what is tested or iterated over
    exit: str = ""  # how the block ends, if it never falls through
    order_taint: OrderTaint | None = None  # set inside a loop whose order is arbitrary

    def create_child(
        self, node: ir.Node, kind: str, guards: int = 0, subject: object = None
    ) -> Scope:
        return Scope(self, node, kind, self.guards | guards, subject, "", self.order_taint)

    def chain(self) -> Iterator[Scope]:
        """Yield this scope and those around it, innermost first."""
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent

    def is_unconditional(self) -> bool:
        return all(scope.kind in ("body", "after") for scope in self.chain())

    def list_loops(self) -> list[Scope]:
        """Return the loops that can bring control back here, innermost first."""
        loops, leaves_loop = [], False
        for scope in self.chain():
            if scope.exit in ("return", "raise"):
                break
            leaves_loop |= scope.exit == "break"
            if scope.kind == "loop":
                if not leaves_loop:
                    loops.append(scope)
                leaves_loop = False
        return loops

    def leads_to(self, later: Scope) -> bool:
        """Whether control can pass from here to code further down, in `later`."""
        theirs = set(later.chain())
        others = {scope.node for scope in theirs if scope.kind == "else"}
        for scope in self.chain():
            if scope in theirs:
                break
            if scope.exit in ("return", "raise") or (scope.kind == "then" and scope.node in others):
                return False
        return True
