"""What a compiled program, or an eager call of `jax.grad`, does with its arguments."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from jaxcheck_runtime.probe.jax import internals
from jaxcheck_runtime.probe.jax.key_flow import KeyUse, find_key_uses
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import RunFlag

_MATMULS = ("dot_general", "conv_general_dilated")


@dataclass(frozen=True)
class ProgramInfo:
    name: str
    differentiates: bool = False
    # The arguments that look like weights: they feed a gradient, and a result has their shape.
    weights: tuple[int, ...] = ()
    argument_names: Sequence[str] = ()
    result_names: Sequence[str] = ()
    returns_gradients: bool = False  # as its first results, one for each of `weights`
    has_loop: bool = False  # around the gradient
    precision_flags: tuple[RunFlag, ...] = ()
    has_default_matmul: bool = False  # which a GPU computes in TF32, and a TPU in bfloat16
    key_uses: Sequence[KeyUse] = ()  # found only where draws are recorded
    is_user_function: bool = False  # and not one of JAX's own operations
    scatter: tuple[str, SourceLocation | None] | None = None  # a GPU runs it in any order


def _iter_equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in internals.iter_inner_jaxprs(equation):
            yield from _iter_equations(inner)


def _differentiates(equation: Any) -> bool:
    return internals.is_differentiated(equation) or any(
        _differentiates(equation)
        for inner in internals.iter_inner_jaxprs(equation)
        for equation in inner.eqns
    )


def _get_precision_flags(dtypes: set[str]) -> tuple[RunFlag, ...]:
    if "bfloat16" in dtypes:
        return (RunFlag.HALF_PRECISION,)
    return (RunFlag.HALF_PRECISION, RunFlag.FLOAT16) if "float16" in dtypes else ()


def is_key(array: Any) -> bool:
    dtype = str(getattr(array, "dtype", ""))
    return dtype.startswith("key<") or (dtype == "uint32" and array.shape[-1:] == (2,))


def analyze_program(
    closed_jaxpr: Any, name: str, is_mapped: bool, finds_key_uses: bool
) -> ProgramInfo:
    if closed_jaxpr is None:
        return ProgramInfo(name)
    jaxpr = closed_jaxpr.jaxpr
    equations = list(_iter_equations(jaxpr))
    result_names = getattr(jaxpr.debug_info, "result_paths", ())  # JAX 0.4 may have no names
    scatters = (equation for equation in equations if equation.primitive.name.startswith("scatter"))
    scatter = next(
        (equation for equation in scatters if not equation.params.get("unique_indices")), None
    )
    dtypes = {
        getattr(var.aval, "dtype", None) for equation in equations for var in equation.outvars
    }
    loops = (equation for equation in equations if equation.primitive.name in ("scan", "while"))
    differentiates = any(map(internals.is_differentiated, equations))
    return ProgramInfo(
        name,
        differentiates,
        _find_weight_indices(jaxpr) if differentiates else (),
        getattr(jaxpr.debug_info, "arg_names", None) or (),
        result_names if isinstance(result_names, tuple) else (),
        key_uses=find_key_uses(closed_jaxpr, name, is_mapped) if finds_key_uses else (),
        is_user_function=internals.is_user_function(jaxpr, equations),
        has_loop=any(
            _differentiates(loop) and not internals.is_differentiated(loop) for loop in loops
        ),
        precision_flags=_get_precision_flags(set(map(str, dtypes))),
        has_default_matmul=any(
            equation.primitive.name in _MATMULS
            and "HIGHEST" not in str(equation.params["precision"])
            for equation in equations
        ),
        scatter=scatter and (scatter.primitive.name, internals.get_equation_location(scatter)),
    )


def _find_weight_indices(jaxpr: Any) -> tuple[int, ...]:
    """An accumulated gradient or an optimizer's moment joins in only after the gradient."""
    feeding: set[int] = set()
    for equation in reversed(jaxpr.eqns):
        if _differentiates(equation) or not feeding.isdisjoint(map(id, equation.outvars)):
            feeding.update(map(id, equation.invars))
    shapes = {_get_float_shape(var.aval) for var in jaxpr.outvars} - {None}
    fed_inputs = [(i, var.aval) for i, var in enumerate(jaxpr.invars) if id(var) in feeding]
    weights = [
        (i, aval)
        for i, aval in fed_inputs
        if _get_float_shape(aval) in shapes or hasattr(aval, "inner_aval")
    ]
    # A scalar is more likely a learning rate, unless there is nothing else.
    return tuple(i for i, aval in weights if aval.shape) or tuple(i for i, _ in weights)


def _get_float_shape(aval: Any) -> tuple[int, ...] | None:
    is_float = hasattr(aval, "dtype") and jax.numpy.issubdtype(aval.dtype, jax.numpy.inexact)
    return aval.shape if is_float else None


def describe_eager_call(
    function: Any, argnums: Any, args: Any, kwargs: Any
) -> tuple[ProgramInfo, list[Any]]:
    """The description of one call, and its arguments, flat, with the weights first."""
    indices = [argnum % max(len(args), 1) for argnum in jax.tree.leaves(argnums)]
    numbered = dict(enumerate(args))
    weights = jax.tree.leaves([numbered.pop(index, None) for index in indices])
    others = jax.tree.leaves((list(numbered.values()), kwargs))
    name = getattr(function, "__name__", type(function).__name__)
    return ProgramInfo(
        name, True, tuple(range(len(weights))), returns_gradients=True
    ), weights + others
