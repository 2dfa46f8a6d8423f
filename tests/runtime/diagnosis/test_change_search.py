import random

import pytest

from jaxcheck_runtime.diagnosis.delta_debugging import bisect_with_gaps, minimize_changes
from jaxcheck_runtime.diagnosis.hunks import iter_hunks, undo_hunks
from jaxcheck_runtime.runners.target import FileState


def test_one_change_among_32_takes_at_most_six_experiments():
    for cause in range(32):
        subsets = []

        def is_sufficient(subset, subsets=subsets, cause=cause):
            subsets.append(subset)
            return cause in subset

        assert minimize_changes(range(32), is_sufficient) == [cause]
        assert len(subsets) <= 6


@pytest.mark.parametrize("seed", range(5))
def test_the_minimum_is_found_although_some_subsets_do_not_run(seed):
    generator = random.Random(seed)
    for _ in range(40):
        cause, *dependent = generator.sample(range(16), 4)

        def is_sufficient(subset, cause=cause, dependent=dependent):
            return cause in subset if len({x in subset for x in dependent}) == 1 else None

        assert minimize_changes(range(16), is_sufficient) == [cause]


def test_bisection_ends_at_the_nearest_testable_indices():
    generator = random.Random(0)
    for _ in range(200):
        first_bad = generator.randint(1, 20)
        outcomes = [generator.choice([None, index < first_bad]) for index in range(21)]
        outcomes[0], outcomes[20] = True, False
        low = max(index for index, outcome in enumerate(outcomes) if outcome)
        assert bisect_with_gaps(0, 20, outcomes.__getitem__) == (low, outcomes.index(False))


def test_undoing_every_hunk_gives_the_old_file():
    generator = random.Random(0)
    for _ in range(200):
        old, new = (
            {"/none/a.py": FileState(0o100644, bytes(generator.choices(b"ab\n\n\r", k=30)))}
            for _ in range(2)
        )
        hunks = [part for hunk in iter_hunks(old, new) for part in hunk.split_by_line()]
        generator.shuffle(hunks)
        assert undo_hunks(old, new, hunks) == old
