"""Data kept between runs, in files of their own for each project.

They live in the user's cache directory, so a repository cannot ship one. Each is typed data behind
a checksum: anything unexpected reads as an empty cache.
"""

import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from xxhash import xxh3_128, xxh3_128_digest, xxh3_128_hexdigest

T = TypeVar("T")

_CHECKSUM_BYTES = 16


class CacheFile(Generic[T]):
    def __init__(self, root: Path, suffix: str, entry_type: type[T]) -> None:
        home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
        self.path = Path(home, "jaxcheck", xxh3_128_hexdigest(os.fsencode(root)) + suffix)
        self._entry_type = entry_type

    def load(self) -> dict[bytes, T]:
        with suppress(OSError, msgspec.DecodeError):
            stored = memoryview(self.path.read_bytes())
            payload = stored[_CHECKSUM_BYTES:]
            if stored[:_CHECKSUM_BYTES] == _compute_checksum(payload):
                schema = dict[bytes, self._entry_type]  # type: ignore[name-defined]
                return msgspec.msgpack.decode(payload, type=schema)
        return {}

    def save(self, entries: dict[bytes, T]) -> None:
        payload = msgspec.msgpack.encode(entries)
        temporary_path = self.path.with_suffix(f".{os.urandom(8).hex()}")
        with suppress(OSError):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                temporary_path.write_bytes(_compute_checksum(payload) + payload)
                temporary_path.replace(self.path)
            finally:
                temporary_path.unlink(missing_ok=True)


def _compute_checksum(payload: bytes | memoryview) -> bytes:
    digest = xxh3_128(_hash_analyzer())
    digest.update(payload)
    return digest.digest()


@cache
def _hash_analyzer() -> bytes:
    """Cover Python's parser and all of this package, so that an upgrade empties the cache."""
    modules = sorted(Path(__file__).parent.parent.rglob("*.py"))
    return xxh3_128_digest(b"".join([sys.version.encode(), *map(Path.read_bytes, modules)]))
