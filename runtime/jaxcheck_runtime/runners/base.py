"""The interface through which a check makes its runs."""

from typing import Protocol

from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import Trace


class Runner(Protocol):
    """Runs a script in fresh processes, or a single step in this one."""

    def run(self, purpose: str, run_config: RunConfig) -> Trace: ...

    def run_twice(
        self,
        purpose: str,
        run_config: RunConfig,
        variants: tuple[int, int] = (0, 1),
        sequential: bool = False,
    ) -> tuple[Trace, Trace]: ...
