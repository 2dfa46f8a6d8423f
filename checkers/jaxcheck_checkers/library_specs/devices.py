"""What needs particular hardware, and what tests for it."""

import re

from jaxcheck_checkers.library_specs.aliases import parse_name_set, qualify_names

HARDWARE_LITERAL = re.compile(
    r"(cuda|mps|gpu|tpu)(:(\d*|\{\w*\}|%[dsi]))?|nccl|torch\.cuda\.\w+Tensor"
)
CUDA_TENSOR_TYPE = re.compile(r"torch\.cuda\.\w+Tensor")

CUDA_TESTS = qualify_names("torch", "cuda.is_available cuda.is_initialized cuda.is_bf16_supported")
# These describe the build, and are true without a GPU.
BUILD_TESTS = qualify_names(
    "torch",
    "backends.cudnn.is_available backends.cuda.is_built backends.mps.is_built"
    " distributed.is_nccl_available",
)
MPS_TESTS = qualify_names("torch", "backends.mps.is_available mps.is_available")
ACCELERATOR_TESTS = qualify_names("torch", "accelerator.is_available xpu.is_available")
CUDA_COUNTS = qualify_names("torch", "cuda.device_count accelerator.device_count")
JAX_COUNTS = qualify_names("jax", "device_count local_device_count process_count")
JAX_DEVICE_LISTS = qualify_names("jax", "devices local_devices")

# What each raises on a build without CUDA. One with CUDA and no GPU raises RuntimeError.
CUDA_ONLY_CALLS = {
    **dict.fromkeys(
        qualify_names(
            "torch.cuda",
            "synchronize current_device current_stream default_stream get_device_name"
            " get_device_capability get_device_properties mem_get_info ipc_collect get_rng_state"
            " initial_seed init set_per_process_memory_fraction",
        ),
        "AssertionError",
    ),
    **dict.fromkeys(
        qualify_names(
            "torch.cuda", "Event Stream CUDAGraph nvtx.range_push nvtx.range_pop nvtx.mark"
        ),
        "RuntimeError",
    ),
    **dict.fromkeys(
        qualify_names(
            "torch.cuda",
            "set_device reset_peak_memory_stats reset_max_memory_allocated"
            " reset_accumulated_memory_stats",
        ),
        "AttributeError",
    ),
    "torch.cuda.memory_summary": "KeyError",
}

# A launcher of distributed jobs sets these environment variables.
LAUNCHER_VARIABLES = parse_name_set(
    "RANK LOCAL_RANK WORLD_SIZE SLURM_PROCID SLURM_JOB_ID OMPI_COMM_WORLD_RANK"
)
DEVICE_KEYWORDS = parse_name_set("device map_location device_map")
# They take a device or its type, and only warn when it is absent.
TOLERATE_ABSENT_DEVICE = parse_name_set(
    "autocast GradScaler custom_fwd custom_bwd add_argument option"
)
# The position of the device among their arguments.
DEVICE_POSITIONS = {
    "torch.set_default_device": 0,
    "torch.set_default_tensor_type": 0,
    "torch.Generator": 0,
    "torch.load": 1,
    "torch.distributed.device_mesh.init_device_mesh": 0,
}
JAX_BACKEND_POSITIONS = {
    "jax.devices": 0,
    "jax.device_count": 0,
    "jax.local_device_count": 0,
    "jax.local_devices": 1,
    "jax.jit": None,
    "jax.pmap": None,
}


# They cannot be installed or imported without CUDA.
CUDA_ONLY_PACKAGES = parse_name_set(
    "flash_attn flash_attn_interface apex cupy pycuda cudf cuml transformer_engine tinycudann"
    " mamba_ssm causal_conv1d tensorrt diff_gaussian_rasterization simple_knn nvdiffrast"
)
# Without `device=`, they make a tensor on the CPU.
TENSOR_FACTORIES = qualify_names(
    "torch",
    "zeros ones empty full eye arange linspace logspace rand randn randint randperm tensor"
    " hann_window",
)
LEGACY_CONSTRUCTORS = qualify_names(
    "torch", "Tensor FloatTensor DoubleTensor LongTensor IntTensor BoolTensor ByteTensor"
)
# They raise unless their tensors are on one device.
SAME_DEVICE_CALLS = qualify_names(
    "torch",
    "cat concat stack hstack vstack matmul mm bmm addmm baddbmm einsum outer add sub mul div pow"
    " maximum minimum where gather index_select logical_and logical_or eq lt le gt ge",
) | qualify_names(
    "torch.nn.functional",
    "linear conv1d conv2d conv3d embedding grid_sample scaled_dot_product_attention mse_loss"
    " l1_loss smooth_l1_loss kl_div cross_entropy nll_loss cosine_similarity binary_cross_entropy"
    " binary_cross_entropy_with_logits",
)
SAME_DEVICE_METHODS = parse_name_set(
    "matmul mm bmm add add_ sub sub_ mul mul_ div div_ masked_fill masked_fill_ gather index_select"
    " scatter scatter_ scatter_add scatter_add_ eq ne lt le gt ge"
)
# They return a new tensor on the device of their own.
TENSOR_NEW_METHODS = parse_name_set("new_zeros new_ones new_full new_tensor")
# They have no float16 kernel on the CPU.
NO_CPU_HALF_CALLS = qualify_names(
    "torch",
    "cdist inverse quantile fft.fft fft.rfft fft.fft2 fft.rfft2 linalg.inv linalg.solve linalg.svd"
    " linalg.qr linalg.eigh linalg.cholesky linalg.det",
)
# Their result is on the device of the tensor, with its dtype.
TENSOR_METHODS = parse_name_set(
    "detach clone contiguous view reshape flatten squeeze unsqueeze permute transpose t expand"
    " expand_as view_as repeat abs exp log sqrt sigmoid tanh softmax clamp clip pow square neg"
    " cumsum triu tril flip roll requires_grad_ repeat_interleave tile sin cos relu uniform_"
    " normal_ fill_ zero_ bernoulli_ floor round"
)
# They keep the device. The result may have no dimensions, and then mixes with any device.
TENSOR_REDUCTIONS = parse_name_set("sum mean std var norm prod argmax argmin")
TENSOR_CASTS = {
    **dict.fromkeys(parse_name_set("float long int bool byte bfloat16"), ""),
    "double": "float64",
    "half": "float16",
}
DTYPES = {
    **dict.fromkeys(
        ["torch.float64", "torch.double", "numpy.float64", "numpy.double", "float"], "float64"
    ),
    **dict.fromkeys(["torch.float16", "torch.half"], "float16"),
}
FLOAT64_ARRAY_FACTORIES = qualify_names(
    "numpy",
    "zeros ones empty eye linspace logspace random.rand random.randn random.normal random.uniform",
)


# They hold parameters, and return one tensor.
TORCH_TENSOR_LAYERS = qualify_names(
    "torch.nn",
    "Linear Conv1d Conv2d Conv3d ConvTranspose2d Embedding BatchNorm1d BatchNorm2d LayerNorm",
)


EMPTY_FACTORIES = qualify_names("torch", "empty empty_like") | qualify_names(
    "numpy", "empty empty_like"
)
