"""The record of one random draw, for `jaxcheck seeds`."""

from typing import NamedTuple

from jaxcheck_runtime.protocol.source_location import SourceLocation

ORDER, NOISE, DROPOUT = "order", "noise", "dropout"


class Draw(NamedTuple):
    location: SourceLocation
    function: str
    kind: str
    digest: str  # of the generator's state or of the key, so equal digests mean equal numbers
    seed_location: SourceLocation | None
    is_in_gradient: bool = False  # made by a JAX program that takes a gradient
    is_replicated: bool = False  # every device of a mapped program draws the same numbers
    is_in_loader: bool = False  # made by a sampler, or by a loader's worker
    update_count: int = 0  # the updates that its process had completed
    process: int = 0
    rank: int | None = None

    @property
    def call_site(self) -> str:
        return f"{self.location.path}:{self.location.line}:{self.function}"
