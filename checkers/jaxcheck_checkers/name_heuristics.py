"""Every pattern over the names that users choose.

A name is consulted only where values leave a question open. docs/analysis.md lists each use.
"""

import re
from collections.abc import Collection
from functools import cache, cached_property
from itertools import pairwise


class _Pattern:
    """Compiled on first use: most runs need few of these, and start-up time counts."""

    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return re.compile(self._source)

    def search(self, name: str) -> re.Match[str] | None:
        return self._compiled.search(name)

    def match(self, name: str) -> re.Match[str] | None:
        return self._compiled.match(name)

    def fullmatch(self, name: str) -> re.Match[str] | None:
        return self._compiled.fullmatch(name)


_SIGNIFICANT = _Pattern(
    r"(?i)seed|random_state|rank|world|worker|argnum|ax[ie]s|proc|gpu|cuda|cpu|device|stream|optim|shuffle|rng|key$|^train|determin|map_location"
)


@cache
def is_significant(name: str) -> bool:
    """Whether a constant under this name keeps its exact value when it is passed on."""
    return _SIGNIFICANT.search(name) is not None


def is_test_module(directories: list[str], stem: str, bound_names: Collection[str]) -> bool:
    """`test_net.py` is as often an evaluation script, so a test file must also define tests."""
    if stem == "conftest" or "tests" in directories or "test" in directories[:1] + directories[-1:]:
        return True
    is_named = stem.startswith("test_") or stem.endswith(("_test", "_tests"))
    return is_named and any(_TEST_MEMBER.search(name) for name in bound_names)


def is_vendored_module(directories: list[str]) -> bool:
    """A library's own repository has it at the top, or in a `src` directory there."""
    is_library_copy = any(
        parent == "src" and name in _FORKED_LIBRARIES for parent, name in pairwise(directories[1:])
    )
    return is_library_copy or any(_VENDORED_DIRECTORY.fullmatch(name) for name in directories)


def is_ancillary_module(directories: list[str]) -> bool:
    """Whether a file illustrates the project or is retired, and so produces none of its results."""
    return any(_ANCILLARY_DIRECTORY.fullmatch(name) for name in directories)


_FORKED_LIBRARIES = ("transformers", "diffusers", "peft", "accelerate")
_ANCILLARY_DIRECTORY = _Pattern(
    r"(?i)_?(docs?|demos?|tutorials?|colabs?|vi[sz]|visuali[sz]ations?|plots?|plotting|figures"
    r"|deprecated|archived?|debug)"
)
_VENDORED_DIRECTORY = _Pattern(r"(?i)_?((third|3rd)[_-]?party|vendor(ed)?|extern(al)?)")
_TEST_MEMBER = _Pattern(r"^test_|^Test|Tests?$|^(py|unit|absl)test$")


# Keys

_KEY = _Pattern(r"(?i)(\w*_)?(sub|prng|rng)?(keys?|rngs?)\d*")
_CERTAIN_KEY = _Pattern(r"(?i)(\w*_)?(p?rng_?key|sub_?key)(_\w+|\d*)")
_KEY_KEEPER = _Pattern(
    r"(?i)_?(replace|create|save\w*|log\w*|metrics?_\w*|info|debug|assert\w*|check\w*|is_?\w+|put"
    r"|write|format|\w*replicate\w*|device_put\w*|\w*state|fold\w*|\w*shape\w*|lower|trace|tabulate)"
)
_PLACEHOLDER = _Pattern(r"(?i)dummy|unused|placeholder|^_?example_")
_COPY = _Pattern(
    r"(?i)(\w*_)?(target|ema)_?(net\w*|params?|model|critic|actor|q\w*|state)?|\w+_target"
)
_SETUP_FUNCTION = _Pattern(
    r"(?i)_*(init|make|create|build|setup|load|generate|get_\w*(data|model))"
)
_STEP_FUNCTION = _Pattern(r"(?i)step|loss|update|sample|act|__call__|forward")
_AUGMENTATION = _Pattern(r"(?i)crop|flip|augment|rotate|translate|shift")
_STATE_CONSTRUCTOR = _Pattern(r"State|Carry|replace$")


@cache
def is_key_name(name: str) -> bool:
    return _KEY.fullmatch(name) is not None


def may_hold_key(name: str) -> bool:
    return is_key_name(name) or name.startswith("rng") or "seed" in name


def is_certain_key_name(name: str) -> bool:
    """`key` may be a dictionary's, but `rng_key` and `subkey` are not."""
    return _CERTAIN_KEY.fullmatch(name) is not None


def is_key_keeper(name: str) -> bool:
    """Whether an external function stores or shows a key, and does not consume it."""
    return _KEY_KEEPER.fullmatch(name) is not None


def is_placeholder_name(name: str) -> bool:
    return _PLACEHOLDER.search(name) is not None


@cache
def is_copy_name(name: str) -> bool:
    """Whether a network is meant to start as the copy of another."""
    return _COPY.fullmatch(name) is not None


def is_setup_function(name: str) -> bool:
    return _SETUP_FUNCTION.match(name) is not None


def is_step_function(name: str) -> bool:
    return _STEP_FUNCTION.search(name) is not None and not is_setup_function(name)


def is_augmentation_function(name: str) -> bool:
    """Whether a function moves pixels, so that an image and its mask must share one key."""
    return _AUGMENTATION.search(name) is not None


def is_state_constructor(name: str) -> bool:
    return _STATE_CONSTRUCTOR.search(name) is not None


# Settings and seeds

_SETTINGS = _Pattern(r"(?i)_?(\w+_)?(args|opts?|options|cfg|conf|config|flags|hparams)")
_SEED = _Pattern(r"(?i)seed|random_state")
_SEED_OR_GENERATOR = _Pattern(r"(?i)seed|rng|random_state|np_random|generator|^prng")
_RUN_SEED = _Pattern(r"(?i)((rand(om)?|manual|global|rng|base|train|run)_?)?seed")
_SEEDING_HELPER = _Pattern(
    r"(?i)_?((set|fix|init|setup|configure|manual|random|global|all)_?)+(seeds?|determinism)\w*"
    r"|_?seed_?(everything|all|torch|rngs?)\w*|\w*(deterministic|reproducible|reproducibility)"
)
_RANK = _Pattern(r"(?i)(\w+_)?(rank|process_index|procid|host_id)")
_RANDOM_STATE = _Pattern(r"(?i)rng|random|seed|generator|(^|_)keys?$")
_INCIDENTAL = _Pattern(
    r"(?i)(\w*_)?(port|delay|wait|sleep|jitter|backoff|suffix|run_?(name|id)|u?uid|hash|nonce|colou?rs?|jobs)"
    r"(_\w*)?"
)


@cache
def is_settings_name(name: str) -> bool:
    """Whether an object holds the options that the program's user chose."""
    return _SETTINGS.fullmatch(name) is not None


@cache
def is_seed_name(name: str) -> bool:
    return _SEED.search(name) is not None


@cache
def is_seed_or_generator_name(name: str) -> bool:
    return _SEED_OR_GENERATOR.search(name) is not None


@cache
def is_run_seed_name(name: str) -> bool:
    """Whether an option is the seed of the whole run, unlike `split_seed` or `num_seeds`."""
    return _RUN_SEED.fullmatch(name) is not None


@cache
def is_seeding_helper(name: str) -> bool:
    return _SEEDING_HELPER.fullmatch(name) is not None


@cache
def is_rank_name(name: str) -> bool:
    return _RANK.fullmatch(name) is not None


def is_random_state_name(name: str) -> bool:
    return _RANDOM_STATE.search(name) is not None


def is_incidental_name(name: str) -> bool:
    """Whether a value serves the run's bookkeeping or display, rather than its results."""
    return _INCIDENTAL.fullmatch(name) is not None


# Training

_STEP = _Pattern(r"(?i)\w*(batch|step|epoch|iter|data|loader|layer)\w*|[ijtx_]")
_HYPERPARAMETER = _Pattern(r"(?i)(num|n)_\w+|\w*(size|rate|name|set)s?")
_COUNTER = _Pattern(r"(?i)state|step|iter|epoch|carry|count|index|idx|time|^.$")
_EVALUATION = _Pattern(r"(?i)(?<!retri)eval|valid|(?<!la)test|(^|_)val(?!ue)")
_EVALUATING_FUNCTION = _Pattern(r"(?i)(^|_)(eval(uate|uation)?|val(idate|idation)?|test)(_|$)")
_LOADER_FUNCTION = _Pattern(r"_?(load|convert|restore|from_)")
_DISPLAY_FUNCTION = _Pattern(
    r"(?i)(^|_)(visuali[sz]\w*|vi[sz]|plot\w*|show|demo|example_usage|debug)(_|$)"
)
_OPTIMIZER = _Pattern(r"(?i)optim|(^|_)opt($|_)")
_DATA = _Pattern(r"(?i)data|feat|embed|label|cache|tensor|latent|stat(istic)?s|token|vocab|sample")
_CHECKPOINT = _Pattern(r"(?i)ckpt|checkpoint|model|weight|state|resume|pretrain|snapshot|optim")
_HOST_STATE = _Pattern(r"(?i)scheduler|(^|_)rng(_|$)")
_CHECKPOINT_ENTRIES = {
    "scheduler": _Pattern(r"(?i)sched"),
    "scaler": _Pattern(r"(?i)scale|amp"),
    "average": _Pattern(r"(?i)ema|swa|av(era)?g"),
}


def is_step_name(name: str) -> bool:
    return _STEP.fullmatch(name) is not None and not _HYPERPARAMETER.fullmatch(name)


def may_hold_counter(name: str) -> bool:
    return _COUNTER.search(name) is not None


@cache
def is_epoch_name(name: str) -> bool:
    return "epoch" in name.lower()


@cache
def is_evaluation_name(name: str) -> bool:
    return _EVALUATION.search(name) is not None


def is_rendering_function(name: str) -> bool:
    return "render" in name.lower() and "ray" not in name.lower()


def is_evaluating_function(dotted_name: str) -> bool:
    name = dotted_name.rpartition(".")[2]
    return (
        bool(_EVALUATING_FUNCTION.search(name))
        or is_rendering_function(name)
        or is_display_function(name)
    )


def is_display_function(name: str) -> bool:
    return _DISPLAY_FUNCTION.search(name) is not None


def is_driver_function(name: str) -> bool:
    return "test" in name.split("_")


def is_loader_function(name: str) -> bool:
    """Whether a function fills in the weights of the model that it builds."""
    return _LOADER_FUNCTION.match(name) is not None


def is_initializer_function(name: str) -> bool:
    return "init" in name or name.lstrip("_").startswith(("reset_param", "setup", "build"))


def is_optimizer_name(name: str) -> bool:
    return _OPTIMIZER.search(name) is not None


def is_about_data(words: list[str], is_unpacked: bool) -> bool:
    is_data = is_unpacked or any(map(_DATA.search, words))
    return is_data and not any(map(_CHECKPOINT.search, words))


def is_host_state(words: list[str]) -> bool:
    """Whether a statement restores a scheduler or a random state, which hold no device tensors."""
    return any(map(_HOST_STATE.search, words))


def is_checkpoint_entry(name: str, kind: str) -> bool:
    return _CHECKPOINT_ENTRIES[kind].search(name) is not None


# Hardware

_DEVICE = _Pattern(r"(?i)_?(\w+_)?device")
_HARDWARE = _Pattern(
    r"(?i)cuda|gpu|device|accel|nccl|platform|backend|(?<![a-z])(mps|tpu|xpu|cpu|amp)(?![a-z])"
)
_NOT_HARDWARE = _Pattern(r"(?i)(^|_)per_|batch|determin|benchmark")
_ACCELERATED_MODE = _Pattern(
    r"(?i)distrib|^dist_|dist_avail|ddp|fsdp|parallel|local_rank|world|fp16|bf16|half|deepspeed"
)


@cache
def is_device_name(name: str) -> bool:
    return _DEVICE.fullmatch(name) is not None


@cache
def is_hardware_name(name: str) -> bool:
    """Whether a condition that mentions this name chooses the device."""
    return _HARDWARE.search(name) is not None and not _NOT_HARDWARE.search(name)


@cache
def is_accelerated_mode(name: str) -> bool:
    """Whether a flag asks for a mode that implies an accelerator."""
    return _ACCELERATED_MODE.search(name) is not None


# Traced code

_TYPE_TEST = _Pattern(r"_?(isinstance|hasattr|type|callable|isscalar|is_\w+|not_jax_tracer)")
_CONTAINER = _Pattern(r"(?i)(params|args|state|stats|batch|dict|list|tree|vars|variables|info)$")
_BOOKKEEPING = _Pattern(r"(?i)cache|(fn|fun|_gen|stack)$")
_LOGGER = _Pattern(r"(?i)(\w*_)?(log|logger|logging)")
_FILE = _Pattern(r"(?i)(\w*_)?(f|fh|fp|file|handle|stdout|stderr)")


@cache
def is_type_test(name: str) -> bool:
    return _TYPE_TEST.fullmatch(name) is not None


def is_container_name(name: str) -> bool:
    return _CONTAINER.search(name) is not None


def is_bookkeeping_name(name: str) -> bool:
    return _BOOKKEEPING.search(name) is not None


def is_reference_name(name: str) -> bool:
    return name.endswith("ref")


def is_logger_name(name: str) -> bool:
    return _LOGGER.fullmatch(name) is not None


def is_file_name(name: str) -> bool:
    return _FILE.fullmatch(name) is not None


def is_private_helper(name: str) -> bool:
    return name.startswith(("_", "<")) and not name.endswith("__")
