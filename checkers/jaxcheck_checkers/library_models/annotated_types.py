"""What an annotation with a library's type says of a value."""

from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.interpreter.model_registry import ANNOTATION_MODELS
from jaxcheck_checkers.library_specs.randomness import DATA_LOADER, GENERATORS

ANNOTATION_MODELS.update(
    {
        "jax.Array": v.Array(v.CONCRETE),
        "jax.Ref": v.REF,
        "numpy.ndarray": v.NDARRAY,
        "torch.Tensor": v.TENSOR,
        "pathlib.Path": v.PATH,
        "str": v.TEXT,
        **dict.fromkeys([*GENERATORS, DATA_LOADER, "pandas.DataFrame", "flax.nnx.Rngs"]),
    }
)
