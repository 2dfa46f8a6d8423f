"""Process-wide settings that bear on determinism."""

from jaxcheck_checkers.library_specs.aliases import parse_name_set

# The value that gives determinism up, and what follows.
RISKY_SETTINGS = {
    "torch.backends.cudnn.benchmark": (
        True,
        "kernels are chosen by timing, and can differ in each run",
    ),
    "torch.backends.cudnn.deterministic": (False, "cuDNN may use kernels that differ in each run"),
    "torch.use_deterministic_algorithms": (False, "torch may use kernels that differ in each run"),
}
# The position and name of an argument, and then the same.
RISKY_ARGUMENTS: dict[str, tuple[int | None, str, str | bool, str]] = {
    "torch.utils.data.DataLoader": (
        None,
        "in_order",
        False,
        "batches come in whatever order the workers finish them",
    ),
    "lightning.Trainer": (
        None,
        "benchmark",
        True,
        RISKY_SETTINGS["torch.backends.cudnn.benchmark"][1],
    ),
    "torch.set_deterministic_debug_mode": (
        0,
        "debug_mode",
        "default",
        RISKY_SETTINGS["torch.use_deterministic_algorithms"][1],
    ),
}
DETERMINISM_FLAGS = ("deterministic", "benchmark", "enabled")
# What really exists, of the names that resemble those flags.
BACKEND_FLAGS = {
    "torch": parse_name_set(""),
    "torch.cuda": parse_name_set(""),
    "torch.cudnn": parse_name_set(""),
    "torch.backends": parse_name_set(""),
    "torch.backends.cuda": parse_name_set(""),
    "torch.backends.cudnn": parse_name_set("deterministic benchmark benchmark_limit enabled"),
}
DETERMINISM_VARIABLES = (
    "CUBLAS_WORKSPACE_CONFIG",
    "PYTHONHASHSEED",
    "TF_DETERMINISTIC_OPS",
    "TF_CUDNN_DETERMINISTIC",
    "TF_CUDNN_DETERMINISM",
    "XLA_FLAGS",
)
RACING_OPERATIONS = parse_name_set(
    "scatter_add scatter_add_ index_add index_add_ scatter_reduce scatter_reduce_ index_reduce"
    " index_reduce_"
)


FUSED_ATTENTION = "torch.nn.functional.scaled_dot_product_attention"
