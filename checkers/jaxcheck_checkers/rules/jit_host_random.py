from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.traced_code import EXEMPT_GUARDS, explain_trace
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import HOST
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.name_heuristics import is_seed_or_generator_name
from jaxcheck_checkers.rules import rule


@rule("E7904", "jit-host-random")
def check_jit_host_random(project: Project) -> Iterator[Violation]:
    """Traced code draws from NumPy or `random`.

    The draw happens once, while tracing, so every call gets the same numbers. Under `vmap`, every
    element of the batch does. A generator built from a literal seed inside the trace is fine: it
    is a constant on purpose.

    Bad:

        import jax
        import numpy as np

        @jax.jit
        def perturb(x):
            return x + np.random.normal(size=x.shape)

    Good:

        import jax

        @jax.jit
        def perturb(x, key):
            return x + jax.random.normal(key, x.shape)
    """
    calls = project.calls(tables.EXPLICIT_DRAWS, tables.GENERATOR_METHODS)
    traced = (call for call in calls if call.frame.trace.depth or call.frame.trace.batched)
    for call in project.iter_reachable(traced, EXEMPT_GUARDS):
        if _draws_on_host(call):
            transform, path = explain_trace(project, call)
            sharers = "every call" if call.frame.trace.depth else "the whole batch"
            yield Violation(
                call.location,
                f"`{call.callee_text}` draws once, while {transform} traces, so {sharers} gets the"
                " same numbers",
                "pass in a key and draw with `jax.random`",
                path,
                is_note=bool(call.scope.guards & Guard.SEED_TEST),  # a fallback for an absent key
            )


def _draws_on_host(call: ExternalCall) -> bool:
    generator = call.direct_receiver
    if type(generator) is v.ExternalObject and generator.name in tables.GENERATORS:
        seed = generator.arguments.get(0, "seed", "x")
        return generator.trace == HOST or seed in (None, v.NONE)
    if call.method:
        # Only NumPy's generators take `size=`; nnx's take a shape.
        is_generator = is_seed_or_generator_name(ir.get_last_name(call.receiver_node))
        return is_generator and "size" in call.arguments.keywords
    return tables.EXPLICIT_DRAWS[call.name] != tables.TORCH
