from collections.abc import Iterator

from jaxcheck_checkers.dataflow import seed_flow
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.rng_calls import iter_seed_uses
from jaxcheck_checkers.domain import seed_provenance
from jaxcheck_checkers.domain.events import DeclareSeed
from jaxcheck_checkers.finding import Mitigation, Related, Violation
from jaxcheck_checkers.rules import rule


@rule("E7951", "ignored-seed")
def check_ignored_seed(project: Project) -> Iterator[Violation | Mitigation]:
    """A seed option does not decide the weights or the order of the data.

    Runs with different seeds then share them, and their spread understates the real one. Either
    nothing uses the option, or a function that is given it never reads it, or a literal overrides
    it: in a later call that seeds the global stream, or in a shuffling DataLoader's generator. A
    private generator for a fixed split or a constant table is fine.

    Bad:

        import argparse
        import torch

        parser = argparse.ArgumentParser()
        parser.add_argument("--seed", type=int, default=0)
        args = parser.parse_args([])
        torch.manual_seed(42)
        print(torch.nn.Linear(4, 1).weight)

    Good:

        import argparse
        import torch

        parser = argparse.ArgumentParser()
        parser.add_argument("--seed", type=int, default=0)
        args = parser.parse_args([])
        torch.manual_seed(args.seed)
        print(torch.nn.Linear(4, 1).weight)
    """
    if not project.entry_point.is_script:
        return
    unused = list(seed_flow.iter_unused_options(project))
    # Scripts often share a parser, and need not all use each of its options.
    yield from (
        Mitigation(event.location, f"used {event.name}")
        for event in project.events(DeclareSeed)
        if not unused
    )
    for declaration in unused:
        literal_seeds = [
            call for call, seed in iter_seed_uses(project) if seed_provenance.is_literal_seed(seed)
        ]
        yield Violation(
            declaration.location,
            f"the option `{declaration.name}` never reaches a stream, generator or key, so it"
            " changes nothing",
            "seed the run from it",
            tuple(Related(call.location, "this seed is a literal") for call in literal_seeds[:1]),
            dropped_by=f"used {declaration.name}",
        )
    for call_edge, parameter in () if unused else seed_flow.iter_dropped_arguments(project):
        yield Violation(
            call_edge.callee.locate(parameter),
            f"`{call_edge.callee.code.name}` is given the seed option, and never reads"
            f" `{parameter.name}`",
            f"seed with it what the function builds, or write `del {parameter.name}`",
            (Related(call_edge.location, "passed here"),),
        )
    for call, option_use, affected in seed_flow.iter_overriding_literals(project):
        yield Violation(
            call.location,
            f"`{call.callee_text}` ignores the seed option, so every seed gives the same"
            f" {affected}",
            "derive it from the option, or use a private generator for what must stay fixed",
            (Related(option_use.location, "the option is used here"),),
        )
