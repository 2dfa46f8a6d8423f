"""Instrumentation that runs inside the user's process.

`jaxcheck.mark` may belong to another release than the probe, so `mark` keeps its signature.
"""

from collections.abc import Callable

mark: Callable[[bool, dict[str, object]], None] | None = None  # set only in a probed process
