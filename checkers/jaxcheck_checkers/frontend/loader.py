"""Parse many files: from the cache where the content is known, else in parallel."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_128_digest

from jaxcheck_checkers.frontend.cache import CacheFile
from jaxcheck_checkers.frontend.document import Document, UnreadableFileError
from jaxcheck_checkers.frontend.parse import (
    Documents,
    ParsedModule,
    format_internal_error,
    is_notebook,
    open_document,
    parse_module,
)
from jaxcheck_checkers.workers import run_in_workers

# Below this, starting workers costs more than they save.
_BYTES_PER_WORKER = 100_000
# Longer than the coarsest tick of a file system's clock.
_SETTLED_NANOSECONDS = 3 * 10**9


def load_modules(
    paths: Iterable[Path], cache: CacheFile[ParsedModule] | None, documents: Documents
) -> dict[Path, ParsedModule]:
    known = cache.load() if cache else {}
    parsed_modules: dict[Path, ParsedModule] = {}
    keys: dict[Path, bytes] = {}
    new: dict[bytes, Document] = {}
    for path in paths:
        try:
            key = (
                _get_stat_signature(path)
                if is_notebook(path) and path not in documents.unsaved
                else None
            )
            if key is None or key not in known:
                content = documents.content(path)
                key = key or xxh3_128_digest(content, seed=is_notebook(path))
                if key not in known:
                    new[key] = open_document(path, content)
            keys[path] = key
        except UnreadableFileError as error:
            parsed_modules[path] = ParsedModule(error=str(error))
        except Exception as error:  # one file must not cost the others their findings
            parsed_modules[path] = ParsedModule(error=format_internal_error("opening it", error))
    known |= _parse_all(new)
    # A failure may be this run's own, such as a lack of memory, so none is kept.
    if cache and any(known[key].packed for key in new):
        cache.save({key: known[key] for key in keys.values() if known[key].packed})
    return parsed_modules | {path: known[key] for path, key in keys.items()}


def _get_stat_signature(path: Path) -> bytes | None:
    """Identify a notebook without reading its outputs, which can be hundreds of megabytes.

    Any write moves a file's change time, and nothing can set that back. A file that changed just
    now has no signature, since a second write could fall in the same tick. Nor has any on Windows,
    where that time is the file's creation.
    """
    with suppress(OSError):
        status = path.stat()
        if os.name == "posix" and time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS:
            signature = (
                path,
                status.st_ino,
                status.st_size,
                status.st_mtime_ns,
                status.st_ctime_ns,
            )
            return xxh3_128_digest(ascii(signature).encode(), seed=2)
    return None


def _parse_all(documents: dict[bytes, Document]) -> dict[bytes, ParsedModule]:
    keys = list(documents)
    size = sum(len(document.code) for document in documents.values())
    parts = run_in_workers(
        lambda worker: {key: parse_module(documents[key]) for key in worker.claim_items(keys)},
        min(len(keys), 1 + size // _BYTES_PER_WORKER),
    )
    return {key: parsed for part in parts for key, parsed in part.items()}
