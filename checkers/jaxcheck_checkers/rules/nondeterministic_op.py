from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_streams import list_processes
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.library_specs.global_settings import FUSED_ATTENTION, RACING_OPERATIONS
from jaxcheck_checkers.rules import rule

_CONDITIONAL = ("index_put", "index_put_", "put_")


@rule("I7933", "nondeterministic-op")
def check_nondeterministic_op(project: Project) -> Iterator[Violation]:
    """An operation that races on a GPU runs without deterministic algorithms.

    A scatter-add, an index-add and the backward pass of fused attention add in whatever order the
    threads arrive, so the last bits differ in each run. `cudnn.deterministic` does not cover them,
    and `flash_attn` needs `deterministic=True` of its own.

    Bad:

        import torch

        def pool(values, groups):
            return values.new_zeros(4).scatter_add(0, groups, values)

        if __name__ == "__main__":
            print(pool(torch.ones(8), torch.arange(8) % 4))

    Good:

        import torch

        def pool(values, groups):
            return values.new_zeros(4).scatter_add(0, groups, values)

        if __name__ == "__main__":
            torch.use_deterministic_algorithms(True)
            print(pool(torch.ones(8), torch.arange(8) % 4))
    """
    functions = {f"torch.{name}" for name in RACING_OPERATIONS}
    racing = [
        call
        for call in project.calls(functions, [*RACING_OPERATIONS, *_CONDITIONAL])
        if _races(call)
    ]
    attention = list(project.calls([FUSED_ATTENTION]))
    flash_names = (
        name
        for name in project.list_called_names()
        if name.startswith("flash_attn.") and name.endswith("_func")
    )
    flash = [
        call
        for call in project.calls(flash_names)
        if call.get_argument(None, "deterministic") in (None, v.FALSE)
    ]
    for process in project.get_analysis(list_processes) if racing or attention or flash else ():
        calls = (call for frame in process.frames for call in frame.list_events(ExternalCall))
        is_deterministic = any(
            _turns_determinism_on(call) for call in calls if not call.name.startswith("flash_attn.")
        )
        in_backward = flash + attention * (not is_deterministic) if process.is_training else []
        for call in project.iter_reachable([*in_backward, *racing * (not is_deterministic)]):
            if call.frame in process.frames:
                subject = (
                    f"the backward pass of `{call.callee_text}`"
                    if call in in_backward
                    else f"`{call.method or call.callee_text}`"
                )
                yield Violation(
                    call.location,
                    f"{subject} adds in no fixed order on a GPU, so results differ in their last"
                    " bits",
                    "pass `deterministic=True`"
                    if call in flash
                    else "call `torch.use_deterministic_algorithms(True)` at the start",
                )


def _races(call: ExternalCall) -> bool:
    if call.method in _CONDITIONAL:
        return call.get_argument(2, "accumulate") == v.TRUE
    # The largest or smallest value is the same in any order.
    reduction = ops.get_constant(call.get_argument(3 if call.method else 4, "reduce"))
    return "torch" in call.frame.module.libraries and reduction not in ("amax", "amin")


def _turns_determinism_on(call: ExternalCall) -> bool:
    if call.name in ("torch.use_deterministic_algorithms", "torch.set_deterministic_debug_mode"):
        return call.get_argument(0, "mode") not in (v.FALSE, v.Constant("default"))
    asked = call.arguments.keywords.get("deterministic") or call.arguments.keywords.get(
        "full_determinism"
    )
    return call.name.endswith("enable_full_determinism") or asked not in (None, v.FALSE)
