"""Call the code that nothing is seen to call, so that all of a module is analysed."""

from collections import Counter
from itertools import islice
from typing import cast

from msgspec import Struct

from jaxcheck_checkers.domain import classes
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import Scope
from jaxcheck_checkers.domain.events import InternalCall
from jaxcheck_checkers.domain.frames import (
    Analysis,
    Event,
    Frame,
    Interpreter,
    create_scratch_frame,
)
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.interpreter import functions, instances, iteration
from jaxcheck_checkers.interpreter.context_selection import is_relevant
from jaxcheck_checkers.name_heuristics import is_private_helper

# Libraries call these on the objects that they are given.
_HOOKS = ("__call__", "forward", "__getitem__", "__iter__", "__next__", "training_step")


_MAX_INSTANCE_COUNT = 4  # of one class, whose hooks are called for each
_MAX_ROUNDS = 12  # each calls what the one before has defined, which need never end


class SyntheticCall(Struct, eq=False):
    call_edge: InternalCall
    definer: v.Environment  # the frame that holds the definition
    # A plain function needs no synthetic caller if a real one turns up; a transform of one does.
    is_transformed: bool
    is_local: bool  # it is about an object of this entry point, which no other module can call


class SyntheticCaller:
    def __init__(self, interpreter: Interpreter, analysis: Analysis, top: Frame) -> None:
        self.analyses = [analysis]
        self.synthetic_calls: list[SyntheticCall] = []
        self._interpreter, self._analysis, self._module = interpreter, analysis, top.module
        self._pending = Analysis()  # holds what is still to be called
        self._collected = {analysis}
        self._child_count = self._frame_count = 0
        self._entered: set[object] = set()  # code, and pairs of code and receiver
        self._hook_counts: Counter[v.Function] = Counter()
        self._instances: dict[v.Class, v.Instance] = {}
        if top.analysis is not analysis:
            self._collect_shared(top.analysis)

    def call_uncalled_code(self) -> None:
        pending, has_called_hooks = self._pending, False
        self._collect()
        for _ in range(_MAX_ROUNDS):
            wrappers, pending.wrappers = pending.wrappers, []
            definitions, pending.definitions = pending.definitions, []
            # Private helpers go last, since a caller knows more of their arguments.
            for function, value in sorted(
                definitions, key=lambda pair: is_private_helper(pair[0].node.name)
            ):
                if self._is_uncalled(function):
                    self._call_definition(function, value)
            for wrapper in reversed(wrappers):
                if wrapper not in pending.used:
                    self._call_definition(wrapper, wrapper)
            if not pending.definitions:
                loaders, pending.loaders = pending.loaders, []
                for loader, creation in reversed(loaders):
                    self._iterate_loader(loader, creation)
                new_instances, pending.instances = pending.instances, []
                for instance in new_instances:
                    self._call_hooks(instance, is_first_round=not has_called_hooks)
                has_called_hooks = True

    def _collect(self) -> None:
        """Take in what the latest calls have defined and used."""
        analysis = self._analysis
        self._add(analysis, analysis.frames[self._frame_count :])
        analysis.definitions, analysis.wrappers, analysis.instances, analysis.loaders = (
            [],
            [],
            [],
            [],
        )
        children = [
            *islice(reversed(analysis.children.items()), len(analysis.children) - self._child_count)
        ]
        self._child_count, self._frame_count = len(analysis.children), len(analysis.frames)
        for child, is_call in reversed(children):
            if is_call:
                self._collect_shared(child)

    def _collect_shared(self, analysis: Analysis) -> None:
        if analysis not in self._collected:
            self._collected.add(analysis)
            self.analyses.append(analysis)
            self._add(analysis, analysis.frames)
            for child, is_call in analysis.children.items():
                if is_call:
                    self._collect_shared(child)

    def _add(self, analysis: Analysis, frames: list[Frame]) -> None:
        pending = self._pending
        pending.definitions += analysis.definitions
        pending.wrappers += analysis.wrappers
        pending.loaders += analysis.loaders
        pending.used |= analysis.used
        pending.dead_callees |= analysis.dead_callees
        for instance in analysis.instances:
            if instance not in self._interpreter.placeholders:
                pending.instances.append(instance)
                if instance.depth == instance.kind.depth:
                    self._instances.setdefault(instance.kind, instance)
        for frame in frames:
            self._entered.add(frame.code)
            if frame.arguments and type(frame.arguments[0]) is v.Instance:
                self._entered.add((frame.code, frame.arguments[0].original or frame.arguments[0]))

    def _is_uncalled(self, function: v.Function) -> bool:
        """A constructor that has run only for an annotation's sake has not been called."""
        is_constructor = function.owner is not None and function.node.name == "__init__"
        return function.node not in self._entered or (
            is_constructor and function.owner not in self._instances
        )

    def _call_definition(self, definition: v.Function | v.Transformed, value: v.Value) -> None:
        home, scope = definition.parent, definition.scope
        if definition in self._pending.dead_callees:
            scope = Scope(guards=Guard.DEAD)
        caller = self._create_caller(home)
        arguments = v.Arguments(has_unknown_arguments=True)
        function = functions.unwrap_function(value)
        if (
            function
            and function.owner
            and function.binding != "staticmethod"
            and not _is_bound(value)
        ):
            kind = function.owner
            receiver: v.Value | None = self._instances.get(kind)
            if type(receiver) is v.Instance and receiver.built_in:
                home = receiver.built_in  # so that it inherits the guards on its construction
            else:
                receiver = instances.construct_instance(caller, kind.node, kind, arguments)
            value = v.Bound(kind if function.binding == "classmethod" else receiver, value)
        if not (definition is function and function.node.name == "__init__" and caller.events):
            self._interpreter.call_value(caller, definition.node, value, arguments)
        self._record(caller, home, scope, definition.parent, type(definition) is v.Transformed)

    def _call_hooks(self, instance: v.Instance, is_first_round: bool) -> None:
        for name in _HOOKS:
            member = classes.find_member(instance.kind, name)
            if (
                type(member) is not v.Function
                or not instance.built_in
                or (member.node, instance) in self._entered
            ):
                continue
            is_distinct = (
                is_first_round
                and self._hook_counts[member] < _MAX_INSTANCE_COUNT
                and not classes.is_layer(instance.kind)
                and any(map(is_relevant, instance.fields.values()))
            )
            if member.node not in self._entered or is_distinct:
                self._hook_counts[member] += 1
                caller = self._create_caller(member.parent)
                arguments = v.Arguments(has_unknown_arguments=True)
                self._interpreter.call_value(
                    caller, member.node, v.Bound(instance, member), arguments
                )
                self._record(
                    caller, instance.built_in, Scope(), instance.built_in, is_distinct, True
                )

    def _iterate_loader(self, loader: v.Value, creation: Event) -> None:
        """A DataLoader that is passed to external code still runs its dataset."""
        if loader not in self._pending.used:
            caller = self._create_caller(creation.frame)
            iteration.get_element(caller, creation.node, loader)
            self._record(caller, creation.frame, creation.scope, creation.frame, True, True)

    def _create_caller(self, home: v.Environment) -> Frame:
        return create_scratch_frame(self._interpreter, self._analysis, home, home.trace)

    def _record(
        self,
        caller: Frame,
        home: v.Environment,
        scope: Scope,
        definer: v.Environment,
        is_transformed: bool = False,
        is_local: bool = False,
    ) -> None:
        for call_edge in caller.list_events(InternalCall):
            call_edge.frame, call_edge.scope, call_edge.is_synthetic = (
                cast(Frame, home),
                scope,
                True,
            )
            is_kept = is_transformed or call_edge.origin is not None
            self.synthetic_calls.append(SyntheticCall(call_edge, definer, is_kept, is_local))
        self._collect()


def _is_bound(value: v.Value) -> bool:
    while type(value) is v.Transformed or type(value) is v.Partial:
        value = value.target
    return type(value) is v.Bound
