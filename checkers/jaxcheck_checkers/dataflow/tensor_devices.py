"""What an entry point as a whole does with devices."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.domain.events import GpuRequirement, ImportCudaPackage, Load
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.tensor_types import MOVED, classify_device
from jaxcheck_checkers.finding import Mitigation, Violation
from jaxcheck_checkers.interpreter.device_literals import get_required_guards

_REQUIRES_CUDA = "requires CUDA"


def moves_tensors(project: Project) -> bool:
    """Whether it moves anything to a device that may be an accelerator, or lets a trainer do so."""
    is_trained_elsewhere = not project.module.libraries.isdisjoint(
        {"lightning", "pytorch_lightning", "accelerate"}
    )
    return is_trained_elsewhere or any(
        call.method == "cuda" or classify_device(call.first, call.get_argument_node(0)) in MOVED
        for call in project.iter_reachable(project.calls(methods=["to", "cuda"]))
    )


def sets_default_device(project: Project) -> bool:
    return any(project.calls(["torch.set_default_device", "torch.set_default_tensor_type"]))


def list_cuda_imports(project: Project) -> list[ImportCudaPackage]:
    """Return the imports of CUDA-only packages that run whenever this module is imported."""
    if not project.events(ImportCudaPackage):
        return []
    optional = get_required_guards("cuda") | Guard.CATCHES_IMPORT | Guard.FLAG | Guard.UNDECIDED
    modules = dict.fromkeys([project.entry_point.top])
    pending = list(modules)
    for module in pending:
        for key in (
            key
            for load in module.list_events(Load)
            if not load.scope.guards & optional
            for key in load.keys
        ):
            if (imported := project.entry_point.imports.get(key)) and imported not in modules:
                modules[imported] = None
                pending.append(imported)
    return [
        event
        for module in modules
        for event in module.list_events(ImportCudaPackage)
        if not event.scope.guards & optional
    ]


def lower_if_cuda_is_required(
    project: Project, results: Iterable[Violation | Mitigation]
) -> Iterator[Violation | Mitigation]:
    """In a program that cannot start without CUDA, one more use of it is only a note."""
    is_required = bool(project.get_analysis(list_cuda_imports))
    is_script = project.entry_point.is_script
    for result in results:
        if isinstance(result, Violation):
            result = replace(
                result,
                is_note=result.is_note or is_required,
                lowered_by="" if is_script else _REQUIRES_CUDA,
            )
        yield result
    if is_script and (
        is_required
        or any(project.iter_reachable(project.events(GpuRequirement), Guard.FLAG | Guard.UNDECIDED))
    ):
        yield from project.mitigate_in_all_modules(_REQUIRES_CUDA)
