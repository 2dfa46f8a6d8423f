from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.tensor_types import EITHER, MPS
from jaxcheck_checkers.finding import Related, Violation
from jaxcheck_checkers.library_specs.devices import NO_CPU_HALF_CALLS, TENSOR_FACTORIES
from jaxcheck_checkers.rules import rule


@rule("W7949", "unportable-dtype")
def check_unportable_dtype(project: Project) -> Iterator[Violation]:
    """A tensor has a dtype that one of the program's devices cannot use.

    MPS has no float64, which NumPy arrays have by default. The CPU has no float16 kernels for
    `linalg`, `fft` and `cdist`. A tensor that is converted first is fine.

    Bad:

        import numpy as np
        import torch

        device = "mps" if torch.backends.mps.is_available() else "cpu"
        weights = torch.from_numpy(np.ones(4)).to(device)

    Good:

        import numpy as np
        import torch

        device = "mps" if torch.backends.mps.is_available() else "cpu"
        weights = torch.from_numpy(np.ones(4)).float().to(device)
    """
    calls = project.calls(
        {*TENSOR_FACTORIES, "torch.as_tensor", *NO_CPU_HALF_CALLS}, ["to", "double"]
    )
    for call in project.iter_reachable(calls):
        if any(
            scope.kind in ("then", "else")
            and scope.guards & Guard.DEVICE_TESTS
            and scope.parent
            and not scope.parent.guards & Guard.DEVICE_TESTS
            for scope in call.scope.chain()
        ):
            continue
        if call.name in NO_CPU_HALF_CALLS:
            tensor = call.first
            if (
                type(tensor) is v.Tensor
                and tensor.dtype == "float16"
                and tensor.device in (EITHER, MPS)
            ):
                message = (
                    f"`{call.callee_text}` has no float16 kernel on the CPU, which this tensor's"
                    " device may be"
                )
                yield Violation(call.location, message, "convert it with `.float()` first")
        elif type(tensor := call.result) is v.Tensor and (tensor.dtype, tensor.device) == (
            "float64",
            MPS,
        ):
            message = "this tensor is float64, so it raises when the device is MPS"
            origin = tensor.float64_origin
            related = (
                (Related(origin, "it takes float64 from a NumPy array here"),)
                if origin and (origin.path, origin.line) != (call.location.path, call.location.line)
                else ()
            )
            yield Violation(call.location, message, "convert it with `.float()` first", related)
