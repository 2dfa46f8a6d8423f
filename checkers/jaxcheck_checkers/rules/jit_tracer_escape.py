from collections.abc import Iterator

from jaxcheck_checkers.dataflow.confidence import MAX_CRASH_DOUBT, measure_crash_doubt
from jaxcheck_checkers.dataflow.prng_keys.analysis import find_key_violations
from jaxcheck_checkers.dataflow.project import Project, quote_node
from jaxcheck_checkers.dataflow.syntax_queries import is_used_as_container
from jaxcheck_checkers.dataflow.traced_code import EXEMPT_GUARDS, explain_trace, find_trace_path
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import HOST
from jaxcheck_checkers.domain.events import Concretize, InternalCall
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Violation, relate_if_apart
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_container_name
from jaxcheck_checkers.rules import rule

_SELECT = "use `jnp.where` or `jax.lax.cond`, or make the argument static"
_BRANCHES = {
    "if": _SELECT,
    "while": "use `jax.lax.while_loop`",
    "not": "use `jnp.logical_not`",
    "and": "use `jnp.logical_and`",
    "or": "use `jnp.logical_or`",
}
_FINE_UNDER_GRAD = ("bool", "int", "min", "max", "range", "operator.index")


@rule("E7906", "jit-tracer-escape")
def check_jit_tracer_escape(project: Project) -> Iterator[Violation]:
    """Python needs the value of something that is being traced.

    `if`, `while`, `assert`, `range`, `min`, `max`, `bool`, `int`, `float`, `.item()` and most NumPy
    functions raise on a tracer. Under `jit`, the result of any `jnp` call is one, even if made of
    constants. Under `grad` alone branches work, but conversions raise and `.item()` drops the
    gradient. Static arguments, `.shape`, `.ndim`, `.dtype`, `is None` and `isinstance` are fine.
    A key has no truth value even outside a trace.

    Bad:

        import jax
        import jax.numpy as jnp

        @jax.jit
        def clip(grad):
            norm = jnp.linalg.norm(grad)
            return grad / norm if norm > 1 else grad

    Good:

        import jax
        import jax.numpy as jnp

        @jax.jit
        def clip(grad):
            norm = jnp.linalg.norm(grad)
            return jnp.where(norm > 1, grad / norm, grad)
    """
    traced = (event for event in project.events(Concretize) if event.frame.trace != HOST)
    for event in project.iter_reachable(traced, EXEMPT_GUARDS | Guard.CATCHES_TRACER):
        is_branch = event.operation in _BRANCHES
        if event.level == v.DIFFERENTIATED and (is_branch or event.operation in _FINE_UNDER_GRAD):
            continue
        if event.frame.trace.is_torch and event.operation.startswith("range"):
            continue
        chain = find_trace_path(project, event)
        if is_branch and not event.is_leaf and _may_be_container(event, chain):
            continue
        transform, path = explain_trace(project, event)
        subject = event.node.left if type(event.node) is ir.Compare else event.node
        action = f"`{event.operation}` on it" if is_branch else f"`{event.operation}()`"
        if event.frame.trace.is_torch:
            outcome = "keeps the example's value for every call"
        elif event.level == v.DIFFERENTIATED and event.operation == ".item":
            outcome = "drops its gradient"
        else:
            outcome = "raises"
        yield Violation(
            event.location,
            f"{quote_node(subject)} is traced by {transform}, so {action} {outcome}",
            _BRANCHES.get(
                event.operation, "keep it an array and use `jnp`, or make the argument static"
            ),
            path,
            is_note=measure_crash_doubt(event, chain) > MAX_CRASH_DOUBT
            or (
                is_branch and not event.is_leaf and is_container_name(ir.get_last_name(event.node))
            ),
        )
    for location, key, use in project.get_analysis(find_key_violations).tested:
        yield Violation(
            location,
            f"`{key}` is a JAX key, so testing its truth raises, whether or not it is traced",
            f"test `{key} is None`",
            relate_if_apart(location, use.location, f"used as a key here, by `{use.callee}`"),
        )


def _may_be_container(event: Concretize, chain: list[InternalCall]) -> bool:
    """`if extras:` asks whether a dict or list of tracers is empty, which is allowed."""
    root = ir.get_root_name(event.node)
    is_parameter = root is not None and root.name in event.frame.code.parameter_names
    return len(chain) > 1 or not is_parameter or is_used_as_container(event)
