"""One canonical name for each thing that libraries export under several."""


def qualify_names(prefix: str, names: str) -> frozenset[str]:
    """Return `prefix.name` for each of the space-separated names."""
    return frozenset(f"{prefix}.{name}" for name in names.split())


def parse_name_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# An import of these means the library, even if the project has a directory of that name.
MODELLED_LIBRARIES = parse_name_set(
    "torch torchvision jax numpy scipy flax equinox optax haiku sklearn pandas gym gymnasium"
    " transformers accelerate lightning pytorch_lightning click absl"
)
# A package that imports one of these lists, registers or imports its modules by name.
DYNAMIC_IMPORTERS = parse_name_set("importlib imp pkgutil glob gym gymnasium")
# Through these, a configuration can make a script run any module of the project.
CONFIGURED_IMPORTS = parse_name_set(
    "importlib.import_module hydra.utils.instantiate hydra.utils.call hydra.utils.get_class"
    " gin.parse_config gin.parse_config_file gin.parse_config_files_and_bindings"
)
# Passing one of these objects to a function cannot cause a violation there.
INERT_OBJECT_PREFIXES = ("torch.nn.", "flax.linen.", "jax.nn.", "field")
JAX_LIBRARIES = parse_name_set("jax flax equinox optax haiku chex")

# Applied at each step of a dotted name, so an entry covers everything below it.
ALIASES = {
    "gym": "gymnasium",
    "tensorflow.compat.v1": "tensorflow",
    "tensorflow.compat.v2": "tensorflow",
    "tensorflow.set_random_seed": "tensorflow.random.set_seed",
    "tensorflow.random.set_random_seed": "tensorflow.random.set_seed",
    "tensorflow.keras.utils": "keras.utils",
    "transformers.optimization": "transformers",
    "torch.nn.parameter": "torch.nn",
    "pytorch_lightning": "lightning",
    "lightning_fabric": "lightning",
    "lightning.pytorch": "lightning",
    "lightning.fabric": "lightning",
    "lightning.utilities.seed": "lightning",
    "lightning.trainer": "lightning",
    "transformers.trainer_utils": "transformers",
    "accelerate.utils.random": "accelerate.utils",
    "torch.random": "torch",
    "torch.cuda.random": "torch.cuda",
    "torch.cuda.memory": "torch.cuda",
    "torch.cuda.streams": "torch.cuda",
    "torch.serialization": "torch",
    "torch.nn.modules": "torch.nn",
    "torch.nn.module": "torch.nn",
    "torch.nn.linear": "torch.nn",
    "torch.nn.conv": "torch.nn",
    "torch.nn.parallel.distributed": "torch.nn.parallel",
    "torch.nn.parallel.DataParallel": "torch.nn.DataParallel",
    "torch.utils.data.dataloader": "torch.utils.data",
    "torch.utils.data.dataset": "torch.utils.data",
    "torch.utils.data.sampler": "torch.utils.data",
    "torch.utils.data.distributed": "torch.utils.data",
    "torch.distributed.distributed_c10d": "torch.distributed",
    "torch.distributed.init_device_mesh": "torch.distributed.device_mesh.init_device_mesh",
    "torch.multiprocessing.Process": "multiprocessing.Process",
    "torchvision.transforms.v2": "torchvision.transforms",
    "torchvision.transforms.transforms": "torchvision.transforms",
    "numpy.random.mtrand": "numpy.random",
    "jax.random.PRNGKey": "jax.random.key",
    "jax.tree_map": "jax.tree.map",
    "jax.tree_util.tree_map": "jax.tree.map",
    "jax.tree_util.tree_map_with_path": "jax.tree.map_with_path",
    "jax.tree_util.tree_leaves": "jax.tree.leaves",
    "jax.tree_util.tree_reduce": "jax.tree.reduce",
    "jax.tree_util.Partial": "functools.partial",
    "equinox.Partial": "functools.partial",
    "jax.remat": "jax.checkpoint",
    "jax.ad_checkpoint.checkpoint": "jax.checkpoint",
    "jax.experimental.pjit.pjit": "jax.jit",
    "jax.experimental.shard_map.shard_map": "jax.shard_map",
    "jax.experimental.checkify.checkify": "jax.checkify",
    "jax.config.config": "jax.config",
    "jax.ref.new_ref": "jax.new_ref",
    "flax.experimental.nnx": "flax.nnx",
    "flax.linen.checkpoint": "flax.linen.remat",
    "flax.linen.module": "flax.linen",
    "tqdm.auto": "tqdm",
    "tqdm.notebook": "tqdm",
    "tqdm.autonotebook": "tqdm",
    "typing_extensions": "typing",
    "jaxtyping.Array": "jax.Array",
    "jaxtyping.PRNGKeyArray": "jax.Array",
    "chex.Array": "jax.typing.ArrayLike",
    "jax.numpy.ndarray": "jax.Array",
}
