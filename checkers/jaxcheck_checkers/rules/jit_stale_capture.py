from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project, quote_node
from jaxcheck_checkers.dataflow.stale_captures import iter_stale_captures
from jaxcheck_checkers.dataflow.traced_code import explain_trace
from jaxcheck_checkers.finding import Related, Violation
from jaxcheck_checkers.rules import rule


@rule("E7903", "jit-stale-capture")
def check_jit_stale_capture(project: Project) -> Iterator[Violation]:
    """Traced code reads a global, closure or `self` field that later changes.

    The value is baked into the compiled program, so the change has no effect. Calling `jax.jit`
    on the same function again does not help: it finds the same trace. A value that is settled
    before the first call is fine, and so is a new closure for each setting.

    Bad:

        import jax

        rate = 0.1

        @jax.jit
        def step(w):
            return w - rate * w

        w = 1.0
        for epoch in range(3):
            w = step(w)
            rate *= 0.5

    Good:

        import jax

        @jax.jit
        def step(w, rate):
            return w - rate * w

        w, rate = 1.0, 0.1
        for epoch in range(3):
            w = step(w, rate)
            rate *= 0.5
    """
    for capture, write in iter_stale_captures(project):
        transform, path = explain_trace(project, capture)
        yield Violation(
            capture.location,
            f"{quote_node(capture.node)} keeps the value that it had when {transform} traced,"
            " though"
            " it changes later",
            "pass it to the traced function as an argument",
            (*path, Related(write.location, "changed here, between two calls")),
            cause=f"{capture.frame.code.line} {quote_node(capture.node)}",
        )
