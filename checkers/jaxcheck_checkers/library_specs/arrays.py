"""Which operations give arrays, which give Python values, and which need a concrete one."""

from jaxcheck_checkers.library_specs.aliases import parse_name_set, qualify_names

JAX_ARRAY_MODULES = qualify_names(
    "jax", "numpy numpy.linalg numpy.fft lax nn random scipy.special scipy.linalg image"
) | {"optax.losses"}
JAX_ARRAY_FUNCTIONS = qualify_names(
    "optax",
    "global_norm l2_loss huber_loss softmax_cross_entropy sigmoid_binary_cross_entropy"
    " softmax_cross_entropy_with_integer_labels squared_error tree.norm",
) | frozenset(
    f"flax.{api}.{name}"
    for api in ("linen", "nnx")
    for name in parse_name_set(
        "relu gelu silu tanh sigmoid softmax log_softmax softplus elu leaky_relu"
    )
)
# In those modules, yet they answer in plain Python, or with something that is no array.
JAX_STATIC_RESULTS = (
    qualify_names(
        "jax.numpy",
        "shape ndim size dtype finfo iinfo issubdtype isdtype result_type promote_types can_cast"
        " iscomplexobj isrealobj isscalar iterable broadcast_shapes load save printoptions"
        " set_printoptions einsum_path array_repr array_str frompyfunc",
    )
    | qualify_names("jax.lax", "broadcast_shapes dtype axis_size psum padtype_to_pads")
    | qualify_names("jax.lax", "conv_dimension_numbers conv_general_shape_tuple")
    | qualify_names("jax.random", "key_impl")
)
JAX_SEQUENCE_RESULTS = (
    qualify_names(
        "jax.numpy",
        "split array_split hsplit vsplit meshgrid nonzero unstack broadcast_arrays unravel_index"
        " triu_indices tril_indices diag_indices ix_ histogram divmod gradient",
    )
    | qualify_names("jax.numpy.linalg", "svd eigh eig qr slogdet lstsq")
    | qualify_names("jax.lax", "top_k sort_key_val")
)
# These hand back a pytree like the one that they were given.
JAX_TREE_PRESERVING = (
    qualify_names("jax.lax", "stop_gradient pmean pmax pmin all_gather with_sharding_constraint")
    | qualify_names("jax", "device_put block_until_ready")
    | {"optax.apply_updates"}
)

STATIC_ATTRIBUTES = parse_name_set(
    "shape ndim dtype size itemsize nbytes sharding weak_type aval device"
)
ARRAY_ATTRIBUTES = parse_name_set("T mT real imag at")
# The arrays in Flax's `TrainState` and Optax's states.
STATE_ATTRIBUTES = parse_name_set("step count params opt_state")
ARRAY_METHODS = parse_name_set(
    "all any argmax argmin argsort astype clip conj cumprod cumsum diagonal dot flatten max mean"
    " min prod ravel repeat reshape round squeeze std sum swapaxes take trace transpose var"
    " block_until_ready abs norm"
)
AT_UPDATES = parse_name_set("set add subtract multiply mul divide power min max apply")
CONCRETE_METHODS = parse_name_set("item tolist tobytes numpy")

# These ask the object's own method or attribute, so they work on tracers.
NUMPY_DEFERS = qualify_names(
    "numpy",
    "sum mean max min amax amin prod std var reshape transpose squeeze argmax argmin cumsum"
    " cumprod all any swapaxes moveaxis real imag",
)
NUMPY_STATIC_RESULTS = qualify_names(
    "numpy", "shape ndim size finfo iinfo dtype result_type issubdtype"
)
NUMPY_CONVERTS = qualify_names(
    "numpy",
    "array asarray asanyarray ascontiguousarray copy exp expm1 log log2 log10 log1p sqrt square"
    " power abs absolute sign sin cos tan tanh sinh cosh arctan arctan2 arccos arcsin floor ceil"
    " dot matmul outer inner tensordot einsum where clip maximum minimum add subtract multiply"
    " divide concatenate stack vstack hstack tile pad roll diff sort unique median percentile"
    " quantile isnan isinf isfinite isclose allclose nan_to_num zeros_like ones_like full_like"
    " expand_dims broadcast_to atleast_1d atleast_2d diag tril triu interp nonzero count_nonzero"
    " logical_and logical_or logical_not ravel float32 float64 int32 int64 nanmean average"
    " linalg.norm linalg.inv linalg.solve linalg.det linalg.svd linalg.eigh linalg.cholesky"
    " fft.fft fft.rfft save",
)

MUTATING_METHODS = parse_name_set(
    "append appendleft extend insert pop popleft popitem remove clear update add discard"
    " setdefault sort reverse"
)
