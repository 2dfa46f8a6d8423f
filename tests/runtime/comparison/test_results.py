import random

from jaxcheck_runtime.comparison.results import compare_results
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import RankTrace, Result, Role, RunFlag, Trace


def create_results(generator):
    return [
        Result(
            Role.PRINTED,
            SourceLocation("a.py", generator.randrange(3)),
            step,
            f"{step} {index}",
            "",
            True,
            0,
        )
        for step in range(1, 6)
        for index in range(generator.randrange(1, 5))
    ]


def create_trace(results, stop_index=None):
    if stop_index is None:
        return Trace({0: RankTrace([[]] * 5)}, results=results)
    completed_steps = [[]] * (results[stop_index].step - 1)
    flags = {RunFlag.HALTED, RunFlag.STOPPED}
    return Trace({0: RankTrace(completed_steps)}, results=results[:stop_index], flags=flags)


def test_stopping_anywhere_hides_only_what_was_not_reached():
    generator = random.Random(0)
    for _ in range(300):
        results = create_results(generator)
        stops = [generator.randrange(len(results)) for _ in range(2)]
        assert not compare_results(*(create_trace(results, stop) for stop in stops)).first_mismatch
        changed, index = results[:], generator.randrange(len(results))
        changed[index] = changed[index]._replace(digest="other")
        comparison = compare_results(
            create_trace(results, stops[0]), create_trace(changed, stops[1])
        )
        assert bool(comparison.first_mismatch) == (index < min(stops))


def test_missing_result_differs_and_order_within_a_step_does_not():
    generator = random.Random(1)
    for _ in range(100):
        results = create_results(generator)
        shuffled = generator.sample(results, len(results))
        assert not compare_results(create_trace(results), create_trace(shuffled)).first_mismatch
        mismatch = compare_results(create_trace(results), create_trace(shuffled[1:])).first_mismatch
        assert mismatch == (shuffled[0], None)
