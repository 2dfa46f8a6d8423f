from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.domain.events import GpuRequirement
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.rules import rule


@rule("I7946", "gpu-required")
def check_gpu_required(project: Project) -> Iterator[Violation]:
    """The program stops when there is no GPU.

    That is an honest requirement, so the uses of CUDA behind it are not reported. It still means
    that nobody can repeat the run on other hardware.

    Bad:

        import torch

        assert torch.cuda.is_available()
        device = torch.device("cuda")

    Good:

        import torch

        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    """
    chosen = Guard.FLAG | Guard.UNDECIDED | Guard.DEVICE_TESTS
    for halt in project.iter_reachable(project.events(GpuRequirement), chosen):
        tests = [
            scope.node
            for scope in halt.scope.chain()
            if scope.guards & Guard.NO_CUDA and scope.node
        ]
        if tests:
            yield Violation(
                halt.frame.locate(tests[-1]),
                "the program stops here when there is no GPU, so it cannot be repeated on other"
                " hardware",
                "fall back to the CPU, if the work allows",
            )
