"""Recognise the calls that draw from a global stream, and those that seed one."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall, Iterate
from jaxcheck_checkers.domain.frames import Event, Frame
from jaxcheck_checkers.library_specs import randomness as tables
from jaxcheck_checkers.library_specs.randomness import NUMPY, SEED_CONSUMERS, STREAMS, TORCH
from jaxcheck_checkers.name_heuristics import is_seeding_helper

_RANDOM_TRANSFORM = re.compile(
    r"torchvision\.transforms\.(Rand\w+|ColorJitter|\w*Augment\w*)\.__call__"
)

_TRANSFORMERS_MODEL = re.compile(r"(?!DataCollator)\w+(For[A-Z]\w+|Model)")

EXPLICIT, INITIALIZER, DROPOUT, IMPLICIT = "explicit", "initializer", "dropout", "implicit"


class Draw(Struct, frozen=True):
    stream: str
    kind: str
    what: str  # completes "... draws from the global stream"


def is_absent(value: v.Value | None) -> bool:
    return value is None or value == v.NONE


def get_explicit_stream(call: ExternalCall) -> str | None:
    """Return the global stream that a call plainly draws from."""
    stream = tables.EXPLICIT_DRAWS.get(call.name)
    is_sample = call.method in tables.TORCH_SAMPLE_METHODS and type(call.receiver) is v.Tensor
    if call.method in tables.TORCH_FILL_METHODS or is_sample:
        stream = TORCH
    if stream == TORCH:
        has_spread = (
            bool(getattr(call.node, "spread", None)) and call.arguments.has_unknown_arguments
        )
        if has_spread or not is_absent(call.arguments.keywords.get("generator")):
            return None
    return stream


def classify_draw(event: Event) -> Draw | None:
    if type(event) is Iterate and type(event.source) is v.ExternalObject:
        return _classify_iteration(event.source)
    if type(event) is not ExternalCall:
        return None
    name, keywords = event.name, event.arguments.keywords
    if stream := get_explicit_stream(event):
        kind = INITIALIZER if stream == TORCH and "weight" in event.callee_text else EXPLICIT
        return Draw(stream, kind, f"`{event.callee_text}`")
    stream, kind = _classify_implicit_draw(event, name, keywords)
    return Draw(stream, kind, f"`{event.callee_text}`") if stream else None


def _classify_implicit_draw(
    call: ExternalCall, name: str, keywords: dict[str, v.Value]
) -> tuple[str, str]:
    has_generator = not is_absent(keywords.get("generator"))
    if name in tables.TORCH_INITIALIZERS:
        is_meta = keywords.get("device") == v.Constant("meta")
        return ("" if has_generator or is_meta else TORCH), INITIALIZER
    if name in tables.DROPOUT_FUNCTIONS:
        is_off = call.get_argument(2, "training") == v.FALSE or _is_zero(call.get_argument(1, "p"))
        return ("" if is_off else TORCH), DROPOUT
    if call.method == "__call__" and type(layer := call.receiver) is v.ExternalObject:
        if layer.name in tables.DROPOUT_LAYERS and not _is_zero(layer.arguments.get(0, "p")):
            return TORCH, DROPOUT
        is_certain = "Flip" in name and ops.get_constant(layer.arguments.get(0, "p")) in (0, 1)
        return (TORCH if _RANDOM_TRANSFORM.fullmatch(name) and not is_certain else ""), IMPLICIT
    if name in tables.TORCH_IMPLICIT_DRAWS:
        is_given = has_generator or (name.endswith("split") and not is_absent(call.get_argument(2)))
        return ("" if is_given else TORCH), IMPLICIT
    if name.startswith("torch.distributions.") and call.method in ("sample", "rsample"):
        return TORCH, IMPLICIT
    if name.startswith(("torchvision.models.", "timm.create_model", "transformers.")):
        return (TORCH if _builds_fresh_model(call) else ""), INITIALIZER
    is_scipy_sample = name.startswith("scipy.stats.") and name.endswith(".rvs")
    if name in tables.SKLEARN_SHUFFLERS or name == "pandas.DataFrame.sample" or is_scipy_sample:
        default = v.Constant(tables.SKLEARN_SHUFFLERS.get(name, True))
        shuffles = keywords.get("shuffle", default) == v.TRUE
        return (
            NUMPY if shuffles and is_absent(call.get_argument(None, "random_state")) else ""
        ), IMPLICIT
    if name in tables.TENSORFLOW_DRAWS:
        return (
            tables.TENSORFLOW
            if is_absent(call.get_argument(None, "seed")) and len(call.arguments.positional) < 3
            else ""
        ), EXPLICIT
    if name == f"{tables.TENSORFLOW_DATASET}.shuffle":
        return (tables.TENSORFLOW if is_absent(call.get_argument(1, "seed")) else ""), IMPLICIT
    if name in tables.KERAS_RANDOM_LAYERS:
        is_given = any("initializer" in keyword or keyword == "seed" for keyword in keywords)
        return ("" if is_given else tables.PYTHON), INITIALIZER
    if name.startswith(tables.HUGGING_FACE_DATASET) and call.method in (
        "shuffle",
        "train_test_split",
    ):
        seed = call.get_argument(0 if call.method == "shuffle" else None, "seed", "generator")
        return (NUMPY if is_absent(seed) and keywords.get("shuffle") != v.FALSE else ""), IMPLICIT
    return "", ""


def is_in_module_constructor(event: Event) -> bool:
    owner = event.frame.function.owner if event.frame.function else None
    is_module = owner is not None and "torch.nn.Module" in owner.external_bases
    return is_module and "init" in event.frame.code.name


def _is_zero(value: v.Value | None) -> bool:
    return value is not None and ops.get_constant(ops.get_default(value)) == 0


def _builds_fresh_model(call: ExternalCall) -> bool:
    last = call.name.rpartition(".")[2]
    if call.name.startswith("transformers."):
        is_head = "num_labels" in call.arguments.keywords and "Model" in call.name
        is_class = call.name.count(".") == 1 and _TRANSFORMERS_MODEL.fullmatch(last)
        return last == "from_config" or bool(is_class) or (last == "from_pretrained" and is_head)
    weights = call.get_argument(None, "weights", "pretrained")
    is_builder = (
        last.islower()
        and not call.method
        and not last.startswith(("get_", "list_"))
        and ".__" not in call.name
    )
    has_positional = call.name.startswith("torchvision") and call.arguments.positional
    return is_builder and not has_positional and (is_absent(weights) or weights == v.FALSE)


def _classify_iteration(source: v.ExternalObject) -> Draw | None:
    arguments = source.arguments
    if not is_absent(arguments.get(None, "generator")):
        return None
    if source.name in tables.RANDOM_SAMPLERS:
        return Draw(TORCH, IMPLICIT, "this random sampler")
    if source.name == tables.DATA_LOADER:
        shuffle = ops.get_default(arguments.get(2, "shuffle") or v.FALSE)
        if v.TRUE in ops.get_alternatives(shuffle):
            return Draw(TORCH, IMPLICIT, "this shuffling DataLoader")
    return None


def get_seeded_streams(call: ExternalCall) -> tuple[str, ...]:
    """Return the global streams that a call is known to seed."""
    if call.name in tables.TRAINERS:
        return STREAMS
    return tables.SEEDERS.get(call.name, ())


def get_presumed_streams(call: ExternalCall) -> tuple[str, ...]:
    """Return those that it may seed or restore, going by its name or arguments."""
    if stream := tables.STATE_RESTORERS.get(call.name):
        return (stream,)
    if call.name == "torch.seed":
        return (TORCH,)
    if call.name.startswith(
        ("torch.", "numpy.", "random.", "jax.", "gymnasium.", "os.", "tensorflow.", "keras.")
    ):
        return ()
    last = call.method or call.name.rpartition(".")[2] or call.callee_text.rpartition(".")[2]
    if last != "manual_seed" and is_seeding_helper(last):
        return STREAMS
    is_seeded_agent = (
        call.name.startswith("stable_baselines3.") and "seed" in call.arguments.keywords
    )
    return STREAMS if is_seeded_agent else ()


def get_seed_argument(call: ExternalCall) -> v.Value | None:
    """Return the seed that a seeding call or a generator's constructor is given."""
    return call.get_argument(0, "seed", "a", "x", "entropy")


def get_global_stream(call: ExternalCall) -> str | None:
    """Return NumPy's or Python's stream, if a call draws from it and could take a generator."""
    draw = classify_draw(call)
    is_draw = draw is not None and (
        call.name in tables.EXPLICIT_DRAWS or call.name in tables.SKLEARN_SHUFFLERS
    )
    return draw.stream if draw and is_draw and draw.stream != TORCH else None


def iter_seed_uses(project: Project) -> Iterator[tuple[ExternalCall, v.Value]]:
    """Yield each call that seeds a stream, generator or key, with the seed that it is given."""
    for call in project.iter_reachable(project.calls(SEED_CONSUMERS, ["seed", "manual_seed"])):
        if (seed := get_seed_argument(call)) is not None:
            yield call, seed


def becomes_seed(frames: Iterable[Frame], entropy: v.Entropy) -> bool:
    """Whether any of `frames` seeds with `entropy`, or makes it the default of an option."""
    return any(
        entropy in map(ops.get_default, ops.get_alternatives(value))
        for frame in frames
        for call in frame.list_events(ExternalCall)
        if call.name in SEED_CONSUMERS or call.method == "add_argument"
        for value in call.arguments.values()
    )
