"""What a project says about its own helpers, where the analysis cannot see into them."""

from msgspec import Struct

from jaxcheck_checkers.library_specs.randomness import SEEDING_HELPER


class FunctionAliases(Struct, frozen=True):
    """Each entry is a dotted name as it is imported, such as `mylib.fast.compile_step`."""

    jit_wrappers: tuple[str, ...] = ()  # behave as `jax.jit`
    seeding_helpers: tuple[str, ...] = ()  # seed all three global streams

    def find_alias(self, dotted: str) -> str | None:
        """Return the library function that a function behaves as, if the project says so.

        `dotted` may start with more than the import does, such as the directories above a package.
        """
        for names, library_name in (
            (self.jit_wrappers, "jax.jit"),
            (self.seeding_helpers, SEEDING_HELPER),
        ):
            if any(f".{dotted}".endswith(f".{name}") for name in names):
                return library_name
        return None
