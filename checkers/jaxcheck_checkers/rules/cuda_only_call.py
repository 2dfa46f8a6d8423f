from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.tensor_devices import list_cuda_imports, lower_if_cuda_is_required
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Mitigation, Violation
from jaxcheck_checkers.interpreter.device_literals import get_required_guards
from jaxcheck_checkers.library_specs import devices
from jaxcheck_checkers.rules import rule


@rule("W7942", "cuda-only-call")
def check_cuda_only_call(project: Project) -> Iterator[Violation | Mitigation]:
    """A call that raises without CUDA is not guarded.

    `synchronize`, `set_device`, `Event`, `Stream`, `get_device_name`, `Tensor.pin_memory` and their
    like fail on other hardware. Seeding, `empty_cache`, `memory_allocated` and `autocast` do not.
    Importing a package that needs CUDA, such as `flash_attn`, fails too. The guards are those of
    `hardcoded-device`.

    Bad:

        import torch

        def wait():
            torch.cuda.synchronize()

    Good:

        import torch

        def wait():
            if torch.cuda.is_available():
                torch.cuda.synchronize()
    """
    for event in project.iter_reachable(project.get_analysis(list_cuda_imports), Guard.SOME_DEVICE):
        yield Violation(
            event.location,
            f"importing `{event.package}` fails on a machine without CUDA",
            "import it in a `try`, and fall back to a portable implementation",
            cause=event.package,
        )
    yield from lower_if_cuda_is_required(project, _check_calls(project))


def _check_calls(project: Project) -> Iterator[Violation]:
    for call in project.calls(devices.CUDA_ONLY_CALLS, ["pin_memory"]):
        guards = get_required_guards("cuda")
        if devices.CUDA_ONLY_CALLS.get(call.name, "RuntimeError") == "RuntimeError":
            guards = guards & ~Guard.CATCHES_ASSERTION | Guard.CATCHES_RUNTIME
        if project.reaches(call, guards):
            yield Violation(
                call.location,
                f"`{call.callee_text}` raises on a machine without CUDA",
                "call it only `if torch.cuda.is_available()`",
                cause=f"function {call.frame.code.line if call.frame.function else 0}",
            )
