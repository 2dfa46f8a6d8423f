from collections.abc import Iterator

from jaxcheck_checkers.dataflow.global_settings import ENVIRONMENT, list_setting_writes
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import Write
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.library_specs.global_settings import (
    BACKEND_FLAGS,
    DETERMINISM_FLAGS,
    DETERMINISM_VARIABLES,
    RISKY_SETTINGS,
)
from jaxcheck_checkers.library_specs.host_effects import PROCESS_STARTERS
from jaxcheck_checkers.rules import rule

_SEED_FUNCTIONS = {
    *tables.SEEDERS,
    *tables.DEVICE_SEEDERS,
    "torch.seed",
    "torch.use_deterministic_algorithms",
}


@rule("W7928", "ineffective-setting")
def check_ineffective_setting(project: Project) -> Iterator[Violation]:
    """A line that is meant to make runs repeatable does nothing.

    `PYTHONHASHSEED` is read when Python starts, so setting it later affects only child processes.
    Assigning to a seed function replaces it. A misspelt flag or variable is ignored in silence. A
    seeded generator that is not kept seeds nothing.

    Bad:

        import torch

        torch.backends.cudnn.determinstic = True

    Good:

        import torch

        torch.backends.cudnn.deterministic = True
    """
    starters = {call.frame.module for call in project.calls(PROCESS_STARTERS)}
    for setting_write in project.get_analysis(list_setting_writes):
        site, name = setting_write.event.location, setting_write.name
        if name == f"{ENVIRONMENT}PYTHONHASHSEED":
            if setting_write.event.frame.module not in starters:
                message = (
                    "`PYTHONHASHSEED` is read when Python starts, so setting it here leaves"
                    " this process's hashes random"
                )
                yield Violation(
                    site,
                    message,
                    "set it in the shell that starts Python, or sort where order matters",
                )
        elif (
            name in _SEED_FUNCTIONS
            and type(setting_write.event) is Write
            and not isinstance(setting_write.value, v.Function | v.External | v.Partial)
        ):
            yield Violation(
                site,
                f"this replaces the function `{name}` and seeds nothing",
                f"call it: `{name}(...)`",
            )
        elif intended := _find_intended_name(name):
            wrong, right = (text.removeprefix(ENVIRONMENT) for text in (name, intended))
            yield Violation(
                site, f"nothing reads `{wrong}`, so setting it has no effect", f"set `{right}`"
            )
    for call in project.calls(
        {*tables.GENERATORS, tables.KEY_MAKER, "torch.Generator.manual_seed"}
    ):
        is_new = not call.method or type(call.receiver_node) is ir.Call
        if (
            call.is_discarded
            and is_new
            and call.arguments.values()
            and not call.scope.guards & Guard.EXPECTS_FAILURE
        ):
            message = f"the result of `{call.callee_text}` is dropped, so it seeds nothing"
            yield Violation(
                call.location, message, "keep it and draw from it, or seed the global stream"
            )


def _find_intended_name(name: str) -> str | None:
    owner, _, last = name.rpartition(".")
    if name.startswith(ENVIRONMENT):
        variable = name.removeprefix(ENVIRONMENT)
        intended = (
            None
            if variable in DETERMINISM_VARIABLES
            else _find_closest_name(variable.upper(), DETERMINISM_VARIABLES, 0.88)
        )
        return intended and ENVIRONMENT + intended
    if owner not in BACKEND_FLAGS or last in BACKEND_FLAGS[owner] or name in RISKY_SETTINGS:
        return None
    intended = (
        "deterministic"
        if "determin" in last
        else _find_closest_name(last.lower(), DETERMINISM_FLAGS, 0.8)
    )
    return intended and f"torch.backends.cudnn.{intended}"


def _find_closest_name(word: str, known: tuple[str, ...], cutoff: float) -> str | None:
    from difflib import get_close_matches  # slow to import, and seldom needed

    return next(iter(get_close_matches(word, known, 1, cutoff)), None)
