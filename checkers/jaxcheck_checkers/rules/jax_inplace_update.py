from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import has_slice, walk_body
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import Write
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.arrays import AT_UPDATES
from jaxcheck_checkers.name_heuristics import is_reference_name
from jaxcheck_checkers.rules import rule


@rule("E7907", "jax-inplace-update")
def check_jax_inplace_update(project: Project) -> Iterator[Violation]:
    """A JAX array is updated as if it could change.

    `x[i] = v` raises. `x.at[i].set(v)` returns a new array and leaves `x` as it was, so it does
    nothing unless the result is kept. NumPy copies and refs can be assigned into.

    Bad:

        import jax.numpy as jnp

        counts = jnp.zeros(3)
        counts.at[0].add(1)

    Good:

        import jax.numpy as jnp

        counts = jnp.zeros(3)
        counts = counts.at[0].add(1)
    """
    for write in project.events(Write):
        target, owner = write.node, write.owner
        if (
            type(target) is ir.Subscript
            and type(owner) is v.Array
            and _is_array(write, target, owner)
        ):
            name = ir.unparse(target.base)
            yield Violation(
                write.location,
                f"`{name}` is a JAX array, so assigning into it raises",
                f"write `{name} = {name}.at[...].set(...)`",
                is_note=is_reference_name(ir.get_last_name(target.base)),
                cause=f"{write.frame.code.line} {name}",
            )
    for call in project.calls(methods=AT_UPDATES):
        indexed = call.receiver_node
        if (
            call.is_discarded
            and type(indexed) is ir.Subscript
            and type(at := indexed.base) is ir.Attribute
        ):
            uses_jax = type(call.receiver) is v.Array or "jax" in call.frame.module.libraries
            if at.name == "at" and uses_jax and not call.scope.guards & Guard.EXPECTS_FAILURE:
                name = ir.unparse(at.base)
                yield Violation(
                    call.location,
                    f"the result of `.at[...].{call.method}` is dropped, so `{name}` stays as it"
                    " was",
                    f"keep it: `{name} = {name}.at[...].{call.method}(...)`",
                )


def _is_array(write: Write, target: ir.Subscript, owner: v.Array) -> bool:
    if write.frame.trace.is_torch or write.scope.guards & (Guard.DEAD | Guard.CATCHES_TRACER):
        return False
    if type(write.key) is str or _is_dictionary(write, target):
        return False
    if (
        ir.unparse(target.index) == "..."
        and type(target.base) is ir.Attribute
        and type(target.index) is ir.Operation
        and not target.index.operands
    ):
        return False  # `module.count[...] += 1` is how nnx variables and refs are written
    # An argument of unknown type may be a list or a dict, but those take no `[i, j]`.
    return owner.is_leaf or has_slice(target.index)


def _is_dictionary(write: Write, target: ir.Subscript) -> bool:
    """Recognise `x.keys()`, `x[name] = []` and `for name in x: x[name] = ...`."""
    name, index = ir.unparse(target.base), ir.unparse(target.index)
    if type(write.value) is v.Container and not write.value.fields:
        return True
    return any(
        ir.unparse(node) in (f"{name}.keys", f"{name}.items", f"{name}.values")
        or (
            type(node) is ir.Loop
            and ir.unparse(node.source) == name
            and ir.unparse(node.target or node) == index != "..."
        )
        for node in walk_body(write.frame)
    )
