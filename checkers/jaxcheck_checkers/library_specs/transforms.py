"""What each transform does to the function that it is given."""

from typing import Literal

from msgspec import Struct

from jaxcheck_checkers.library_specs.aliases import qualify_names


class Transform(Struct, frozen=True):
    freezes: bool = False  # Python runs once, and later calls replay the result
    batches: bool = False  # Python runs once for a whole batch
    differentiates: bool = False
    stages: bool = False  # every JAX result inside is a tracer, even if made of constants
    # Which arguments become tracers: all but the static ones, only those that are arrays,
    # those with an axis, or those being differentiated.
    traces: Literal["all", "arrays", "axes", "argnums"] = "all"
    returns: Literal["result", "gradient", "both", "unknown"] = "result"
    keeps_nnx_state: bool = False
    is_torch: bool = False
    counts_self: bool = False  # in `static_argnums`
    options: tuple[str, ...] = ()  # names of the positional parameters after the function


JIT = Transform(freezes=True, stages=True)
FILTER_JIT = Transform(freezes=True, stages=True, traces="arrays")
NNX_JIT = Transform(freezes=True, stages=True, keeps_nnx_state=True)
VMAP = Transform(batches=True, traces="axes", options=("in_axes", "out_axes"))
GRAD = Transform(differentiates=True, traces="argnums", returns="gradient", options=("argnums",))
VALUE_AND_GRAD = Transform(
    differentiates=True, traces="argnums", returns="both", options=("argnums",)
)
JACOBIAN = Transform(differentiates=True, traces="argnums", returns="unknown", options=("argnums",))
JVP = Transform(differentiates=True, returns="unknown")
MAP = Transform(batches=True, stages=True)
SHAPES_ONLY = Transform(stages=True, returns="unknown")
TORCH_TRACE = Transform(freezes=True, traces="arrays", is_torch=True)

# These return a new function.
WRAPPERS = {
    "jax.jit": JIT,
    "jax.pmap": Transform(freezes=True, stages=True, options=("axis_name",)),
    "jax.checkpoint": JIT,
    "haiku.remat": JIT,
    "equinox.filter_jit": FILTER_JIT,
    "equinox.filter_pmap": FILTER_JIT,
    "equinox.filter_checkpoint": FILTER_JIT,
    "flax.nnx.jit": NNX_JIT,
    "flax.nnx.pmap": NNX_JIT,
    "flax.nnx.remat": NNX_JIT,
    "flax.nnx.scan": Transform(freezes=True, stages=True, traces="axes", keeps_nnx_state=True),
    "flax.linen.remat": Transform(freezes=True, stages=True, counts_self=True),
    "flax.linen.jit": Transform(freezes=True, stages=True, counts_self=True),
    "flax.linen.scan": FILTER_JIT,
    "flax.linen.vmap": Transform(batches=True, traces="arrays"),
    "jax.vmap": VMAP,
    "haiku.vmap": VMAP,
    "flax.nnx.vmap": VMAP,
    "equinox.filter_vmap": Transform(batches=True, traces="arrays"),
    "jax.numpy.vectorize": Transform(batches=True),
    "jax.shard_map": Transform(batches=True),
    "jax.checkify": SHAPES_ONLY,
    "jax.make_jaxpr": SHAPES_ONLY,
    **dict.fromkeys(["jax.grad", "equinox.filter_grad", "flax.nnx.grad"], GRAD),
    **dict.fromkeys(
        ["jax.value_and_grad", "equinox.filter_value_and_grad", "flax.nnx.value_and_grad"],
        VALUE_AND_GRAD,
    ),
    **dict.fromkeys(qualify_names("jax", "jacfwd jacrev jacobian hessian"), JACOBIAN),
}

# These return a function that behaves as the one they were given.
TRANSPARENT = (
    qualify_names("torch", "compile jit.script nn.DataParallel nn.parallel.DistributedDataParallel")
    | qualify_names("jax", "named_call custom_gradient ensure_compile_time_eval")
    | qualify_names("copy", "copy deepcopy")
    | qualify_names("flax", "nnx.clone jax_utils.replicate jax_utils.unreplicate")
    | qualify_names("equinox", "apply_updates nn.inference_mode tree_inference")
    | qualify_names("dataclasses", "replace")
    | qualify_names("torch.distributed.fsdp", "FullyShardedDataParallel")
)
CUSTOM_DERIVATIVES = qualify_names("jax", "custom_vjp custom_jvp")

# Their function runs on the host, on every call.
HOST_CALLBACKS = qualify_names(
    "jax",
    "debug.callback pure_callback experimental.io_callback",
) | {"equinox.filter_pure_callback"}

CARRY_AXIS = "flax.nnx.Carry"  # in `in_axes`, it marks the carry of a scan
