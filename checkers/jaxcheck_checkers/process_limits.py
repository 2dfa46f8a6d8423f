"""Interpreter settings that reading a large program needs."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_RECURSION_LIMIT = 12_000


def raise_limits() -> None:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    gc.disable()  # the analysis keeps what it allocates, so collections only cost time


@contextmanager
def use_raised_limits() -> Iterator[None]:
    """Leave the host process, which may be pylint or an editor, as it was."""
    limit, collecting = sys.getrecursionlimit(), gc.isenabled()
    raise_limits()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)
        if collecting:
            gc.enable()
