from collections.abc import Iterator

from jaxcheck_checkers.dataflow.global_settings import SettingWrite, list_setting_writes
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import mentions_name
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import Write
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.global_settings import RISKY_ARGUMENTS, RISKY_SETTINGS
from jaxcheck_checkers.name_heuristics import is_seed_name
from jaxcheck_checkers.rules import rule

_CHOSEN = Guard.FLAG | Guard.UNDECIDED


@rule("W7932", "nondeterministic-setting")
def check_nondeterministic_setting(project: Project) -> Iterator[Violation]:
    """A setting lets results vary from run to run.

    `cudnn.benchmark`, `mode="max-autotune"` and `triton.autotune` pick kernels by timing them,
    `DataLoader(in_order=False)` takes batches as they arrive, and switching determinism off allows
    racing kernels. A test of CUDA's availability is no excuse, nor is a flag that chooses the
    device. Behind another flag, or restored afterwards, such a setting is fine.

    Bad:

        import torch

        torch.backends.cudnn.benchmark = True

    Good:

        import torch

        torch.backends.cudnn.benchmark = False
    """
    setting_writes = project.get_analysis(list_setting_writes)
    for index, write in enumerate(setting_writes):
        risky, effect = RISKY_SETTINGS.get(write.name, (None, ""))
        if (
            effect
            and _is_forced(write, v.Constant(risky))
            and project.reaches(write.event, _CHOSEN)
            and not any(_undoes(later, write) for later in setting_writes[index + 1 :])
        ):
            name = write.name.removeprefix("torch.backends.")
            yield Violation(
                write.event.location,
                f"`{name}` is set to {risky}, so {effect}",
                f"set it to {not risky}, or put it behind a flag",
            )
    help_text = "leave it out, or put it behind a flag"
    for call in project.iter_reachable(project.calls(RISKY_ARGUMENTS), _CHOSEN):
        position, name, risky_value, effect = RISKY_ARGUMENTS[call.name]
        if call.get_argument(position, name) == v.Constant(risky_value):
            yield Violation(
                call.location,
                f"`{call.callee_text}` is given `{name}={risky_value!r}`, so {effect}",
                help_text,
            )
    for call in project.iter_reachable(
        project.calls(["torch.compile", "triton.autotune"]), _CHOSEN
    ):
        configurations = ops.get_known_items(call.get_argument(0, "configs") or v.UNKNOWN)
        is_tuned = configurations is None or len(configurations) > 1
        if (
            str(ops.get_constant(call.get_argument(None, "mode"))).startswith("max-autotune")
            if call.name == "torch.compile"
            else is_tuned
        ):
            message = (
                f"`{call.callee_text}` picks kernels by timing them, so they can differ in each run"
            )
            yield Violation(call.location, message, help_text, cause=call.name)


def _undoes(later: SettingWrite, setting_write: SettingWrite) -> bool:
    """Whether the same function, or the same class, goes on to change the setting back."""
    first, second = setting_write.event.frame, later.event.frame
    owners = [frame.function and frame.function.owner for frame in (first, second)]
    is_near = first.variables is second.variables or (
        owners[0] is not None and owners[0] is owners[1]
    )
    return later.name == setting_write.name and later.value != setting_write.value and is_near


def _is_forced(write: SettingWrite, risky: v.Value) -> bool:
    """A value that is passed in is the caller's flag, whatever its default. A seed is no flag."""
    event = write.event
    source = event.assignment.value if type(event) is Write and event.assignment else event.node
    if (
        type(source) is ir.Choice
        and type(source.test) is ir.Compare
        and source.test.operator in ("Eq", "NotEq")
        and is_seed_name(ir.get_last_name(source.test.left))
    ):
        return risky in ops.get_alternatives(write.value)
    return write.value == risky and not mentions_name(source, event.frame.code.parameter_names)
