"""Copy a step and its state to a device, so that running it changes nothing of the caller's."""

import copy
import functools
import inspect
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from jaxcheck_runtime.call_stack import is_user_class
from jaxcheck_runtime.introspection.host_tensors import is_jax_array, is_tensor, is_torch_tensor
from jaxcheck_runtime.introspection.object_graph import ObjectSearch
from jaxcheck_runtime.runners.in_process.bindings import UNBOUND, find_bindings

_CONTAINER_TYPES = (dict, list, tuple, set, deque, bytearray, SimpleNamespace, functools.partial)
_STATEFUL_TYPE_NAMES = ("ndarray", "Random", "RandomState", "Generator")


class Devices(NamedTuple):
    torch: str
    jax: Any


class StepCopy(NamedTuple):
    call: Callable[[], object]
    get_state: Callable[[], dict[str, Any]]  # by name


class StepFunction:
    """A step with its state: its arguments, and the variables that it and its helpers name."""

    def __init__(self, step: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._step, self._args, self._kwargs = step, args, kwargs
        self._bindings = find_bindings(step, args, kwargs)
        values = [binding.get_value() for binding in self._bindings]
        self._copied_indices = [index for index, value in enumerate(values) if _is_state(value)]
        self._owns_state = _is_state(step)
        receivers = [_get_receivers(value) for value in (step, *values)]
        self.tensors = ObjectSearch(is_tensor).find_within("", (args, kwargs, receivers, values))

    @contextmanager
    def copy_to(self, devices: Devices) -> Iterator[StepCopy]:
        """Inside the block, each variable holds a copy of its value."""
        memo: dict[int, Any] = {id(x): _move_tensor(name, x, devices) for name, x in self.tensors}
        args, kwargs = copy.deepcopy((self._args, self._kwargs), memo)
        step = copy.deepcopy(self._step, memo) if self._owns_state else self._step
        originals = [binding.get_value() for binding in self._bindings]

        def get_state() -> dict[str, Any]:
            state = _name_arguments(self._step, args) | kwargs | _get_receivers(step)
            for binding in self._bindings:
                if (value := binding.get_value()) is not UNBOUND:
                    name = binding.name
                    while name in state:
                        name += "'"
                    if isinstance(value, int | float | complex) or _is_state(value):
                        state[name] = value
            return state

        with ExitStack() as stack:
            for binding, original in zip(self._bindings, originals, strict=True):
                stack.callback(binding.set_value, original)
            for index in self._copied_indices:
                self._bindings[index].set_value(_copy_state(originals[index], memo))
            yield StepCopy(functools.partial(step, *args, **kwargs), get_state)


def _is_state(value: object) -> bool:
    """A library's other objects, such as loggers and connections, are shared."""
    value_type = type(value)
    if isinstance(value, MethodType):
        return _is_state(value.__self__)
    if issubclass(value_type, FunctionType | ModuleType | type | Enum):
        return False
    return (
        issubclass(value_type, _CONTAINER_TYPES)
        or value_type.__name__ in _STATEFUL_TYPE_NAMES
        or is_user_class(value_type)
        or bool(ObjectSearch(is_tensor).find_within("", value))
    )


def _copy_state(value: object, memo: dict[int, Any]) -> object:
    """Like `copy.deepcopy`, but an object that cannot be copied, such as a file, is shared."""

    def share_if_uncopyable(member: Any) -> bool:
        is_copyable = isinstance(member, type) or hasattr(type(member), "__deepcopy__")
        if not (is_copyable or id(member) in memo):
            try:
                member.__reduce_ex__(4)
            except (TypeError, NotImplementedError, RuntimeError):
                memo[id(member)] = member
        return id(member) in memo

    ObjectSearch(share_if_uncopyable).find_within("", value)
    return copy.deepcopy(value, memo)


def _get_receivers(step: Any) -> dict[str, Any]:
    if isinstance(step, functools.partial):
        return _get_receivers(step.func) | {"bound": (step.args, step.keywords)}
    return {"self": getattr(step, "__self__", step)} if callable(step) and _is_state(step) else {}


def _name_arguments(step: Any, args: tuple[Any, ...]) -> dict[str, Any]:
    try:
        return dict(inspect.signature(step).bind_partial(*args).arguments)
    except (TypeError, ValueError):
        return {"args": args}


def _move_tensor(name: str, tensor: Any, devices: Devices) -> Any:
    if is_jax_array(tensor):
        jax = sys.modules["jax"]
        if type(tensor).__name__ == "Ref":
            return jax.new_ref(_move_tensor(name, tensor[...], devices))
        is_on_device = {device.platform for device in tensor.devices()} == {devices.jax.platform}
        # A copy even so, since the step may donate it.
        return tensor.copy() if is_on_device else jax.device_put(tensor, devices.jax)
    assert is_torch_tensor(tensor)
    # torch's optimizers require their step count on the CPU.
    keeps_device = tensor.device.type == devices.torch or (
        tensor.is_cpu and name.endswith("['step']")
    )
    moved = tensor.detach().to(tensor.device if keeps_device else devices.torch, copy=True)
    if isinstance(tensor, sys.modules["torch"].nn.Parameter):
        moved = sys.modules["torch"].nn.Parameter(moved, tensor.requires_grad)
        vars(moved).update(vars(tensor))
    moved.requires_grad_(tensor.requires_grad)
    if tensor.is_leaf and tensor.grad is not None:
        moved.grad = tensor.grad.detach().to(moved.device, copy=True)
    return moved
