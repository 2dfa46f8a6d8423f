"""The device and dtype of torch tensors."""

from collections.abc import Sequence

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.devices import DTYPES
from jaxcheck_checkers.name_heuristics import is_device_name

CPU = "cpu"
ACCELERATOR = "accelerator"  # moved to a device that may be one
MPS = "mps"  # the same, and the device may be MPS
EITHER = "either"  # the same, and the device may also be the CPU
MODULE = "module"  # wherever its module was moved
MOVED = (ACCELERATOR, MPS, EITHER)


def classify_device(value: v.Value | None, node: ir.Node | None) -> str:
    """Return the device that an argument of `to`, or `device=`, stands for; "" if it is none."""
    options = [ops.get_default(option) for option in ops.get_alternatives(value or v.UNKNOWN)]
    names = {
        str(option.value).partition(":")[0]
        for option in options
        if type(option) is v.Constant and type(option.value) is str
    }
    if value == v.Constant(CPU):
        # A variable that holds "cpu" was chosen for the module too, so nothing is left behind.
        return "" if type(node) in (ir.Name, ir.Attribute) else CPU
    if MPS in names:
        return MPS
    if "cuda" in names:
        return EITHER if CPU in names else ACCELERATOR
    is_named = node is not None and is_device_name(ir.get_last_name(node))
    is_device = value is v.DEVICE or CPU in names or (is_named and type(value) is not v.Constant)
    return ACCELERATOR if is_device else ""


def classify_dtype(value: v.Value | None) -> str:
    return DTYPES.get(value.name, "") if type(value) is v.External else ""


def combine_tensors(operands: Sequence[v.Value]) -> v.Tensor:
    """Return the result of an elementwise operation."""
    tensors = [operand for operand in operands if type(operand) is v.Tensor]
    devices = {tensor.device for tensor in tensors}
    is_known = all(
        type(operand) in (v.Tensor, v.Constant) or operand is v.FIXED for operand in operands
    )
    # A CPU tensor with dimensions raises beside any operand that is elsewhere.
    stays_on_cpu = devices == {CPU} and (
        is_known or any(tensor.has_dimensions for tensor in tensors)
    )
    device = next(
        (name for name in (*MOVED, MODULE) if name in devices), CPU if stays_on_cpu else ""
    )
    if find_device_mismatch(operands):  # either it raises, or the module was never moved
        device = ""
    dtypes = {tensor.dtype for tensor in tensors if tensor.has_dimensions}
    dtype = (
        "float64"
        if "float64" in dtypes
        else "float16"
        if dtypes == {"float16"} and is_known
        else ""
    )
    return v.Tensor(device, dtype, any(tensor.has_dimensions for tensor in tensors))


def find_device_mismatch(operands: Sequence[v.Value]) -> tuple[int, int] | None:
    """Return the indices of a tensor that was left on the CPU, and of one that was moved."""
    on_cpu = moved = None
    for index, operand in enumerate(operands):
        if type(operand) is v.Tensor and operand.device == CPU:
            on_cpu = index if operand.has_dimensions else on_cpu
        elif type(operand) is v.Tensor and operand.device:
            moved = index
    return None if on_cpu is None or moved is None else (on_cpu, moved)
