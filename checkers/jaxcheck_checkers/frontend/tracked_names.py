"""Which definitions of a module may matter to a caller that passes them nothing of interest."""

from msgspec import msgpack

from jaxcheck_checkers.frontend import ir

# The names, and parts of names, through which seeds, keys, devices and orders enter a program.
_WHOLE_NAMES = (
    "time time_ns now hash getpid urandom Random SystemRandom set glob iglob rglob walk mps gpu"
    " empty"
)
_NAME_PARTS = (
    "seed Seed SEED rng Generator RandomState uuid gym jax flax equinox haiku cuda CUDA nccl"
    " listdir iterdir scandir as_completed unordered Loader Sampler backward set_epoch scheduler"
)
_TRACKED = [*map(msgpack.encode, _WHOLE_NAMES.split()), *_NAME_PARTS.encode().split()]


def find_tracked_names(source: ir.Source) -> frozenset[str]:
    """Return the top-level names whose statement mentions a tracked name, or another of these.

    It searches each statement's packed form, which holds no comments or docstrings.
    """
    pending = {
        msgpack.encode(statement): names
        for statement in source.code.body
        if (names := _list_bound_names(statement))
    }
    tracked: set[str] = set()
    needles = _TRACKED
    while needles:
        matches = [packed for packed in pending if any(map(packed.__contains__, needles))]
        names = [name for packed in matches for name in pending.pop(packed)]
        tracked.update(names)
        needles = list(map(msgpack.encode, names))
    return frozenset(tracked)


def _list_bound_names(statement: ir.Stmt) -> list[str]:
    match statement:
        case ir.Define():
            return [statement.function.name]
        case ir.ClassDef():
            return [statement.name]
        case ir.Import():
            return [statement.bound_name]
        case ir.Assign():
            return [target.name for target in statement.targets if type(target) is ir.Name]
        case ir.If() | ir.Try():
            return statement.binds
    return []
