import random

import numpy as np

from jaxcheck_runtime.diagnosis.change_experiments import compare_versions
from jaxcheck_runtime.introspection.tensor_summary import from_numpy, summarize_tensor
from jaxcheck_runtime.protocol.trace import RankTrace, Role, Trace


def get_verdict(*steps):
    runs = (
        [summarize_tensor(role, name, from_numpy(value), True) for role, name, value in step]
        for step in steps
    )
    return compare_versions(*(Trace({0: RankTrace([entries])}) for entries in runs)).verdict


def test_names_and_order_do_not_matter_but_every_value_does():
    generator, shuffler = np.random.default_rng(0), random.Random(0)
    for _ in range(30):
        values = [
            generator.standard_normal(shuffler.choice([32, 48]), np.float32) for _ in range(6)
        ]
        reference = [(Role.PARAMETER, str(index), value) for index, value in enumerate(values)]
        shuffler.shuffle(values)
        for factor, verdict in ((1, "identical"), (1 + 2e-7, "close"), (2, "diverged")):
            changed = [values[0] * np.float32(factor), *values[1:]]
            candidate = [(Role.PARAMETER, str(index), value) for index, value in enumerate(changed)]
            assert get_verdict(reference, [*candidate, (Role.RESULT, "metric", 1.0)]) == verdict


def test_versions_with_nothing_in_common_are_not_identical():
    bias = Role.PARAMETER, "bias", np.ones(1)
    narrow, wide = ((Role.PARAMETER, "weight", np.ones(size)) for size in (8, 16))
    assert get_verdict([narrow], [wide]) == "diverged"
    assert get_verdict([bias, narrow], [bias, wide]) == "diverged"
