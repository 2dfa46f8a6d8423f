from collections.abc import Iterator

from jaxcheck_checkers.dataflow.global_settings import ENVIRONMENT, JAX_CONFIG, list_setting_writes
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.finding import Violation, relate_if_apart
from jaxcheck_checkers.interpreter.device_literals import get_device_literals, get_required_guards
from jaxcheck_checkers.rules import rule

_BACKEND_POSITIONS = {"torch.distributed.init_process_group": 0, "torch.distributed.new_group": 2}
_PLATFORM_SETTINGS = {
    f"{ENVIRONMENT}JAX_PLATFORMS",
    f"{ENVIRONMENT}JAX_PLATFORM_NAME",
    f"{JAX_CONFIG}jax_platforms",
    f"{JAX_CONFIG}jax_platform_name",
}


@rule("W7943", "hardcoded-backend")
def check_hardcoded_backend(project: Project) -> Iterator[Violation]:
    """A communication backend or JAX platform is forced in code.

    `nccl` needs NVIDIA GPUs, and a JAX platform that is forced fails wherever it is absent. Forcing
    the CPU works everywhere, and is not reported. The guards are those of `hardcoded-device`.

    Bad:

        import torch.distributed as dist

        def join():
            dist.init_process_group("nccl")

    Good:

        import torch
        import torch.distributed as dist

        def join():
            dist.init_process_group("nccl" if torch.cuda.is_available() else "gloo")
    """
    guards = get_required_guards("nccl")
    for call in project.iter_reachable(project.calls(_BACKEND_POSITIONS), guards):
        for literal in get_device_literals(
            call.get_argument(_BACKEND_POSITIONS[call.name], "backend")
        ):
            if literal.origin and literal.value == "nccl":
                yield Violation(
                    literal.origin,
                    "`nccl` is hardcoded as the backend, which fails on a machine without"
                    " NVIDIA GPUs",
                    'choose it at run time: `"nccl" if torch.cuda.is_available() else "gloo"`',
                    relate_if_apart(
                        literal.origin, call.location, f"used here, by `{call.callee_text}`"
                    ),
                )
    for setting_write in project.get_analysis(list_setting_writes):
        platform = setting_write.value.value if type(setting_write.value) is v.Constant else None
        is_forced = setting_write.name in _PLATFORM_SETTINGS and not setting_write.is_default
        if (
            is_forced
            and isinstance(platform, str)
            and platform
            and ("cpu" not in platform)
            and project.reaches(setting_write.event, guards)
        ):
            yield Violation(
                setting_write.event.location,
                f"JAX is forced onto `{platform}`, which fails on a machine without it",
                "remove it: JAX picks the best platform present, and `JAX_PLATFORMS`"
                " overrides that",
            )
