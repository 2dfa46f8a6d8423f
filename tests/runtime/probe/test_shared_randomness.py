"""The `device-rng` override draws on any device what the CPU would draw."""

import pytest
import torch
from torch import nn

from jaxcheck_runtime.probe.pytorch.dispatch_modes import SharedRandomness


@pytest.mark.parametrize(
    "draw",
    [
        lambda: torch.randn(64),
        lambda: torch.randperm(64, out=torch.empty(0, dtype=torch.long)),
        lambda: nn.Linear(8, 8).weight,
        lambda: torch.multinomial(torch.ones(64), 8),
        lambda: torch.rand_like(torch.ones(8, 8)),
        lambda: nn.functional.dropout(torch.ones(64)),
    ],
)
def test_shared_randomness_draws_what_the_cpu_draws(draw):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        plain = draw()
        torch.manual_seed(0)
        with SharedRandomness(pytest.fail):
            assert torch.equal(draw(), plain)


def test_the_fused_dropout_gets_the_mask_of_the_unfused_one():
    with torch.random.fork_rng(), SharedRandomness(pytest.fail):
        torch.manual_seed(0)
        unfused = nn.functional.dropout(torch.ones(8, 64), 0.3)
        torch.manual_seed(0)
        assert torch.equal(torch.native_dropout(torch.ones(8, 64), 0.3, True)[0], unfused)
