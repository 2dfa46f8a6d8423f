from collections.abc import Iterator

from jaxcheck_checkers.dataflow import empty_tensors
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.finding import Mitigation, Violation, relate_if_apart
from jaxcheck_checkers.library_specs.devices import EMPTY_FACTORIES
from jaxcheck_checkers.rules import rule


@rule("E7934", "uninitialized-tensor")
def check_uninitialized_tensor(project: Project) -> Iterator[Violation | Mitigation]:
    """The memory of `empty` is read, or trained, before it is filled.

    It holds whatever was there before, so results differ in each run and may be NaN. An
    initializer, an in-place method, an assignment into it, `out=` or a loaded checkpoint fills it.

    Bad:

        import torch

        class Scale(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.empty(4))

    Good:

        import torch

        class Scale(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.weight = torch.nn.Parameter(torch.empty(4))
                torch.nn.init.ones_(self.weight)
    """
    for call in project.iter_reachable(project.calls(EMPTY_FACTORIES, ["new_empty"])):
        if empty_tensors.has_no_elements(call):
            continue
        if read := empty_tensors.find_read_before_fill(call):
            yield Violation(
                call.location,
                f"the memory of `{call.callee_text}` is read before it is filled, so results"
                " differ in each run",
                "use `zeros`, or fill it first",
                relate_if_apart(call.location, call.frame.locate(read), "read here"),
            )
        elif name := empty_tensors.find_parameter_name(call):
            token = f"filled {call.location.line}:{call.location.column}"
            if empty_tensors.may_be_filled(project, call, name):
                yield Mitigation(call.location, token)
            else:
                yield Violation(
                    call.location,
                    f"the parameter `{name}` is never initialized, so training starts from"
                    " whatever was in memory",
                    "fill it with a function of `torch.nn.init`",
                    dropped_by=token,
                )
