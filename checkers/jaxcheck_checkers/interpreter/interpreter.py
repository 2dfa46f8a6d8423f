"""Runs modules and calls on heaps of their own, and keeps the results for every entry point."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import HOST, Scope
from jaxcheck_checkers.domain.events import Load
from jaxcheck_checkers.domain.frames import Analysis, Frame
from jaxcheck_checkers.domain.function_aliases import FunctionAliases
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.heap import Heap
from jaxcheck_checkers.imports.module_index import ModuleIndex
from jaxcheck_checkers.interpreter import calls, expressions, statements

_MAX_NESTING = 60  # of shared analyses


class ProjectInterpreter:
    """A shared analysis starts from an empty heap, so its result is a function of its context.

    It is therefore the same whichever entry point asks first, and whether or not it is cached.
    """

    run_body = staticmethod(statements.run_body)
    evaluate = staticmethod(expressions.evaluate)
    evaluate_reference = staticmethod(expressions.evaluate_reference)
    evaluate_operand = staticmethod(expressions.evaluate_operand)
    call_value = staticmethod(calls.call_value)

    def __init__(self, index: ModuleIndex, function_aliases: FunctionAliases) -> None:
        self.index = index
        self.function_aliases = function_aliases if function_aliases != FunctionAliases() else None
        self.placeholders: set[v.Value] = set()
        self._modules: dict[str, v.Module] = {}
        self._shared: dict[Hashable, Analysis] = {}
        self._unfinished: dict[Hashable, Analysis] = {}
        # Only for the current entry point:
        self._cyclic: dict[Hashable, Analysis] = {}
        self._script: Analysis | None = None
        self._applied_imports: set[str] = set()

    def begin_entry_point(self, is_script: bool) -> Analysis:
        analysis = Analysis(is_script)
        self._cyclic, self._applied_imports = {}, set()
        self._script = analysis if is_script else None
        return analysis

    def get_module(self, key: str) -> v.Module:
        if key not in self._modules:
            path = self.index.paths[key]
            parsed = self.index.parsed_modules[path]
            libraries = frozenset(node.module.partition(".")[0] for node in parsed.imports)
            is_test = self.index.is_test(key)
            self._modules[key] = v.Module(
                key,
                path,
                parsed.unpack(),
                libraries,
                is_test,
                frozenset(parsed.digests.tracked_names),
            )
        return self._modules[key]

    def run_module(self, analysis: Analysis, key: str) -> Frame:
        module = self.get_module(key)
        frame = Frame(
            analysis.heap, module, module.source.code, {}, HOST, None, None, self, analysis, Scope()
        )
        analysis.frames.append(frame)
        analysis.result = analysis.results[key] = frame  # a circular import sees it unfinished
        self.run_body(frame, module.source.code.body)
        return frame

    def import_module(self, analysis: Analysis, key: str) -> Frame | None:
        """Return a module's frame. What it changes in other modules is left out."""
        frame: Frame | None = analysis.results.get(key)
        if frame is None and key in self.index.paths:
            if unfinished := self._unfinished.get((key, False)):
                analysis.is_cyclic |= unfinished is not analysis
                frame = unfinished.result
            elif imported := self.analyze_shared(
                analysis, key, partial(self.run_module, key=key), False
            ):
                analysis.children.setdefault(imported, False)
                frame = analysis.results[key] = imported.result
        return frame

    def apply_imports(self, analysis: Analysis, keys: list[str]) -> None:
        """Give a script what its imports change, such as the entries of a registry."""
        if analysis is not self._script:
            return
        for key in keys:
            if key not in self._applied_imports:
                self._applied_imports.add(key)
                if (frame := self.import_module(analysis, key)) and frame.analysis is not analysis:
                    for event in frame.list_events(Load):
                        is_new = not self._applied_imports.issuperset(event.keys)
                        if is_new and not event.scope.guards & Guard.DEAD:
                            self.apply_imports(analysis, event.keys)
                    merge_writes(analysis.heap, frame.heap)

    def analyze_shared(
        self,
        caller: Analysis,
        context: Hashable,
        analyze: Callable[[Analysis], Any],
        is_for_script: bool,
    ) -> Analysis | None:
        """Return the analysis of `context` on an empty heap, or None if it is under way."""
        context = context, is_for_script
        analysis = self._shared.get(context) or self._cyclic.get(context)
        if analysis is None:
            if context in self._unfinished or len(self._unfinished) >= _MAX_NESTING:
                caller.is_cyclic = True
                return None
            analysis = self._unfinished[context] = Analysis(is_for_script)
            caller.heap.swap()
            try:
                analysis.result = analyze(analysis)
            finally:
                analysis.heap.swap()
                caller.heap.swap()
                del self._unfinished[context]
            analysis.heap.is_frozen = True
            analysis.results.clear()
            (self._cyclic if analysis.is_cyclic else self._shared)[context] = analysis
        caller.is_cyclic |= analysis.is_cyclic
        return analysis


def merge_writes(heap: Heap, frozen: Heap) -> None:
    """Add the writes of `frozen` to the active `heap`, and keep those that it already holds."""
    for target, contents in frozen.inactive_contents.items():
        heap.write(target)
        if type(target) is v.Container:
            contents, rest, order_taint = contents
            target.rest = (
                ops.join(target.rest, rest) if target.rest and rest else target.rest or rest
            )
            target.order_taint = target.order_taint or order_taint
        current = target.fields if isinstance(target, v.Object) else target.get_contents()
        for key, value in contents.items():
            current[key] = ops.join(current.get(key, value), value)
