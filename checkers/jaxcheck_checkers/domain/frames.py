"""The record of analysing one function for one set of arguments."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol, TypeVar

from msgspec import Struct, field

from jaxcheck_checkers.domain.contexts import Scope, TraceState
from jaxcheck_checkers.domain.function_aliases import FunctionAliases
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.heap import Heap
from jaxcheck_checkers.domain.values import (
    Arguments,
    Class,
    Environment,
    Function,
    Instance,
    Module,
    Transformed,
    Value,
)
from jaxcheck_checkers.finding import SourceLocation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.frontend.yaml_config import ComposedConfig
from jaxcheck_checkers.imports.module_index import ModuleIndex

_SCRATCH_CODE = ir.Function(
    0,
    0,
    "<scratch>",
    [],
    [],
    None,
    None,
    [],
    [],
    frozenset(),
    frozenset(),
    frozenset(),
    frozenset(),
    False,
    frozenset(),
)


class CallContext(Struct):
    """How a call is made: inside which transforms, and through what."""

    trace: TraceState
    via: str = ""
    origin: SourceLocation | None = None
    wrapper: Transformed | None = None


class Event(Struct, eq=False):
    frame: Frame
    node: ir.Node
    scope: Scope

    @property
    def location(self) -> SourceLocation:
        return self.frame.locate(self.node)


E = TypeVar("E", bound=Event)


class Analysis(Struct, eq=False):
    """The work done on one heap: for an entry point, an import, or a call that others can share."""

    is_for_script: bool = False
    heap: Heap = field(default_factory=Heap)
    result: Any = None
    frames: list[Frame] = []
    results: dict[Hashable, Any] = {}  # of calls and constructions, by context
    stack: list[ir.Function] = []
    costs: dict[Hashable, int] = {}  # by definition
    # The analyses that it used, each with whether that was a call. A rejected one only counts
    # as a dependency of the cached results.
    children: dict[Analysis, bool] = {}
    rejected: list[Analysis] = []
    inspected_modules: set[str] = set()  # those whose imports or names it looked up
    configs: list[ComposedConfig] = []
    is_cyclic: bool = False  # it met an unfinished analysis, so it depends on where it started
    # What `entry_points` needs in order to call the code that nothing else calls.
    definitions: list[tuple[Function, Value]] = []  # with the value after decorators
    wrappers: list[Transformed] = []
    instances: list[Instance] = []
    loaders: list[tuple[Value, Event]] = []
    used: set[object] = set()  # called wrappers, iterated loaders and guarded device literals
    dead_callees: set[Function] = set()


class Interpreter(Protocol):
    """Statements hold expressions, which hold calls, which run statements: this closes the loop."""

    index: ModuleIndex
    function_aliases: FunctionAliases | None
    placeholders: set[Value]  # objects known by annotation only, whose age is unknown

    def run_body(self, frame: Frame, body: list[ir.Stmt]) -> None: ...

    def evaluate(self, frame: Frame, node: ir.Expr) -> Value: ...

    def evaluate_reference(self, frame: Frame, node: ir.Expr) -> Value: ...

    def evaluate_operand(self, frame: Frame, node: ir.Expr) -> Value: ...

    def call_value(
        self,
        frame: Frame,
        node: ir.Node,
        target: Value,
        arguments: Arguments,
        context: CallContext | None = None,
    ) -> Value: ...

    def get_module(self, key: str) -> Module: ...

    def import_module(self, analysis: Analysis, key: str) -> Frame | None: ...

    def apply_imports(self, analysis: Analysis, keys: list[str]) -> None: ...

    def analyze_shared(
        self,
        caller: Analysis,
        context: Hashable,
        analyze: Callable[[Analysis], Any],
        is_for_script: bool,
    ) -> Analysis | None: ...


class Frame(Environment):
    interpreter: Interpreter
    analysis: Analysis
    scope: Scope
    arguments: tuple[Value, ...] = ()
    events: list[Event] = field(default_factory=list)
    result: Value | None = None
    ensures: int = 0  # guards that hold once it returns, as after `require_cuda()`
    dead_arms: set[tuple[ir.Node, bool]] | None = None  # tests, and outcomes they cannot have
    cost: int = 0  # how many calls it makes
    returns_early: bool = False
    defining: Class | None = None  # the class whose body is being read
    discarded: ir.Node | None = None  # the expression statement being read
    assignment: ir.Assign | None = None  # the one being read

    events_by_type: dict[type, list[Any]] | None = None

    def group_events(self) -> dict[type, list[Any]]:
        """Return the events by their type. Call it only once the frame has finished."""
        if self.events_by_type is None:
            self.events_by_type = {}
            for event in self.events:
                self.events_by_type.setdefault(type(event), []).append(event)
        return self.events_by_type

    def list_events(self, kind: type[E]) -> Sequence[E]:
        return (self.events_by_type or self.group_events()).get(kind, ())

    def create_branch_scope(
        self, outer: Scope, node: ir.Node, holds: bool, guards: int, test: Value
    ) -> Scope:
        """Return the scope of one side of a test."""
        if guards & Guard.DEAD:
            self.dead_arms = self.dead_arms or set()
            self.dead_arms.add((node, holds))
        return outer.create_child(node, "then" if holds else "else", guards, test)


def create_scratch_frame(
    interpreter: Interpreter, analysis: Analysis, home: Environment, trace: TraceState
) -> Frame:
    """Return a frame that sees the variables of `home`, for events that are not its own."""
    return Frame(
        analysis.heap,
        home.module,
        _SCRATCH_CODE,
        {},
        trace,
        None,
        home,
        interpreter,
        analysis,
        Scope(),
    )
