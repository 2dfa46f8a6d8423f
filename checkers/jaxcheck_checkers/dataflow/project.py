"""One entry point and the code that it reaches, as the rules see it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar, cast

from jaxcheck_checkers.dataflow.call_graph import list_reachable_frames
from jaxcheck_checkers.dataflow.roots import GUARDED, MODULE, Usage, select_roots
from jaxcheck_checkers.dataflow.syntax_queries import list_enclosing_functions
from jaxcheck_checkers.domain.classes import is_layer
from jaxcheck_checkers.domain.events import ExternalCall, InternalCall
from jaxcheck_checkers.domain.frames import E, Event, Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.values import Class, Constant
from jaxcheck_checkers.finding import Mitigation, Related, SourceLocation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter.entry_points import EntryPoint
from jaxcheck_checkers.library_specs.aliases import CONFIGURED_IMPORTS

T = TypeVar("T")
Routes = dict[Frame, InternalCall | None]


class Project:
    def __init__(self, entry_point: EntryPoint, usage: Usage, caches: dict[object, Any]) -> None:
        """`usage` tells how other modules use this one, and `caches` outlives the entry point."""
        self.entry_point, self._caches = entry_point, caches
        self.module = entry_point.top.module
        self.index = entry_point.top.interpreter.index
        self.roots = select_roots(entry_point, usage)
        self._starts = [entry_point.top, *filter(None, [entry_point.main])]
        self._import_guards = Guard.SOME_DEVICE if usage.get(MODULE) == GUARDED else 0
        self.frames = list_reachable_frames(self._starts, self.roots, with_dead=True)
        self._routes: dict[int, Routes] = {}
        self._shared: dict[object, object] = {}
        self._by_type: dict[type, list[Event]] = defaultdict(list)
        self._by_name: dict[str, list[ExternalCall]] = defaultdict(list)
        self._by_method: dict[str, list[ExternalCall]] = defaultdict(list)
        self._roots_from: dict[Frame, list[InternalCall]] = defaultdict(list)
        self._list_entries: dict[Frame, list[InternalCall]] = defaultdict(list)
        # What an import did is evidence, though its own module reports it.
        imports = [
            frame for frame in entry_point.imports.values() if frame.module is not self.module
        ]
        for frame in self.frames + imports:
            for kind, events in frame.group_events().items():
                self._by_type[kind] += events
        for call in self.events(ExternalCall):
            self._by_name[call.name].append(call)
            self._by_method[call.method].append(call)
        for call_edge in self.roots:
            self._roots_from[call_edge.frame].append(call_edge)

    def get_analysis(self, analysis: Callable[["Project"], T]) -> T:
        """Run an analysis once, however many rules ask for it."""
        if analysis not in self._shared:
            self._shared[analysis] = analysis(self)
        return cast(T, self._shared[analysis])

    def get_cache(self, factory: Callable[[], T]) -> T:
        """Return an object that all entry points share, for what depends on a frame alone."""
        if factory not in self._caches:
            self._caches[factory] = factory()
        return cast(T, self._caches[factory])

    def events(self, kind: type[E]) -> list[E]:
        """Return all events of a kind, whether or not they can run."""
        return cast(list[E], self._by_type[kind])

    def calls(
        self, names: Iterable[str] = (), methods: Iterable[str] = ()
    ) -> Iterator[ExternalCall]:
        for index, keys in (self._by_name, names), (self._by_method, methods):
            for key in sorted(index.keys() & keys) if keys and index else ():
                yield from index[key]

    def get_callers(self) -> dict[Frame, list[InternalCall]]:
        """Return the calls that were seen to lead to each frame."""
        if not self._list_entries:
            for call_edge in self.events(InternalCall):
                self._list_entries[call_edge.callee].append(call_edge)
        return self._list_entries

    def mitigate_in_all_modules(self, token: str) -> list[Mitigation]:
        """Return the mitigation `token` for each module whose code this entry point may run."""
        keys = {frame.module.key for frame in (*self.frames, *self.entry_point.imports.values())}
        keys.update(*(self.index.plugins.get(key, ()) for key in list(keys)))
        paths = [self.index.paths[key] for key in keys]
        if self.imports_by_computed_name():
            paths += {self.module.path.parent, *self.index.list_top_directories(keys)}
        return [Mitigation(SourceLocation(path, 0, 0), token) for path in paths]

    def imports_by_computed_name(self) -> bool:
        return self.entry_point.is_script and any(
            call.name != "importlib.import_module" or type(call.first) is not Constant
            for call in self.calls(CONFIGURED_IMPORTS)
        )

    def list_enclosing_functions(self, location: SourceLocation) -> list[str]:
        module = self.entry_point.top.interpreter.get_module(self.index.keys[location.path])
        return list_enclosing_functions(module, location.line)

    def defines_layers(self) -> bool:
        values = self.entry_point.top.variables.values()
        return any(type(value) is Class and is_layer(value) for value in values)

    def list_called_names(self) -> Iterable[str]:
        return self._by_name.keys()

    def reaches(self, event: Event, unless: int = 0) -> bool:
        """Whether an event can run without passing any of the guards `unless`."""
        unless |= Guard.DEAD
        return not event.scope.guards & unless and event.frame in self._find_reached(unless)

    def iter_reachable(self, events: Iterable[E], unless: int = 0) -> Iterator[E]:
        return (event for event in events if self.reaches(event, unless))

    def find_call_path(self, frame: Frame, unless: int = 0) -> list[InternalCall]:
        """Return the shortest chain of calls that leads to a frame, outermost first."""
        routes, chain = self._find_reached(unless | Guard.DEAD), []
        while call_edge := routes.get(frame):
            chain.append(call_edge)
            frame = call_edge.frame
        return chain[::-1]

    def _find_reached(self, unless: int) -> Routes:
        if unless not in self._routes:
            routes: Routes = dict.fromkeys([] if unless & self._import_guards else self._starts)
            pending = list(routes)
            for frame in pending:
                for call_edge in (
                    *frame.list_events(InternalCall),
                    *self._roots_from.get(frame, ()),
                ):
                    if call_edge.callee not in routes and not _is_blocked(call_edge, unless):
                        routes[call_edge.callee] = call_edge
                        pending.append(call_edge.callee)
            self._routes[unless] = routes
        return self._routes[unless]


def _is_blocked(call_edge: InternalCall, unless: int) -> bool:
    """A flag guards nothing if both of its branches call the same function."""
    scope = call_edge.scope
    guards = scope.guards & unless
    if (
        not guards
        or guards & ~(Guard.FLAG | Guard.UNDECIDED)
        or not scope.parent
        or scope.parent.guards & unless
    ):
        return bool(guards)
    return not any(
        other.callee.code is call_edge.callee.code
        and other.scope.node is scope.node
        and other.scope.kind != scope.kind
        for other in call_edge.frame.list_events(InternalCall)
    )


def describe_call_path(chain: Iterable[InternalCall]) -> tuple[Related, ...]:
    """Return a chain of calls as evidence."""
    return tuple(
        Related(
            call_edge.location,
            f"{format_function_name(call_edge.frame)} calls"
            f" {format_function_name(call_edge.callee)}",
        )
        for call_edge in chain
        if not call_edge.is_synthetic
    )


def format_function_name(frame: Frame) -> str:
    if frame.function is None:
        return "the top level"
    owner = frame.function.owner
    if frame.code.name == "<lambda>":
        return "a lambda"
    return f"`{owner.node.name}.{frame.code.name}`" if owner else f"`{frame.code.name}`"


def quote_node(node: ir.Node) -> str:
    text = ir.unparse(node)
    return "this value" if text == "..." else f"`{text}`"
