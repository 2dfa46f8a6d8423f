from collections.abc import Iterator

from jaxcheck_checkers.dataflow import loader_seeds, loop_seeds
from jaxcheck_checkers.dataflow.confidence import is_off_by_default
from jaxcheck_checkers.dataflow.project import Project, quote_node
from jaxcheck_checkers.dataflow.rng_calls import iter_seed_uses
from jaxcheck_checkers.domain import seed_provenance
from jaxcheck_checkers.finding import (
    Mitigation,
    Related,
    Violation,
    relate_if_apart,
)
from jaxcheck_checkers.rules import rule

_WORKERS_RESTART = "this DataLoader starts its workers afresh for each epoch"


@rule("E7927", "repeated-stream")
def check_repeated_stream(project: Project) -> Iterator[Violation | Mitigation]:
    """The same random numbers come round again by accident.

    A dataset's own generator is copied to every DataLoader worker, in every epoch. A worker seed
    made of constants repeats each epoch, and a worker seed plus the epoch repeats its neighbour's.
    A reseed inside the training loop, with a value that the loop does not change, repeats what
    follows it; so does a new `torch.Generator()` on each call, or one `random_state` for every
    fold. A `DistributedSampler` keeps one order unless `set_epoch` is called. One seed for each
    setting of a sweep is fine, and Lightning and Accelerate call `set_epoch` themselves.

    Bad:

        import torch

        for step in range(3):
            torch.manual_seed(0)
            print(torch.randn(2))

    Good:

        import torch

        torch.manual_seed(0)
        for step in range(3):
            print(torch.randn(2))
    """
    for generator, loader in loader_seeds.iter_copied_generators(project):
        yield Violation(
            generator.location,
            "this generator is copied to each DataLoader worker, so all workers and epochs draw"
            " the same numbers",
            "build it in the worker, from `torch.utils.data.get_worker_info().seed`",
            (Related(loader.location, _WORKERS_RESTART),),
        )
    for seed, loader in loader_seeds.iter_constant_worker_seeds(project):
        yield Violation(
            seed.location,
            f"`{seed.callee_text}` gives a worker the same seed in every epoch, so each epoch"
            " draws the same numbers",
            "remove it: the DataLoader already seeds each worker from torch's stream",
            (Related(loader.location, _WORKERS_RESTART),),
        )
    for call in loader_seeds.iter_samplers_without_epoch(project):
        yield Violation(
            call.location,
            f"`set_epoch` is never called on this `{call.callee_text}`, so every epoch has the"
            " same order",
            "call `sampler.set_epoch(epoch)` at the start of each epoch",
            dropped_by="set_epoch",
        )
    if loader_seeds.sets_epoch_on_unknown_sampler(project):
        yield from project.mitigate_in_all_modules("set_epoch")
    for call, value in iter_seed_uses(project):
        sources = seed_provenance.get_sources(value)
        if sources & seed_provenance.OVERLAPS:
            owner = "worker" if sources & seed_provenance.WORKER else "rank"
            yield Violation(
                call.location,
                f"this seed adds the epoch to a number that counts up by {owner}, so each {owner}"
                " repeats the next one's previous epoch",
                "mix the two, as in `np.random.SeedSequence([seed, epoch])`",
                is_note=owner == "rank",
            )
    for reseed in loop_seeds.iter_repeated_seeds(project):
        related = (
            relate_if_apart(reseed.event.location, reseed.loop, "in this loop")
            if reseed.loop
            else ()
        )
        yield Violation(
            reseed.event.location,
            f"{quote_node(reseed.event.node)} {reseed.effect}",
            reseed.help,
            related,
            is_note=is_off_by_default(reseed.event),
        )
