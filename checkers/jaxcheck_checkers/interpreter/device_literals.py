"""Follow a literal such as "cuda" until a test shows that the hardware is there."""

from collections.abc import Sequence
from typing import cast

from jaxcheck_checkers.domain.events import DeviceDefault, MixDevices
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.domain.tensor_types import find_device_mismatch
from jaxcheck_checkers.domain.value_operations import join_all
from jaxcheck_checkers.domain.values import (
    Constant,
    External,
    Function,
    OneOf,
    Option,
    Partial,
    Tensor,
    Tuple,
    Value,
)
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_device_name

_ANY_HARDWARE = Guard.SOME_DEVICE | Guard.ACCELERATED_MODE | Guard.DEAD


_CPU_CHOICES = (Constant("cpu"), Constant("gloo"))


def get_required_guards(hardware: str) -> int:
    """Return the guards under which naming this hardware is safe."""
    if hardware == "mps":
        return _ANY_HARDWARE | Guard.MPS | Guard.CATCHES_RUNTIME
    if hardware.startswith(("gpu", "tpu", "nccl")):
        return _ANY_HARDWARE | Guard.CUDA | Guard.COUNT | Guard.CATCHES_RUNTIME
    return _ANY_HARDWARE | Guard.CUDA | Guard.CATCHES_ASSERTION


def create_device_literal(frame: Frame, node: ir.Node, text: str) -> Value:
    return apply_device_guards(frame, Constant(text, frame.locate(node)), frame.scope.guards)


def get_device_literals(value: Value | None) -> list[Constant]:
    """Return the hardware literals that a value may be, and that no test has guarded."""
    if type(value) is Constant:
        return [value] if value.origin else []
    if type(value) is Option:
        return get_device_literals(value.default)
    if type(value) is OneOf:
        return [literal for option in value.options for literal in get_device_literals(option)]
    return []


def apply_device_guards(frame: Frame, value: Value, guards: int) -> Value:
    """Return a value as it is known after passing through code under `guards`."""
    if type(value) is Constant:
        if value.origin and guards & get_required_guards(str(value.value)):
            frame.analysis.used.add(value.origin)
            return Constant(value.value)
    elif type(value) is Option and get_device_literals(value):
        return Option(
            value.name, apply_device_guards(frame, value.default, guards), value.from_user
        )
    elif type(value) is OneOf:
        return join_all(apply_device_guards(frame, option, guards) for option in value.options)
    elif guards & Guard.DEVICE_TESTS and _may_need_hardware(value):
        return Partial(value, (), (), guards & Guard.DEVICE_TESTS)
    elif type(value) is Tuple and guards:
        return Tuple(tuple(apply_device_guards(frame, item, guards) for item in value.items))
    return value


def _may_need_hardware(value: Value) -> bool:
    if type(value) is External:
        return value.name.startswith("torch.cuda.")
    if type(value) is Partial:
        return not value.guards
    return type(value) is Function and value.owner is None


def record_device_default(frame: Frame, node: ir.Node, name: str, value: Value) -> None:
    """Note a literal that is called a device, since its uses may be out of sight."""
    if (
        type(value) in (Constant, Option, OneOf)
        and get_device_literals(value)
        and is_device_name(name)
    ):
        frame.events.append(DeviceDefault(frame, node, frame.scope, name, value))


def join_branches(frame: Frame, outcomes: list[tuple[Value, int]]) -> Value:
    """Join the values of a condition's branches. One that can give the CPU chooses the device."""
    if len(outcomes) == 1 and not outcomes[0][1]:
        return outcomes[0][0]
    has_fallback = any(
        type(value) is Constant and value in _CPU_CHOICES and not guards & Guard.DEAD
        for value, guards in outcomes
    )
    extra = (
        Guard.SOME_DEVICE
        if has_fallback and all(guards & (Guard.FLAG | Guard.UNDECIDED) for _, guards in outcomes)
        else 0
    )
    return join_all(apply_device_guards(frame, value, guards | extra) for value, guards in outcomes)


def record_device_mismatch(
    frame: Frame, nodes: Sequence[ir.Node], operands: Sequence[Value]
) -> None:
    if mismatch := find_device_mismatch(operands):
        on_cpu, moved = mismatch
        device = cast(Tensor, operands[moved]).device
        frame.events.append(MixDevices(frame, nodes[on_cpu], frame.scope, nodes[moved], device))
