from collections.abc import Iterator

from jaxcheck_checkers.dataflow.global_settings import (
    ENVIRONMENT,
    SettingWrite,
    list_setting_writes,
)
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import list_argument_sources
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import DeviceIndex, ExternalCall, InternalCall
from jaxcheck_checkers.domain.frames import Event
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.rules import rule

_GUARDS = Guard.COUNT | Guard.FLAG | Guard.EXPECTS_FAILURE | Guard.CATCHES_RUNTIME
# The position and name of the argument that counts devices, or gives a mesh's shape.
_COUNTS = {
    "torch.distributed.init_process_group": (3, "world_size"),
    "torch.multiprocessing.spawn": (2, "nprocs"),
    "torch.distributed.device_mesh.init_device_mesh": (1, "mesh_shape"),
    "jax.make_mesh": (0, "axis_shapes"),
    "jax.experimental.mesh_utils.create_device_mesh": (0, "mesh_shape"),
    "jax.distributed.initialize": (1, "num_processes"),
    "lightning.Trainer": (None, "devices"),
    "lightning.Fabric": (None, "devices"),
}
_DEVICE_LISTS = ("torch.nn.DataParallel", "torch.nn.parallel.DistributedDataParallel")


@rule("W7944", "hardcoded-topology")
def check_hardcoded_topology(project: Project) -> Iterator[Violation]:
    """The code assumes a number of devices.

    A literal world size, device list, device index above 0, mesh shape or `pmap` axis fails on a
    machine with fewer, and overwriting `CUDA_VISIBLE_DEVICES` overrides the user's scheduler. A
    test of the device count is a guard, and so is asking JAX for simulated CPU devices.

    Bad:

        import jax

        def place(params):
            return jax.device_put(params, jax.devices()[1])

    Good:

        import jax

        def place(params):
            return jax.device_put(params, jax.devices()[-1])
    """
    setting_writes = project.get_analysis(list_setting_writes)
    simulating = {write.event.frame.module for write in setting_writes if _simulates_devices(write)}
    for event, what in [*_iter_device_indices(project), *_iter_device_counts(project)]:
        # Simulated devices exist for the whole process.
        is_simulated = (
            bool(simulating)
            if project.entry_point.is_script
            else event.frame.module in simulating or project.module in simulating
        )
        if project.reaches(event, _GUARDS) and not is_simulated:
            yield Violation(
                event.location,
                f"{what} is hardcoded, which fails on a machine with another number of devices",
                "derive it from the device count, or from the launcher's environment",
            )
    for setting_write in setting_writes:
        cards = ops.get_constant(setting_write.value)
        if (
            setting_write.name == f"{ENVIRONMENT}CUDA_VISIBLE_DEVICES"
            and (not setting_write.is_default)
            and isinstance(cards, str)
            and cards[:1].isdigit()
            and project.reaches(setting_write.event, _GUARDS | Guard.UNDECIDED)
        ):
            yield Violation(
                setting_write.event.location,
                f"`CUDA_VISIBLE_DEVICES` is overwritten with `{cards}`, which overrides the"
                " user's or scheduler's choice",
                "set it in the shell, or use `os.environ.setdefault`",
            )


def _simulates_devices(setting_write: SettingWrite) -> bool:
    is_flag = "host_platform_device_count" in str(ops.get_constant(setting_write.value))
    is_unread_flag = (
        setting_write.name == f"{ENVIRONMENT}XLA_FLAGS"
        and type(setting_write.value) is not v.Constant
    )
    return is_flag or is_unread_flag or setting_write.name.endswith("jax_num_cpu_devices")


def _get_integers(value: v.Value | None) -> list[int]:
    """Return a literal number, or the numbers of a wholly literal sequence."""
    literal = ops.get_constant(value)
    return [x for x in (literal if isinstance(literal, tuple) else (literal,)) if type(x) is int]


def _iter_device_indices(project: Project) -> Iterator[tuple[Event, str]]:
    for mention in project.events(DeviceIndex):
        yield mention, f"the device `{mention.name}`"
    for call in project.calls(
        ["torch.cuda.set_device", "torch.cuda.device", "jax.devices.__getitem__"], ["cuda", "to"]
    ):
        if (
            type(call.first) is v.Constant
            and (index := max(_get_integers(call.first), default=0)) > 0
        ):
            yield call, f"the device index {index}"
    for call in project.calls(_DEVICE_LISTS):
        if max(indices := _get_integers(call.get_argument(1, "device_ids")), default=0) > 0:
            yield call, f"the device list {indices}"


def _iter_device_counts(project: Project) -> Iterator[tuple[Event, str]]:
    for setting_write in project.get_analysis(list_setting_writes):
        size = str(ops.get_constant(setting_write.value))
        is_literal = size.isdecimal() and int(size) > 1 and not setting_write.is_default
        if setting_write.name == f"{ENVIRONMENT}WORLD_SIZE" and is_literal:
            yield setting_write.event, f"`WORLD_SIZE`, at {size},"
    for call in project.calls(_COUNTS):
        index, name = _COUNTS[call.name]
        numbers = _get_integers(call.get_argument(index, name))
        if max(numbers, default=0) > 1 and -1 not in numbers:
            yield call, f"`{name}`, at {' by '.join(map(str, numbers))},"
    for call in project.calls(methods=["reshape"]):
        shape = _get_integers(
            call.first
            if len(call.arguments.positional) == 1
            else v.Tuple(tuple(call.arguments.positional))
        )
        is_devices = type(call.receiver) is v.ExternalObject and call.receiver.name == "jax.devices"
        if is_devices and max(shape, default=0) > 1:
            yield call, "the shape of the device mesh"
    yield from _iter_pmap_axes(project)


def _iter_pmap_axes(project: Project) -> Iterator[tuple[Event, str]]:
    """Yield each `reshape(8, ...)` whose result goes straight into a `pmap`."""
    for call_edge in project.events(InternalCall):
        if (
            not call_edge.via.endswith("pmap")
            or type(call_edge.node) is not ir.Call
            or call_edge.is_synthetic
        ):
            continue
        sources = list_argument_sources(call_edge.frame, call_edge.node.arguments)
        for call in call_edge.frame.events:
            if type(call) is ExternalCall and call.method == "reshape" and call.node in sources:
                leading = (ops.get_known_items(call.first) or (call.first,))[0]
                if (count := max(_get_integers(leading), default=0)) > 1:
                    yield call, f"the `pmap` axis, at {count},"
