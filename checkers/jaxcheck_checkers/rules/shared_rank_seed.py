from collections.abc import Iterator

from jaxcheck_checkers.dataflow import seed_flow
from jaxcheck_checkers.dataflow.prng_keys.replication import iter_replicated_draws
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.finding import Related, Violation, relate_if_apart
from jaxcheck_checkers.rules import rule


@rule("W7952", "shared-rank-seed")
def check_shared_rank_seed(project: Project) -> Iterator[Violation]:
    """Ranks or devices draw the same noise or augmentation.

    Each then adds less than an independent sample, and the result depends on how many there are.
    That covers one seed for all ranks of a torch or Lightning job, one seed for their DataLoaders'
    workers, and a replicated key under `pmap` or `shard_map`. Equal initial weights, one shuffle
    that is then sharded, and dropout modules alone are fine. Augmentation that follows the global
    seed gives a note, since each rank applies it to other examples.

    Bad:

        import jax

        def perturb(x, key):
            return x + jax.random.normal(key, x.shape)

        step = jax.pmap(perturb, "devices", in_axes=(0, None))

    Good:

        import jax

        def perturb(x, key):
            key = jax.random.fold_in(key, jax.lax.axis_index("devices"))
            return x + jax.random.normal(key, x.shape)

        step = jax.pmap(perturb, "devices", in_axes=(0, None))
    """
    help_text = "add the rank to the seed, once the weights are built"
    for seed, draw in seed_flow.iter_shared_rank_draws(project):
        yield Violation(
            seed.event.location,
            "this seed is the same on every rank, so all ranks draw the same"
            f" {'augmentation' if draw.is_in_worker else 'noise'}",
            help_text,
            (Related(draw.event.location, "drawn here"),),
            is_note=draw.is_in_worker,
        )
    for call in seed_flow.iter_shared_loader_seeds(project):
        yield Violation(
            call.location,
            "this DataLoader's seed is the same on every rank, so their workers draw the same"
            " augmentation",
            "add the rank to the seed",
        )
    for call, call_edge, name in iter_replicated_draws(project):
        yield Violation(
            call.location,
            f"`{name}` is the same on every device, so `{call.callee_text}` gives them all the"
            " same numbers",
            f"fold in the device's index: `jax.random.fold_in({name}, jax.lax.axis_index(axis))`",
            relate_if_apart(
                call.location,
                call_edge.origin or call.location,
                f"replicated by this `{call_edge.via}`",
            ),
        )
