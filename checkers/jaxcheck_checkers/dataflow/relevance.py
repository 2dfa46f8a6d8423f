"""Lower the violations that cannot change what a project trains or saves."""

from msgspec.structs import replace

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_streams import Process, list_processes
from jaxcheck_checkers.finding import Mitigation, Violation
from jaxcheck_checkers.frontend.parse import is_notebook
from jaxcheck_checkers.library_specs.aliases import parse_name_set
from jaxcheck_checkers.name_heuristics import is_display_function, is_driver_function

# What they find does no harm unless a result is kept.
_RESULT_RULES = parse_name_set(
    "global-rng missing-seed late-seed unseeded-generator entropy-seed unordered-input key-reuse"
    " constant-key hardcoded-topology"
)
# What they find fails on every machine.
_CRASH_RULES = ("jit-tracer-escape", "jax-inplace-update")
# What they find is worth a change only in code that some program runs.
RULES_OF_RUNNING_CODE = parse_name_set(
    "global-rng unseeded-generator entropy-seed unordered-input hardcoded-device cuda-only-call"
    " hardcoded-backend hardcoded-topology load-without-map-location nondeterministic-setting"
)


def lower_if_inconsequential(
    project: Project, rule_name: str, result: Violation | Mitigation
) -> Violation | Mitigation:
    """Make a note of a violation in a directory, script or function that yields no result."""
    if isinstance(result, Mitigation) or result.is_note or rule_name in _CRASH_RULES:
        return result
    key = project.index.keys[result.location.path]
    functions = project.list_enclosing_functions(result.location)
    is_note = project.index.is_ancillary(key) or (
        rule_name in _RESULT_RULES and any(map(is_display_function, functions))
    )
    for process in project.get_analysis(list_processes)[:1]:
        is_own = key == project.module.key
        is_note |= is_own and _is_smoke_test(project, process, result.location.line, functions)
        is_note |= rule_name in _RESULT_RULES and _yields_no_result(
            project, process, is_own, functions
        )
        is_note |= rule_name in ("missing-seed", "late-seed") and _only_tries_layers(
            project, process
        )
        is_note |= rule_name == "unordered-input" and process.is_inference
    return replace(result, is_note=is_note)


def _is_library(project: Project) -> bool:
    return bool(project.index.importers.get(project.module.key))


def _is_smoke_test(project: Project, process: Process, line: int, functions: list[str]) -> bool:
    """Recognise the part of an imported module that only tries the rest of it out."""
    if not _is_library(project) or process.is_experiment:
        return False
    if functions:
        return is_driver_function(functions[0])
    main = project.module.source.main
    is_in_main = bool(main) and line >= main[0].line
    return is_in_main and (project.defines_layers() or not process.keeps_results)


def _only_tries_layers(project: Project, process: Process) -> bool:
    return _is_library(project) and not process.is_experiment and project.defines_layers()


def _yields_no_result(
    project: Project, process: Process, is_own: bool, functions: list[str]
) -> bool:
    """Recognise a demonstration, an export and a profile."""
    if _is_library(project):
        return is_own and (process.is_demonstration or (process.is_inspection and not functions))
    is_inference_notebook = process.is_inference and is_notebook(project.module.path)
    return process.is_demonstration or process.is_inspection or is_inference_notebook
