import sys
from collections.abc import Iterator
from functools import cache

from msgspec.structs import replace

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.tensor_devices import lower_if_cuda_is_required
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import DeviceDefault, ExternalCall
from jaxcheck_checkers.finding import Mitigation, Related, SourceLocation, Violation
from jaxcheck_checkers.interpreter.device_literals import get_device_literals, get_required_guards
from jaxcheck_checkers.library_specs import devices
from jaxcheck_checkers.library_specs.aliases import MODELLED_LIBRARIES
from jaxcheck_checkers.rules import rule

_REMEDY = 'choose it at run time: `"cuda" if torch.cuda.is_available() else "cpu"`'


@rule("W7941", "hardcoded-device")
def check_hardcoded_device(project: Project) -> Iterator[Violation | Mitigation]:
    """A device is named without a test that it exists.

    The program then fails on any other hardware. A use is guarded by a test of availability or
    device type, a flag that chooses the device, an early return, a `skipif`, a `try` that catches
    the real exception, or a later fallback, in any module. `cudnn.is_available()` describes the
    build, and guards nothing. On a build without CUDA, `.cuda()` raises `AssertionError`, so
    `except RuntimeError` is no guard. In a program that imports a CUDA-only package, each use is a
    note.

    Bad:

        import torch

        def place(model):
            return model.to("cuda")

    Good:

        import torch

        def place(model):
            return model.to("cuda" if torch.cuda.is_available() else "cpu")
    """
    yield from lower_if_cuda_is_required(project, _check_devices(project))


def _check_devices(project: Project) -> Iterator[Violation | Mitigation]:
    for call in project.iter_reachable(
        project.calls(methods=["cuda"]), get_required_guards("cuda")
    ):
        yield Violation(
            call.location,
            f"`{call.callee_text}()` fails on a machine without CUDA",
            _REMEDY,
            cause=f"function {call.frame.code.line if call.frame.function else 0}",
        )

    used = {
        item
        for analysis in project.entry_point.analyses
        for item in analysis.used
        if type(item) is SourceLocation
    }
    for call, value in _iter_device_arguments(project):
        for literal in get_device_literals(value):
            assert literal.origin
            used.add(literal.origin)
            # Other libraries give "gpu" meanings of their own, such as a hint for tuning.
            is_meant = call.name in devices.JAX_BACKEND_POSITIONS or literal.value not in (
                "gpu",
                "tpu",
            )
            if is_meant and project.reaches(call, get_required_guards(str(literal.value))):
                # A JAX backend's name means nothing until it is looked up.
                at_use = call.name in devices.JAX_BACKEND_POSITIONS and value is literal
                violation = _create_violation(literal, call, at_use)
                yield replace(violation, is_note=_is_one_of_several(literal, call))
    for location in used:
        if location.path != project.module.path:
            yield Mitigation(location, f"used {location.line}:{location.column}")
    # A default that is called a device counts even if its uses are out of sight.
    for default in project.events(DeviceDefault):
        for literal in get_device_literals(default.value):
            name = str(literal.value)
            is_unused = literal.origin not in used and name.startswith(("cuda", "mps"))
            if is_unused and project.reaches(default, get_required_guards(name)):
                violation = _create_violation(literal, None, False)
                location = violation.location
                yield replace(violation, dropped_by=f"used {location.line}:{location.column}")


def _is_one_of_several(literal: v.Constant, use: ExternalCall) -> bool:
    """A function that counts the GPUs and computes an index is meant for several of them."""
    return str(literal.value).endswith((":", "}")) and any(
        call.name in devices.CUDA_COUNTS for call in use.frame.list_events(ExternalCall)
    )


def _iter_device_arguments(project: Project) -> Iterator[tuple[ExternalCall, v.Value | None]]:
    for call in project.calls(devices.DEVICE_POSITIONS):
        yield call, call.get_argument(devices.DEVICE_POSITIONS[call.name])
    for call in project.calls(devices.JAX_BACKEND_POSITIONS):
        yield call, call.get_argument(devices.JAX_BACKEND_POSITIONS[call.name], "backend")
    for call in project.calls(methods=["to", "type", "to_empty"]):
        yield call, call.first
    for call in project.calls(
        filter(devices.CUDA_TENSOR_TYPE.fullmatch, project.list_called_names())
    ):
        yield call, v.Constant(call.name, call.location)
    for call in project.calls(filter(_is_unmodelled, project.list_called_names())):
        if not call.method and len(call.arguments.positional) > 1:
            yield from (
                (call, value)
                for value in call.arguments.positional
                if type(value) is v.Constant and str(value.value).startswith("cuda")
            )
    for call in project.events(ExternalCall):
        if call.arguments.keywords and not devices.DEVICE_KEYWORDS.isdisjoint(
            call.arguments.keywords
        ):
            last = call.name.rpartition(".")[2]
            if last not in devices.TOLERATE_ABSENT_DEVICE and call.name not in (
                "dict",
                "torch.device",
            ):
                value = call.get_argument(None, *sorted(devices.DEVICE_KEYWORDS))
                # Code out of sight that is tried on each device in turn may well fall back.
                if not (
                    call.name[:1] in ("", ".") and type(value) is v.OneOf and call.method != "to"
                ):
                    yield call, value


def _create_violation(literal: v.Constant, use: ExternalCall | None, at_use: bool) -> Violation:
    assert literal.origin
    name, site = str(literal.value), literal.origin
    is_jax = name.startswith(("gpu", "tpu"))
    help_text = "leave the backend out, and JAX picks the best one present" if is_jax else _REMEDY
    hardware = f"a {name[:3].upper()}" if is_jax else "MPS" if name == "mps" else "CUDA"
    message = f"`{name}` is hardcoded as the device, which fails on a machine without {hardware}"
    if use is None or (use.location.path, use.location.line) == (site.path, site.line):
        return Violation(site, message, help_text)
    if at_use:
        return Violation(use.location, message, help_text, (Related(site, "named here"),))
    return Violation(
        site, message, help_text, (Related(use.location, f"used here, by `{use.callee_text}`"),)
    )


@cache
def _is_unmodelled(name: str) -> bool:
    """A function of a library that has no model can want "cuda" for little else."""
    library, dot, _ = name.partition(".")
    is_known = library in sys.stdlib_module_names or library in (*MODELLED_LIBRARIES, "pytest")
    return bool(dot) and not is_known
