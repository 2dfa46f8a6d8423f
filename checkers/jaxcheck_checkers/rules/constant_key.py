from collections.abc import Iterator

from jaxcheck_checkers.dataflow.prng_keys.analysis import find_key_violations
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.finding import Violation
from jaxcheck_checkers.name_heuristics import is_evaluation_name
from jaxcheck_checkers.rules import rule


@rule("E7912", "constant-key")
def check_constant_key(project: Project) -> Iterator[Violation]:
    """A key is built from the same constant on every step.

    Every step then draws the same numbers. A key parameter that is overwritten by a constant has
    the same effect on every caller. One-off set-up is fine, as is a constant key that is folded
    with the step, or one key for each setting of a sweep. A fixed seed for evaluation gives a note.

    Bad:

        import jax

        for step in range(3):
            print(jax.random.normal(jax.random.key(0)))

    Good:

        import jax

        key = jax.random.key(0)
        for step in range(3):
            print(jax.random.normal(jax.random.fold_in(key, step)))
    """
    for constant in project.get_analysis(find_key_violations).constants:
        yield Violation(
            constant.origin.location,
            f"`{constant.origin.spelling}` builds the same key {constant.circumstance}, so the same"
            " numbers are drawn each time",
            "build one key at the start, and pass on keys that are split from it",
            is_note=constant.is_deliberate or is_evaluation_name(constant.origin.spelling),
        )
