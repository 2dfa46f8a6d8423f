"""A digest changes when any bit of a tensor does, and only then."""

import jax
import jax.numpy as jnp
import pytest
import torch

from jaxcheck_runtime.introspection.host_tensors import to_host_tensor

FORMS = {
    "plain": lambda x: x,
    "transposed": lambda x: x.t(),
    "bfloat16": lambda x: x.bfloat16(),
    "float8": lambda x: x.to(torch.float8_e4m3fn),
    "conjugate": lambda x: torch.complex(x, x).conj(),
    "coo": lambda x: x.to_sparse(),
    "csr": lambda x: x.to_sparse_csr(),
    "jagged": lambda x: torch.nested.nested_tensor(list(x), layout=torch.jagged),
    "parameter": torch.nn.Parameter,
    "jax": lambda x: jnp.asarray(x.numpy(), jnp.bfloat16),
    "jax reference": lambda x: jax.new_ref(jnp.asarray(x.numpy())),
}


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_digest_follows_content_and_order(form):
    for seed in range(5):
        values = (
            torch.randperm(12, generator=torch.Generator().manual_seed(seed)).float().view(3, 4)
        )
        assert to_host_tensor(form(values)).digest == to_host_tensor(form(values.clone())).digest
        assert to_host_tensor(form(values)).digest != to_host_tensor(form(values.roll(1))).digest


def test_nans_match_and_zeros_of_two_signs_do_not():
    digests = [
        to_host_tensor(torch.tensor(float(text))).digest for text in ("nan", "nan", "0", "-0")
    ]
    assert (digests[0] == digests[1], digests[2] == digests[3]) == (True, False)


def test_an_index_of_a_sparse_tensor_is_not_rounded():
    def digest(row):
        return to_host_tensor(
            torch.sparse_coo_tensor([[row]], [1.0], [2**30], check_invariants=True).half()
        ).digest

    assert digest(2**25) != digest(2**25 + 1)


def test_tensors_without_content_are_passed_over():
    deleted = jnp.ones(2) + 1
    deleted.delete()
    lazy = torch.nn.parameter.UninitializedParameter()
    assert [to_host_tensor(x) for x in (deleted, lazy, torch.ones(1, device="meta"), 1.0)] == [
        None
    ] * 4
