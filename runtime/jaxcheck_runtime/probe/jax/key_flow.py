"""Find the inputs of a jaxpr on which each of its random draws depends."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jaxcheck_runtime.introspection.host_tensors import convert_numeric_value
from jaxcheck_runtime.probe.jax import internals
from jaxcheck_runtime.protocol.source_location import SourceLocation

_AXIS_INDEX = "axis index"
_ORDER_FUNCTIONS = ("_shuffle", "_randint", "_choice")
# The indices of arguments, the digests of constants, and `_AXIS_INDEX`.
_Dependencies = frozenset[int | str]


class KeyUse(NamedTuple):
    location: SourceLocation | None
    is_order: bool
    argument_indices: tuple[int, ...]
    constants: tuple[str, ...]
    ignores_device: bool  # it is in a mapped function, and does not depend on the axis index


def _describe_constant(value: object) -> _Dependencies:
    host_tensor = convert_numeric_value(value)
    return frozenset([host_tensor.digest] if host_tensor else [])


def find_key_uses(closed_jaxpr: Any, name: str, is_mapped: bool) -> list[KeyUse]:
    uses: dict[tuple[int, ...], KeyUse] = {}  # by the ids of the equations that lead to the draw

    def propagate(
        closed: Any, inputs: Sequence[_Dependencies], path: tuple[Any, ...]
    ) -> list[_Dependencies]:
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(map(id, jaxpr.invars), inputs, strict=True))
        constants = map(_describe_constant, getattr(closed, "consts", ()))
        values.update(zip(map(id, jaxpr.constvars), constants, strict=False))

        def read(variable: Any) -> _Dependencies:
            if hasattr(variable, "val"):
                return _describe_constant(variable.val)
            return values.get(id(variable), frozenset())

        for equation in jaxpr.eqns:
            operands, inner_path = list(map(read, equation.invars)), (*path, equation)
            if equation.primitive.name == "random_bits":
                uses[tuple(map(id, inner_path))] = _describe_use(
                    inner_path, operands[0], name, is_mapped
                )
            outputs = _apply(equation, operands, functools.partial(propagate, path=inner_path))
            values.update(zip(map(id, equation.outvars), outputs, strict=True))
        return list(map(read, jaxpr.outvars))

    propagate(closed_jaxpr, [frozenset([i]) for i in range(len(closed_jaxpr.jaxpr.invars))], ())
    return list(uses.values())


def _apply(
    equation: Any,
    operands: list[_Dependencies],
    propagate: Callable[[Any, list[_Dependencies]], list[_Dependencies]],
) -> list[_Dependencies]:
    """Where the flow is not known, each output depends on every operand."""
    combined = frozenset[int | str]().union(*operands)
    if equation.primitive.name == "axis_index":
        combined |= {_AXIS_INDEX}
    body = equation.params.get("jaxpr") or equation.params.get("call_jaxpr")
    if body is not None and len(getattr(body, "jaxpr", body).invars) == len(operands):
        outputs = propagate(body, operands)
        start, count = equation.params.get("num_consts", 0), equation.params.get("num_carry", 0)
        while any(not outputs[i] <= operands[start + i] for i in range(count)):  # a scan's carry
            operands[start : start + count] = map(
                frozenset.union, operands[start : start + count], outputs
            )
            outputs = propagate(body, operands)
        if len(outputs) == len(equation.outvars):
            return outputs
    else:
        for inner in internals.iter_inner_jaxprs(equation):
            propagate(inner, [combined] * len(inner.invars))
    return [combined] * len(equation.outvars)


def _describe_use(
    path: tuple[Any, ...], dependencies: _Dependencies, program_name: str, is_mapped: bool
) -> KeyUse:
    # JAX caches the jaxprs of its own samplers, whose lines are those of their first caller.
    calls = (equation for equation in path if str(equation.params.get("name")).startswith("_"))
    sampler_call = next(calls, path[-1])
    names = [program_name, *(str(equation.params.get("name")) for equation in path)]
    is_mapped |= any(equation.primitive.name == "shard_map" for equation in path)
    return KeyUse(
        internals.get_equation_location(sampler_call),
        any(function in name for function in _ORDER_FUNCTIONS for name in names),
        tuple(sorted(item for item in dependencies if isinstance(item, int))),
        tuple(sorted(item for item in dependencies if isinstance(item, str))),
        is_mapped and _AXIS_INDEX not in dependencies,
    )
