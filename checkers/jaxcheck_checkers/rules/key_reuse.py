from collections.abc import Iterator

from jaxcheck_checkers.dataflow.prng_keys.analysis import find_key_violations
from jaxcheck_checkers.dataflow.prng_keys.uses import FOLD, SPLIT, Reuse
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.finding import Related, Violation
from jaxcheck_checkers.name_heuristics import (
    is_augmentation_function,
    is_evaluation_name,
    is_rendering_function,
)
from jaxcheck_checkers.rules import rule


@rule("E7911", "key-reuse")
def check_key_reuse(project: Project) -> Iterator[Violation]:
    """A JAX key is consumed twice.

    The same key gives the same numbers, so the two results are not independent. That covers two
    draws in a row, a draw after `split`, a loop that does not renew the key, a key captured by a
    loop body, two folds with the same data, and a key both split and folded, since `fold_in(k, i)`
    equals `split(k, n)[i]`. Exclusive branches, `clone`, `eval_shape`, one permutation of several
    arrays and a target network made as a copy are fine.

    Bad:

        import jax

        def init(key):
            weight = jax.random.normal(key, (4, 4))
            return weight, jax.random.normal(key, (4,))

    Good:

        import jax

        def init(key):
            weight_key, bias_key = jax.random.split(key)
            weight = jax.random.normal(weight_key, (4, 4))
            return weight, jax.random.normal(bias_key, (4,))
    """
    for reuse in project.get_analysis(find_key_violations).reuses:
        first, second = reuse.first, reuse.second
        evidence = (Related(first.location, f"first used here, by `{first.callee}`"), *first.inner)
        details = {"key": second.key}
        if reuse.is_local and FOLD not in (first.kind, second.kind):
            is_python_loop = reuse.across is not None and reuse.across.kind == "steps"
            if is_python_loop and first.location == second.location and second.kind != SPLIT:
                details["cause"] = "loop"
            elif not reuse.across and first.key == second.key:
                details["cause"] = "sequence"
        message, help_text = _describe_reuse(reuse)
        related = second.inner if first.location == second.location else evidence
        yield Violation(
            second.location,
            message,
            help_text,
            related,
            details=details,
            is_note=first.is_deliberate
            or second.is_deliberate
            or _is_paired_augmentation(reuse)
            or _is_fixed_evaluation(project, reuse),
            cause=f"{first.location.line}:{first.location.column}"
            if first.location.path == second.location.path
            else "",
        )
    violations = project.get_analysis(find_key_violations)
    for verb, entries in ("returned", violations.returned), ("stored", violations.stored):
        for location, key, use in entries:
            yield Violation(
                location,
                f"`{key}` is {verb} after it was used on line {use.location.line}, so the next"
                " draw from it repeats that one",
                f"pass on a new key: `{key}, subkey = jax.random.split({key})`",
                (Related(use.location, f"used here, by `{use.callee}`"), *use.inner),
                details={"key": key},
                is_note=use.is_deliberate,
            )


def _is_fixed_evaluation(project: Project, reuse: Reuse) -> bool:
    """Recognise an evaluation that borrows a key, so that its scores stay comparable."""
    first, second = uses = reuse.first, reuse.second
    is_repeated = first.location == second.location
    # Two evaluations in a row are meant to be independent; one on each iteration is not.
    if any(use.is_evaluation for use in uses) and (is_repeated or first.callee != second.callee):
        return True
    functions = [name for use in uses for name in project.list_enclosing_functions(use.location)]
    return (reuse.is_stored and any(map(is_evaluation_name, functions))) or (
        is_repeated and any(map(is_rendering_function, functions))
    )


def _is_paired_augmentation(reuse: Reuse) -> bool:
    first, second = reuse.first, reuse.second
    return (
        reuse.across is None
        and first.callee == second.callee
        and is_augmentation_function(second.callee)
    )


def _describe_reuse(reuse: Reuse) -> tuple[str, str]:
    first, second = reuse.first, reuse.second
    key, callee = second.key, second.callee
    split = f"`{key}, subkey = jax.random.split({key})`"
    where = f"line {first.location.line}"
    if first.location.path != second.location.path:
        where += f" of {first.location.path.name}"
    if first.kind == second.kind == FOLD:
        when = "each time" if first.location == second.location else f"as on {where}"
        return (
            f"`{key}` is folded with the same data {when}, which gives the same key",
            "fold in something that differs, such as the step",
        )
    if FOLD in (first.kind, second.kind):
        message = (
            f"`{key}` is both split and folded (see {where}), and `fold_in(k, i)` equals"
            " `split(k)[i]`"
        )
        return message, "split off a key of its own to fold"
    if first.location == second.location:
        when = "iteration of the loop" if reuse.across and reuse.is_local else "call"
        message = f"`{key}` is never renewed, so `{callee}` gives the same numbers on every {when}"
        return message, f"renew it each time, and keep the new key: {split}"
    message = f"`{key}` was already used on {where}, so `{callee}` is not independent of that use"
    return message, f"split first, and use each part once: {split}"
