"""Each place where a process-wide setting is changed, however that is spelled."""

from collections.abc import Iterator

from msgspec import Struct

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall, Write
from jaxcheck_checkers.domain.frames import Event

ENVIRONMENT, JAX_CONFIG = "$", "jax.config."


class SettingWrite(Struct, frozen=True):
    event: Event
    name: str  # a dotted name, or an environment variable after `ENVIRONMENT`
    value: v.Value
    is_default: bool = False  # the user's own choice wins


def list_setting_writes(project: Project) -> list[SettingWrite]:
    """Return them in the order of their lines."""
    found = [
        SettingWrite(write, _qualify_setting(write.owner.name, write.key), write.value)
        for write in project.events(Write)
        if type(write.owner) is v.External and isinstance(write.key, str)
    ]
    found += [
        setting_write
        for call in project.calls(_SETTERS)
        for setting_write in _iter_call_writes(call)
    ]
    return sorted(found, key=lambda setting_write: setting_write.event.location)


_SETTERS = (
    "os.environ.setdefault",
    "os.environ.update",
    "os.putenv",
    "jax.config.update",
    "torch.use_deterministic_algorithms",
)


def _qualify_setting(owner: str, key: object) -> str:
    return f"{ENVIRONMENT}{key}" if owner in ("os.environ", "os") else f"{owner}.{key}"


def _iter_call_writes(call: ExternalCall) -> Iterator[SettingWrite]:
    owner, _, function = call.name.rpartition(".")
    if owner == "torch":
        yield SettingWrite(call, call.name, call.get_argument(0, "mode") or v.UNKNOWN)
    elif call.name == "os.environ.update":
        entries = call.first.fields if type(call.first) is v.Container else {}
        for key, value in (entries | call.arguments.keywords).items():
            yield SettingWrite(call, _qualify_setting(owner, key), value)
    elif isinstance(key := ops.get_constant(call.first), str):
        yield SettingWrite(
            call,
            _qualify_setting(owner, key),
            call.get_argument(1) or v.UNKNOWN,
            function == "setdefault",
        )
