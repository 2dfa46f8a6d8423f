from collections.abc import Iterator

from jaxcheck_checkers.dataflow import tensor_devices
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.tensor_types import MODULE, MOVED, classify_device
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.devices import LEGACY_CONSTRUCTORS
from jaxcheck_checkers.rules import rule


@rule("W7947", "cpu-only-call")
def check_cpu_only_call(project: Project) -> Iterator[Violation]:
    """A call that works only on the CPU gets a tensor that may be on an accelerator.

    `.numpy()`, `np.array` and legacy constructors such as `torch.Tensor(..., device=...)` raise
    there, so the program runs on the CPU alone. After `.cpu()`, or behind a test of the device,
    they are fine.

    Bad:

        import torch

        def score(rows, device):
            return rows.to(device).softmax(0).numpy()

    Good:

        import torch

        def score(rows, device):
            return rows.to(device).softmax(0).cpu().numpy()
    """
    calls = project.calls({"numpy.array", "numpy.asarray", *LEGACY_CONSTRUCTORS}, ["numpy"])
    for call in project.iter_reachable(calls):
        if call.scope.guards & (
            Guard.NO_CUDA | Guard.SOME_DEVICE | Guard.CATCHES_TRACER
        ) or _is_cpu_branch(call):
            continue
        if call.name in LEGACY_CONSTRUCTORS:
            node = call.node.keywords.get("device") if type(call.node) is ir.Call else None
            if classify_device(call.arguments.keywords.get("device"), node) in MOVED:
                message = (
                    f"`{call.callee_text}` makes only CPU tensors, so it raises when `device` is"
                    " an accelerator"
                )
                yield Violation(call.location, message, "use `torch.tensor`")
            continue
        tensor = call.direct_receiver if call.method else call.first
        if (
            type(tensor) is v.Tensor
            and tensor.device in (*MOVED, MODULE)
            and "force" not in call.arguments.keywords
        ):
            yield Violation(
                call.location,
                f"`{call.method or call.callee_text}` raises when its tensor is on an"
                " accelerator, as this one may be",
                "call `.cpu()` first",
                is_note=tensor.device == MODULE
                and not project.get_analysis(tensor_devices.moves_tensors),
            )


def _is_cpu_branch(call: ExternalCall) -> bool:
    """Recognise the `else` of `if x.is_cuda`."""
    return any(
        scope.kind == "else"
        and type(test := scope.subject) is v.Condition
        and bool(test.if_true & Guard.DEVICE_TESTS)
        for scope in call.scope.chain()
    )
