from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_calls import becomes_seed, get_global_stream
from jaxcheck_checkers.dataflow.rng_streams import list_processes
from jaxcheck_checkers.dataflow.syntax_queries import (
    classify_draw_use,
    find_defaulted_parameter,
    is_behind_seed_test,
)
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Mitigation, SourceLocation, Violation
from jaxcheck_checkers.library_models.torch_data import has_workers
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.name_heuristics import is_seed_name
from jaxcheck_checkers.rules import rule

_GENERATORS = {tables.NUMPY: "np.random.default_rng(seed)", tables.PYTHON: "random.Random(seed)"}


@rule("W7921", "global-rng")
def check_global_rng(project: Project) -> Iterator[Violation | Mitigation]:
    """Code draws from NumPy's or Python's global stream.

    Any library can draw from or reseed the same stream, so an unrelated change, such as an extra
    evaluation or a new import, shifts every later number. scikit-learn draws from NumPy's stream
    unless it is given `random_state`. It is a note where a script, or the module itself, seeds the
    stream, and where a training script imports the draw but is not seen to reach it. Otherwise it
    is a warning, once for each function. `missing-seed` takes in those of its own line.

    Bad:

        import numpy as np

        def shuffled(rows):
            return np.random.permutation(rows)

    Good:

        import numpy as np

        def shuffled(rows, rng: np.random.Generator):
            return rng.permutation(rows)
    """
    processes = project.get_analysis(list_processes)
    draws = [pair for process in processes for pair in process.iter_draws()]
    reached = {step.event for step, _ in draws}
    seeded = {step.event for step, is_seeded in draws if is_seeded}
    is_script = project.entry_point.is_script
    for call in project.calls({*tables.EXPLICIT_DRAWS, *tables.SKLEARN_SHUFFLERS}):
        if stream := get_global_stream(call):
            is_sklearn = call.name in tables.SKLEARN_SHUFFLERS
            yield Violation(
                call.location,
                f"`{call.callee_text}` draws from {tables.STREAM_TITLES[stream]} global stream,"
                " so any other draw shifts its numbers",
                "pass `random_state=`"
                if is_sklearn
                else f"draw from a generator of your own: `{_GENERATORS[stream]}`",
                details={"stream": stream},
                is_note=call in seeded
                or (is_script and call not in reached and call.frame.module is not project.module)
                or _is_drawn_seed(call)
                or bool(classify_draw_use(call)),
                cause=f"{stream} {call.frame.code.line if call.frame.function else 0}",
                precedence=int(call in seeded),
                lowered_by=f"seeded {stream}" if is_script else f"imported {stream}",
            )
    streams = {step.stream for process in processes for step in process.steps if not step.draw}
    for call in project.iter_reachable(project.calls(tables.SEEDERS)):
        for stream in tables.SEEDERS[call.name] if call.frame.module is project.module else ():
            if not is_script:
                for token in f"seeded {stream}", f"imported {stream}":
                    yield Mitigation(SourceLocation(project.module.path, 0, 0), token)
            elif call.frame.code.decorators:  # a framework, such as Sacred, calls this function
                streams.add(stream)
    # A script's seed also covers the code that it imports and calls by some way unknown.
    if tables.TORCH in streams and any(
        _may_have_workers(call) for call in project.calls([tables.DATA_LOADER])
    ):
        streams.update(_GENERATORS)  # each worker seeds them from torch's
    is_training = any(process.is_training for process in processes)
    for stream in _GENERATORS:
        if stream in streams:
            yield from project.mitigate_in_all_modules(f"seeded {stream}")
        # A training script reports the draws that it reaches. Nothing shows that the others run.
        if stream in streams or is_training:
            yield from project.mitigate_in_all_modules(f"imported {stream}")


def _may_have_workers(loader: ExternalCall) -> bool:
    return type(loader.result) is v.ExternalObject and has_workers(loader.result) is not False


def _is_drawn_seed(call: ExternalCall) -> bool:
    """Whether it stands in for an absent generator, or is a seed, for `entropy-seed` to judge."""
    parameter = find_defaulted_parameter(call)
    if call.scope.guards & Guard.SEED_TEST or (parameter and is_seed_name(parameter.name)):
        return True
    return type(call.result) is v.Entropy and (
        bool(call.scope.guards & Guard.DEAD)
        or is_behind_seed_test(call)
        or becomes_seed([call.frame], call.result)
    )
