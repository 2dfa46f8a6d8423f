from collections.abc import Iterator
from itertools import takewhile

from jaxcheck_checkers.dataflow import tensor_devices
from jaxcheck_checkers.dataflow.project import Project, quote_node
from jaxcheck_checkers.domain.events import MixDevices
from jaxcheck_checkers.domain.frames import Event
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.tensor_types import CPU, MODULE
from jaxcheck_checkers.domain.values import Tensor
from jaxcheck_checkers.finding import Mitigation, Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_initializer_function
from jaxcheck_checkers.rules import rule

_DEFAULT_DEVICE = "default device"


@rule("W7948", "mixed-devices")
def check_mixed_devices(project: Project) -> Iterator[Violation | Mitigation]:
    """A tensor that was left on the CPU meets one that was moved.

    That works on the CPU, and raises on an accelerator. A module's `to` moves its parameters and
    buffers, but no other attribute. Scalars and CPU indices are fine.

    Bad:

        import torch

        def weigh(rows, device):
            return rows.to(device) * torch.linspace(0, 1, 8)

    Good:

        import torch

        def weigh(rows, device):
            return rows.to(device) * torch.linspace(0, 1, 8, device=device)
    """
    if tensor_devices.sets_default_device(project):
        yield from project.mitigate_in_all_modules(_DEFAULT_DEVICE)
        return
    for event in project.iter_reachable(
        project.events(MixDevices), Guard.NO_CUDA | Guard.DEFAULT_DEVICE
    ):
        # A synthetic call starts from the constructor's frame, though it runs later.
        calls = project.find_call_path(event.frame)
        path: list[Event] = [event, *takewhile(lambda call: not call.is_synthetic, reversed(calls))]
        if event.device == MODULE and any(
            is_initializer_function(link.frame.code.name) for link in path
        ):
            continue  # a module is moved after it is built
        yield Violation(
            event.location,
            f"{quote_node(event.node)} is left on the CPU, so this raises when"
            f" {quote_node(event.other)} is on an accelerator",
            "create it with `device=`, or move it with `.to`",
            is_note=event.device == MODULE and _may_share_device(project, event),
            cause=f"{event.frame.code.line} {ir.unparse(event.node)}",
            dropped_by=_DEFAULT_DEVICE,
        )


def _may_share_device(project: Project, event: MixDevices) -> bool:
    """Whether a trainer may move the argument, or the only caller keeps the module on the CPU."""
    if any(type(value) is Tensor and value.device == CPU for value in event.frame.arguments):
        return True
    is_library = any(call_edge.is_synthetic for call_edge in project.find_call_path(event.frame))
    return not is_library and not project.get_analysis(tensor_devices.moves_tensors)
