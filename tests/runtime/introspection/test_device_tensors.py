"""The summaries that are computed on an accelerator, computed here on the CPU."""

import jax.numpy as jnp
import numpy as np
import pytest
import torch

from jaxcheck_runtime.introspection.device_tensors import JaxDeviceTensor, TorchDeviceTensor
from jaxcheck_runtime.introspection.host_tensors import to_host_tensor

FRAMEWORKS = {
    "torch": (
        TorchDeviceTensor,
        lambda values, dtype: torch.tensor(values).to(getattr(torch, dtype)),
    ),
    "jax": (JaxDeviceTensor, lambda values, dtype: jnp.asarray(values, dtype)),
}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize(("summary_type", "convert"), FRAMEWORKS.values(), ids=FRAMEWORKS)
def test_device_summary_matches_the_host_and_follows_every_bit(summary_type, convert, dtype):
    generator = np.random.default_rng(0)
    values = generator.standard_normal((4301, 1000), np.float32)
    values[5, 7] = np.inf
    array = convert(values, dtype)
    on_device, on_host = summary_type(dtype, "cpu", array), to_host_tensor(array)
    assert on_device.read_sample() == on_host.read_sample()
    assert np.array_equal(on_device.get_first_values(9), on_host.get_first_values(9))
    np.testing.assert_allclose(
        *(np.frombuffer(x.compute_sketch()) for x in (on_device, on_host)), atol=1e-3
    )
    two_signs, swapped = values.copy(), values.copy()
    two_signs[-1, -2:] *= -1
    swapped[[0, 4200]] = values[[4200, 0]]
    digests = [
        summary_type(dtype, "cpu", convert(x, dtype)).digest for x in (values, two_signs, swapped)
    ]
    assert (digests[0], len(set(digests))) == (on_device.digest, 3)
