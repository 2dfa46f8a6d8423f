from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_streams import list_processes
from jaxcheck_checkers.dataflow.syntax_queries import is_behind_seed_test
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall, UseHash
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Violation, relate_if_apart
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.rules import rule

_HELP = "take the seed from a setting with a fixed default"
_SELF_SEEDING = {"numpy.random.seed", "random.seed", "torch.seed", "torch.Generator.seed"}


@rule("E7926", "entropy-seed")
def check_entropy_seed(project: Project) -> Iterator[Violation]:
    """A seed comes from something that differs in each run.

    The clock, the process id, `urandom`, `id()`, the hash of a string and a draw from an unseeded
    stream all do, and so does `np.random.seed(None)`, also through a parameter. `hash()` of text or
    bytes that selects a split has the same effect. The hash of integers is stable, and so is
    `random.Random("text")`. Entropy is fine where the user gave no seed.

    Bad:

        import time
        import torch

        torch.manual_seed(int(time.time()))

    Good:

        import torch

        torch.manual_seed(0)
    """
    processes = project.get_analysis(list_processes)
    unseeded = {
        step.event.location
        for process in processes
        for step, is_seeded in process.iter_draws()
        if not is_seeded
    }
    in_script = {
        step.event for process in processes for step in process.steps if step.seed == v.NONE
    }
    used_as_seed = set()
    calls = project.calls({*tables.SEED_CONSUMERS, "torch.seed"}, ["seed", "manual_seed", "reset"])
    for call in project.iter_reachable(calls):
        is_fallback = call.scope.guards & Guard.SEED_TEST
        if (
            call.name in _SELF_SEEDING
            and not is_fallback
            and (call in in_script or _is_written_without_seed(call))
        ):
            yield Violation(
                call.location,
                f"`{call.callee_text}` gets no seed and takes one from the operating system, so"
                " each run differs",
                _HELP,
            )
        for entropy in _iter_entropy_arguments(call):
            used_as_seed.add(entropy)
            if not is_fallback and (not entropy.stream or entropy.location in unseeded):
                yield Violation(
                    call.location,
                    f"`{call.callee_text}` is seeded from {entropy.source}, so each run differs",
                    _HELP,
                    relate_if_apart(call.location, entropy.location, "read here"),
                    is_note=bool(entropy.stream) and _is_drawn_for_absent_seed(call, entropy),
                    cause=f"{entropy.location.line}:{entropy.location.column}",
                )
    for use in project.iter_reachable(project.events(UseHash)):
        if use.entropy not in used_as_seed and use.frame.code.name != "__hash__":
            yield Violation(
                use.location,
                "the hash of a string or of bytes differs in each run, and so does what it selects",
                "use a stable digest, such as `zlib.crc32`",
            )


def _is_written_without_seed(call: ExternalCall) -> bool:
    written = getattr(call.node, "arguments", ())
    is_none = all(type(node) is ir.Literal and node.value is None for node in written)
    return is_none and not call.arguments.keywords and not call.arguments.has_unknown_arguments


def _iter_entropy_arguments(call: ExternalCall) -> Iterator[v.Entropy]:
    seeds = (
        [call.get_argument(None, "seed") or v.UNKNOWN]
        if call.method == "reset"
        else call.arguments.values()
    )
    for seed in seeds:
        for part in ops.get_known_items(seed) or [ops.get_default(seed)]:
            if type(part) is v.Entropy:
                yield part


def _is_drawn_for_absent_seed(call: ExternalCall, entropy: v.Entropy) -> bool:
    """Recognise `if seed is None: seed = randint(...)`, which a later seed may replace."""
    return any(
        draw.result == entropy and is_behind_seed_test(draw)
        for draw in call.frame.list_events(ExternalCall)
    )
