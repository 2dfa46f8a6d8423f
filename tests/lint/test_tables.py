"""The tables against the installed libraries."""

import builtins
import inspect
import pkgutil
import random
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from jaxcheck_checkers.interpreter.model_registry import list_modelled_names
from jaxcheck_checkers.interpreter.variables import canonicalize_name
from jaxcheck_checkers.library_specs import (
    aliases,
    arrays,
    devices,
    global_settings,
    host_effects,
    randomness,
    transforms,
)

INSTALLED = (
    *("torch", "jax", "numpy", "flax", "equinox", "optax", "lightning", "transformers"),
    *("accelerate", "random", "os", "time", "datetime", "subprocess", "shutil", "glob", "uuid"),
)
# They stand for other spellings, or for a method of a call's result.
NOT_REAL = {"jax.checkify", "os.environ.__getitem__"}
without_cuda = pytest.mark.skipif(torch.version.cuda is not None, reason="needs a CPU build")


def exists(name):
    try:
        with warnings.catch_warnings(action="ignore"):
            return pkgutil.resolve_name(name) is not None
    except (AttributeError, ImportError):
        return False


def listed_names():
    for module in (arrays, devices, host_effects, randomness, global_settings, transforms):
        for table_name, table in vars(module).items():
            if isinstance(table, frozenset | set | dict) and table_name != "BACKEND_FLAGS":
                yield from table
    yield from list_modelled_names()


def test_every_listed_name_exists():
    dotted = {name for name in listed_names() if "." in name and name.split(".")[0] in INSTALLED}
    assert len(dotted) > 500
    spellings = {canonical: alias for alias, canonical in aliases.ALIASES.items()}
    missing = {name for name in dotted - NOT_REAL if not exists(name)}
    assert not {name for name in missing if not exists(spellings.get(name, name))}


def test_every_listed_name_is_canonical():
    assert not {name for name in listed_names() if canonicalize_name(name).name != name}


def test_method_and_flag_names_exist():
    for method in randomness.TORCH_FILL_METHODS | global_settings.RACING_OPERATIONS:
        assert hasattr(torch.Tensor, method)
    for method in arrays.AT_UPDATES:
        assert hasattr(jnp.ones(1).at[0], method)
    for owner, flags in global_settings.BACKEND_FLAGS.items():
        for flag in global_settings.DETERMINISM_FLAGS:
            assert exists(f"{owner}.{flag}") == (flag in flags)


def test_no_draw_of_numpy_or_random_is_left_out():
    bookkeeping = {"seed", "get_state", "set_state", "getstate", "setstate", "default_rng"}
    for module, listed in (
        (np.random, randomness.NUMPY_METHODS),
        (random, randomness.PYTHON_METHODS),
    ):
        public = {name for name in module.__all__ if name.islower() and "bit_gen" not in name}
        assert public - bookkeeping <= listed


def states():
    return {
        randomness.TORCH: torch.get_rng_state().numpy().tobytes(),
        randomness.NUMPY: repr(np.random.get_state()),
        randomness.PYTHON: random.getstate(),
    }


def streams_moved_by(name, candidates):
    """Call it with the first arguments that it accepts, and say which streams moved."""
    function = pkgutil.resolve_name(name)
    for arguments in candidates:
        torch.manual_seed(1), np.random.seed(1), random.seed(1)
        before = states()
        try:
            with warnings.catch_warnings(action="ignore"):
                function(*arguments)
        except (TypeError, ValueError, RuntimeError, AttributeError, AssertionError, IndexError):
            continue
        return {stream for stream, state in states().items() if state != before[stream]}
    raise AssertionError(f"no arguments fit {name}")


def candidates():
    half = torch.full((4, 4), 0.5)
    return [
        *[(), (5,), ([1.0, 2.0, 3.0],), (0.5,), (5, 0.5), (2, 4), (4, 2), ([1, 2, 3], 2)],
        *[(5, [0.5, 0.5]), (1, 2, 3), (5, 5, 2), ([0, 0], np.eye(2)), (5, (4,))],
        *[(half,), (half, 2), (half, 0.5)],
    ]


@pytest.mark.parametrize(("name", "stream"), sorted(randomness.EXPLICIT_DRAWS.items()))
def test_an_explicit_draw_moves_its_own_stream(name, stream):
    assert streams_moved_by(name, candidates()) == {stream}


@pytest.mark.parametrize(
    "name", sorted(randomness.TORCH_INITIALIZERS | randomness.DROPOUT_FUNCTIONS)
)
def test_an_implicit_draw_moves_torchs_stream(name):
    fitting = [(4, 2), (4, 2, 1), (torch.ones(4, 4),), (torch.ones(4, 4), 0.5)]
    is_function = name.rpartition(".")[2].islower()
    assert streams_moved_by(name, fitting[2:] if is_function else fitting) == {randomness.TORCH}


@pytest.mark.parametrize("name", ["Dropout", "LayerNorm", "BatchNorm1d"])
def test_other_layers_draw_nothing_when_built(name):
    assert f"torch.nn.{name}" not in randomness.TORCH_INITIALIZERS
    assert streams_moved_by(f"torch.nn.{name}", [(1,)]) == set()


@pytest.mark.parametrize("name", sorted(set(randomness.SEEDERS) - {randomness.SEEDING_HELPER}))
def test_a_seeder_seeds_the_streams_listed(name, monkeypatch):
    monkeypatch.setattr("os.environ", {})  # some of them set variables and flags
    monkeypatch.setattr(torch, "use_deterministic_algorithms", lambda *args, **kwargs: None)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    pytest.importorskip(name.partition(".")[0])
    assert streams_moved_by(name, [(7,)]) == set(randomness.SEEDERS[name]) - {randomness.TENSORFLOW}


@without_cuda
@pytest.mark.parametrize("name", sorted(randomness.DEVICE_SEEDERS - {"torch.mps.manual_seed"}))
def test_a_device_seeder_leaves_the_cpu_stream_alone(name):
    assert streams_moved_by(name, [(7,)]) == set()


@without_cuda
@pytest.mark.parametrize(("name", "error"), sorted(devices.CUDA_ONLY_CALLS.items()))
def test_a_cuda_only_call_raises_what_is_listed(name, error):
    needed = {
        "set_device": [0],
        "range_push": ["x"],
        "mark": ["x"],
        "set_per_process_memory_fraction": [0.5],
    }
    with pytest.raises(getattr(builtins, error)), warnings.catch_warnings(action="ignore"):
        pkgutil.resolve_name(name)(*needed.get(name.rpartition(".")[2], []))


@without_cuda
def test_what_is_left_out_is_harmless_without_cuda():
    harmless = (
        "empty_cache memory_allocated memory_reserved memory_stats is_bf16_supported"
        " get_rng_state_all"
    )
    for name in harmless.split():
        assert f"torch.cuda.{name}" not in devices.CUDA_ONLY_CALLS
        getattr(torch.cuda, name)()
    with pytest.raises(AssertionError):
        torch.ones(1).cuda()
    with pytest.raises(RuntimeError):
        torch.ones(1).pin_memory()


def outcome_on_a_tracer(name):
    function, outcomes = pkgutil.resolve_name(name), set()
    forms = [lambda x: (x, (4,))] if name == "numpy.reshape" else []
    forms += [lambda x: (x,), lambda x: (x, x), lambda x: ([x, x],), lambda x: (x, 1)]
    forms += [lambda x: (x, 0, 1), lambda x: (x, x, x), lambda x: (x, (4,)), lambda x: ("ij", x)]
    for form in forms:
        try:
            jax.eval_shape(lambda x, form=form: function(*form(x)) is None, jnp.eye(2))
            outcomes.add("works")
        except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError):
            outcomes.add("converts")
        except (TypeError, ValueError, IndexError):
            continue
        break
    return outcomes


@pytest.mark.parametrize("name", sorted(arrays.NUMPY_CONVERTS - {"numpy.save"}))
def test_a_converting_numpy_call_raises_on_a_tracer(name):
    assert outcome_on_a_tracer(name) == {"converts"}


@pytest.mark.parametrize("name", sorted(arrays.NUMPY_DEFERS))
def test_a_deferring_numpy_call_works_on_a_tracer(name):
    assert outcome_on_a_tracer(name) == {"works"}


@pytest.mark.parametrize(
    "name",
    [
        "jax.jit",
        "jax.checkpoint",
        "jax.vmap",
        "jax.grad",
        "jax.jacfwd",
        "equinox.filter_jit",
        "equinox.filter_vmap",
        "flax.nnx.jit",
    ],
)
def test_a_transform_freezes_python_if_listed_so(name):
    runs = []

    def function(x):
        runs.append(x)
        return x.sum()

    transformed = pkgutil.resolve_name(name)(function)
    transformed(jnp.ones(2)), transformed(jnp.ones(2))
    assert (len(runs) == 1) == transforms.WRAPPERS[name].freezes


def test_folding_in_is_splitting():
    key = jax.random.key(0)
    assert jax.random.fold_in(key, 1) == jax.random.split(key, 3)[1]


@pytest.mark.parametrize(("name", "flag"), randomness.SEEDER_FLAGS.items())
def test_rank_flag_is_the_second_parameter_and_off_by_default(name, flag):
    parameter = list(inspect.signature(pkgutil.resolve_name(name)).parameters.values())[1]
    assert (parameter.name, parameter.default) == (flag, False)


@pytest.mark.parametrize("create_key", [jax.random.key, jax.random.PRNGKey])
def test_a_key_has_no_truth_value(create_key):
    with pytest.raises((TypeError, ValueError)):
        bool(create_key(0))
