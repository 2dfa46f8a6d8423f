"""What library calls return and what they call. Importing a module registers its models."""

from jaxcheck_checkers.library_models import (  # noqa: F401
    annotated_types,
    builtins,
    cli_parsers,
    containers,
    data_libraries,
    default,
    flax,
    hydra,
    jax_arrays,
    jax_transforms,
    launchers,
    stdlib,
    torch,
    torch_data,
    torch_tensors,
    trainers,
)
