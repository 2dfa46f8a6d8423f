from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project, quote_node
from jaxcheck_checkers.dataflow.traced_code import (
    explain_trace,
    is_doubtful,
    iter_traced_events,
)
from jaxcheck_checkers.domain.events import Write
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.library_specs.host_effects import ENVIRONMENT_READS
from jaxcheck_checkers.library_specs.randomness import ENTROPY_SOURCES
from jaxcheck_checkers.rules import rule

_HOST_READS = (ENVIRONMENT_READS | ENTROPY_SOURCES.keys()) - {"id", "torch.seed"}


@rule("E7905", "jit-host-state")
def check_jit_host_state(project: Project) -> Iterator[Violation]:
    """Traced code reads a value that changes on the host.

    Python runs only while tracing, so later calls reuse the time, environment variable, UUID or
    iterator item that was read then.

    Bad:

        import time
        import jax

        @jax.jit
        def step(w):
            return w * 0.9, time.time()

    Good:

        import time
        import jax

        @jax.jit
        def step(w):
            return w * 0.9

        def timed_step(w):
            return step(w), time.time()
    """
    help_text = "read it outside the traced function and pass it as an argument"
    for call in iter_traced_events(project, project.calls(_HOST_READS)):
        transform, path = explain_trace(project, call)
        message = (
            f"{quote_node(call.node)} is read while {transform} traces, so later calls reuse that"
            " value"
        )
        yield Violation(call.location, message, help_text, path, is_note=is_doubtful(project, call))
    for write in iter_traced_events(project, project.events(Write)):
        if write.method == "next" and write.outlives_trace:
            transform, path = explain_trace(project, write)
            message = (
                f"{quote_node(write.node)} is advanced once, while {transform} traces, so every"
                " iteration gets the same item"
            )
            yield Violation(
                write.location, message, help_text, path, is_note=is_doubtful(project, write)
            )
