"""Run one module as a program of its own, and then whatever it leaves uncalled."""

from typing import cast

from msgspec import Struct
from msgspec.structs import replace

from jaxcheck_checkers.domain.events import Load
from jaxcheck_checkers.domain.frames import Analysis, Frame
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.interpreter.interpreter import ProjectInterpreter
from jaxcheck_checkers.interpreter.synthetic_calls import SyntheticCall, SyntheticCaller


class EntryPoint(Struct):
    """One module, analysed on a heap that no other module's analysis can change."""

    analysis: Analysis
    top: Frame
    main: Frame | None  # its `__main__` block
    is_script: bool
    imports: dict[str, Frame]  # for a script, every module that it runs
    analyses: list[Analysis]  # its own, and those of the calls that it shares with others
    synthetic_calls: list[SyntheticCall]


def is_script(interpreter: ProjectInterpreter, key: str) -> bool:
    module, index = interpreter.get_module(key), interpreter.index
    if module.is_test or module.path.name == "setup.py":
        return False
    if module.source.main or module.path.name == "__main__.py":
        return True
    if index.importers.get(key) or key in index.packages:
        return False
    statements = module.source.code.body
    return any(
        type(node) in (ir.Evaluate, ir.Loop, ir.With) for node in statements
    ) or not index.in_package(key)


def analyze_entry_point(interpreter: ProjectInterpreter, key: str) -> EntryPoint:
    """Return the entry point with its heap inactive."""
    runs_alone = is_script(interpreter, key)
    analysis = interpreter.begin_entry_point(runs_alone)
    try:
        if runs_alone or interpreter.get_module(key).source.main:
            top = interpreter.run_module(analysis, key)
        else:
            top = cast(Frame, interpreter.import_module(analysis, key))
        main = _run_main_block(top)
        caller = SyntheticCaller(interpreter, analysis, top)
        caller.call_uncalled_code()
        imports = _import_all(interpreter, analysis, caller.analyses) if runs_alone else {}
    finally:
        analysis.heap.swap()
    analysis.results.clear()
    return EntryPoint(
        analysis, top, main, runs_alone, imports, caller.analyses, caller.synthetic_calls
    )


def _run_main_block(top: Frame) -> Frame | None:
    """It shares the module's variables, but keeps its events apart from an import's."""
    if not top.module.source.main:
        return None
    main = replace(top, events=[])
    top.analysis.frames.append(main)
    events, top.events = top.events, main.events
    top.interpreter.run_body(top, top.module.source.main)
    top.events = events
    for event in main.events:
        event.frame = main
    return main


def _import_all(
    interpreter: ProjectInterpreter, analysis: Analysis, analyses: list[Analysis]
) -> dict[str, Frame]:
    imports: dict[str, Frame] = {}
    pending = [frame for part in analyses for frame in part.frames]
    for frame in pending:
        for load in frame.list_events(Load):
            for key in load.keys:
                if key not in imports and (module := interpreter.import_module(analysis, key)):
                    imports[key] = module
                    pending.append(module)
    return imports
