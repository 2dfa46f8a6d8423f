"""Store a trace in one safetensors file. docs/traces.md describes the format.

A change that an older release could misread needs a new version, and a reader for each old one.
"""

import json
from base64 import b64decode, b64encode
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from xxhash import xxh3_128

from jaxcheck_runtime.protocol.element_arrays import decode_elements
from jaxcheck_runtime.protocol.sampling import SAMPLE_SIZE
from jaxcheck_runtime.protocol.trace import Entry, RankTrace, Role, Trace

FORMAT, VERSION = "jaxcheck-trace", 2
MAX_TRACE_BYTES = 32 << 20
_SAMPLE_SIZES = (SAMPLE_SIZE, 256, 64, 16)


class TraceError(Exception):
    """Says in full why a trace cannot be written or read."""


def serialize_trace(trace: Trace, max_bytes: int = MAX_TRACE_BYTES) -> bytes:
    attempts = (_serialize_trace(trace, sample_size) for sample_size in _SAMPLE_SIZES)
    content = next((content for content in attempts if len(content) <= max_bytes), None)
    if content is None:
        raise TraceError(f"the trace would exceed {max_bytes >> 20} MiB; record fewer steps")
    return content


def is_trace_file(path: Path) -> bool:
    try:
        with safe_open(path, "numpy") as file:
            return (file.metadata() or {}).get("format") == FORMAT
    except SafetensorError:
        return False


def _serialize_trace(trace: Trace, sample_size: int) -> bytes:
    values = bytearray()

    def serialize_entry(entry: Entry) -> list[object]:
        sample = decode_elements(entry.sample, entry.dtype)[:sample_size].tobytes()
        sketch = b64decode(entry.sketch)
        values.extend(sample + sketch)
        return [*entry[:6], len(sample), len(sketch)]

    def serialize_run(run: Trace) -> dict[str, object]:
        return {
            "has_steps": run.has_steps,
            "environment": run.environment,
            "provenance": run.provenance,
            "devices": sorted(run.devices),
            "traits": sorted(run.flags),
            "ranks": {
                rank_index: [[serialize_entry(entry) for entry in step] for step in rank.steps]
                for rank_index, rank in run.ranks.items()
            },
            "anchored": run.anchored and serialize_run(run.anchored),
            "control": run.control and serialize_run(run.control),
        }

    index = serialize_run(trace)
    parts = {"index": json.dumps(index).encode(), "values": bytes(values)}
    metadata = {"format": FORMAT, "version": str(VERSION), "checksum": _compute_checksum(**parts)}
    return save({name: np.frombuffer(part, np.uint8) for name, part in parts.items()}, metadata)


def _compute_checksum(index: bytes, values: bytes) -> str:
    return xxh3_128(index + values).hexdigest()


def read_trace_file(path: Path) -> Trace:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise TraceError(f"{path} is a safetensors file, but not a jaxcheck trace")
            if int(metadata["version"]) > VERSION:
                raise TraceError(
                    f"{path} has format version {metadata['version']}, and this jaxcheck reads "
                    f"up to {VERSION}: upgrade jaxcheck"
                )
            index, values = (file.get_tensor(name).tobytes() for name in ("index", "values"))
        if _compute_checksum(index, values) != metadata["checksum"]:
            raise TraceError(f"{path} is damaged: its checksum is wrong")
        return _parse_trace(json.loads(index), values)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise TraceError(f"{path} is truncated, or not a jaxcheck trace ({error})") from error
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error}") from error


def _parse_trace(index: dict[str, Any], values: bytes) -> Trace:
    offset = 0

    def read_bytes(length: int) -> str:
        nonlocal offset
        offset += length
        return b64encode(values[offset - length : offset]).decode()

    def parse_entry(row: list[Any]) -> Entry:
        role, name, dtype, shape, digest, slot, sample, sketch = row
        return Entry(
            Role(role), name, dtype, shape, digest, slot, read_bytes(sample), read_bytes(sketch)
        )

    def parse_run(run: dict[str, Any]) -> Trace:
        ranks = {
            int(rank_index): RankTrace([[parse_entry(row) for row in step] for step in steps])
            for rank_index, steps in run["ranks"].items()
        }
        return Trace(
            ranks,
            run["has_steps"],
            environment=run["environment"],
            provenance=run.get("provenance", {}),
            devices=set(run["devices"]),
            flags=set(run["traits"]),
            anchored=parse_run(run["anchored"]) if run.get("anchored") else None,  # version 2
            control=parse_run(run["control"]) if run.get("control") else None,
        )

    return parse_run(index)
