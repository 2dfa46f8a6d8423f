"""The results of each entry point, with the parts of files that they depend on."""

import os
from bisect import bisect_right
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_digest

from jaxcheck_checkers.dataflow.roots import Usage
from jaxcheck_checkers.domain.frames import Analysis
from jaxcheck_checkers.finding import Mitigation, Violation
from jaxcheck_checkers.imports.module_index import ModuleIndex


class FileReport(Struct, array_like=True):
    """What one entry point says about one file."""

    violations: list[tuple[str, Violation]] = []  # with the name of the rule
    mitigations: list[str] = []


class EntryPointResult(Struct, array_like=True):
    # By module: the top-level statements whose text it read, and those whose line numbers it gives.
    dependencies: dict[str, tuple[list[int], list[int]]]
    digest: bytes  # of those
    external_usage: dict[str, Usage]
    is_script: bool = False
    usage: Usage | None = None  # the use by other modules that `reports` assumes
    config_digests: dict[str, int] = {}  # as in `ComposedConfig`
    config_errors: list[tuple[str, str]] = []
    directory_mitigations: list[tuple[str, str]] = []  # a prefix of module keys, and a token
    # By module: the modules that its evidence passes through, and its packed `FileReport`.
    reports: dict[str, tuple[list[str], bytes]] = {}


_ENCODER = msgspec.msgpack.Encoder(enc_hook=os.fsencode)


@lru_cache(maxsize=4096)
def _decode_path(name: bytes) -> Path:
    return Path(os.fsdecode(name))


_DECODER = msgspec.msgpack.Decoder(FileReport, dec_hook=lambda _, name: _decode_path(name))


def unpack_report(packed: bytes) -> FileReport:
    return _DECODER.decode(packed)


def pack_results(
    index: ModuleIndex, analyses: list[Analysis], results: list[tuple[str, Violation | Mitigation]]
) -> tuple[dict[str, tuple[list[str], bytes]], dict[str, tuple[list[int], list[int]]]]:
    """Return the `reports` and `dependencies` of an entry point."""
    reports: dict[str, FileReport] = defaultdict(FileReport)
    involved: dict[str, set[str]] = defaultdict(set)
    quoted_lines: dict[str, set[int]] = defaultdict(set)
    for rule_name, result in results:
        key = index.keys[result.location.path]
        if result.location.line:
            quoted_lines[key].add(result.location.line)
        if isinstance(result, Mitigation):
            reports[key].mitigations.append(result.token)
            continue
        reports[key].violations.append((rule_name, result))
        for related in result.related:
            involved[key].add(related_key := index.keys[related.location.path])
            quoted_lines[related_key].add(related.location.line)
    read_lines = _collect_read_lines(analyses)
    dependencies = {}
    for key in (read_lines.keys() | quoted_lines.keys()) & index.paths.keys():
        starts = index.parsed_modules[index.paths[key]].digests.starts
        read, quoted = (
            {bisect_right(starts, line) - 1 for line in lines[key]} - {-1}
            for lines in (read_lines, quoted_lines)
        )
        dependencies[key] = sorted(read | quoted), sorted(quoted)
    packed = {
        key: (sorted(involved[key]), _ENCODER.encode(report)) for key, report in reports.items()
    }
    return packed, dependencies


def list_used_analyses(start: Analysis) -> list[Analysis]:
    analyses, seen = [start], {start}
    for analysis in analyses:
        for child in (*analysis.children, *analysis.rejected):
            if child not in seen:
                seen.add(child)
                analyses.append(child)
    return analyses


def _collect_read_lines(analyses: list[Analysis]) -> dict[str, set[int]]:
    """Return the modules that were looked into, with the lines of the functions that were run."""
    lines: dict[str, set[int]] = defaultdict(set)
    for analysis in analyses:
        for key in analysis.inspected_modules:
            lines.setdefault(key, set())
        for frame in analysis.frames:
            lines[frame.module.key].add(frame.code.line if frame.function else 0)
            owner = frame.function.owner if frame.function else None
            for kind in owner.mro[1:] if owner else ():  # rules read inherited methods too
                lines[kind.parent.module.key].add(kind.node.line)
    return lines


def hash_dependencies(
    index: ModuleIndex, key: str, dependencies: dict[str, tuple[list[int], list[int]]]
) -> bytes:
    """Return a digest that changes if any of `dependencies` does."""
    own = index.parsed_modules[index.paths[key]].digests
    parts: list[object] = [own, bool(index.importers.get(key))]
    for dependency, (read, quoted) in dependencies.items():
        digests = index.parsed_modules[index.paths[dependency]].digests
        if read and read[-1] >= len(digests.starts):
            return b""
        parts += [
            digests.skeleton,
            [digests.statements[number] for number in read],
            [digests.starts[number] for number in quoted],
        ]
    return xxh3_128_digest(msgspec.msgpack.encode(parts))
