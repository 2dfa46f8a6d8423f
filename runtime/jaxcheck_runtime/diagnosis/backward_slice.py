"""From two traced runs, find where a difference began and the lines that it passed through."""

import linecache
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice

from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import (
    ARRAY_MARK,
    RANDOM_OP,
    SET_MARK,
    OpRecord,
    RankTrace,
    StatementRecord,
)

_Value = tuple[str, str]  # its fingerprint in each run
_SET = r"set\(|\.keys\(\) *[-&|^]|\{[^:{}]+\}|\.(union|difference|intersection)\("
_SOURCE_PATTERNS = {
    Source.HASH_ORDER: re.compile(rf"\bhash\(|{_SET}"),
    Source.ADDRESS_ORDER: re.compile(rf"\b(id|hash)\(|{_SET}"),
    Source.UNINITIALIZED_MEMORY: re.compile(r"empty\w*\(|Tensor\(|ndarray\(|\.new\(|resize_"),
}


@dataclass(eq=False)
class _SliceNode:
    """A statement that touched values which differ."""

    record: StatementRecord
    new_values: list[_Value] = field(default_factory=list)  # those seen here for the first time
    is_overwritten: bool = (
        False  # such a value was made equal again, as by `sort` or an initialiser
    )
    parents: list["_SliceNode"] = field(default_factory=list)

    @property
    def has_array(self) -> bool:
        return any(_is_marked(value, ARRAY_MARK) for value, _ in self.new_values)

    def covers(self, location: SourceLocation) -> bool:
        path, first = self.record.location
        return location.path == path and first <= location.line <= self.record.last_line

    def find_source_location(self, source: Source) -> SourceLocation | None:
        """The line of this statement at which that source seems to act."""
        path, first = self.record.location
        lines = [SourceLocation(path, line) for line in range(first, self.record.last_line + 1)]
        matches = [
            location
            for location in lines
            if _SOURCE_PATTERNS[source].search(linecache.getline(*location))
        ]
        has_set = any(_is_marked(fingerprint, SET_MARK) for fingerprint in self.record.before)
        if has_set and source != Source.UNINITIALIZED_MEMORY:
            matches += [
                location for location in lines if "for " in linecache.getline(*location)
            ] + lines
        return next(iter(matches), None)


def _is_marked(fingerprint: str, mark: str) -> bool:
    return mark in fingerprint.partition(":")[0]


class BackwardSlice:
    def __init__(self, first: RankTrace, second: RankTrace) -> None:
        nodes = _build_nodes(first.statement_records, second.statement_records)
        ancestors = ([node for node in nodes if node.has_array] or nodes)[-1:]
        seen = set(ancestors)
        for node in ancestors:
            ancestors += [parent for parent in dict.fromkeys(node.parents) if parent not in seen]
            seen.update(node.parents)
        self._chain = [node for node in nodes if node in seen]
        self._roots = [node for node in self._chain if not node.parents]
        # A value baked in while tracing reaches the state by a way that no variable shows.
        self._disconnected_roots = [node for node in nodes if not node.parents and node not in seen]
        pairs = zip(first.ops, second.ops, strict=False)
        reference, candidate = next(
            ((a, b) for a, b in pairs if a.outputs != b.outputs), (None, None)
        )
        self.op: OpRecord | None = reference
        self.implicates_kernel = bool(
            reference
            and candidate
            and reference[:3] == candidate[:3]
            and reference.inputs != RANDOM_OP
        )

    @property
    def origin(self) -> SourceLocation | None:
        return self._roots[0].record.location if self._roots else None

    def begins_at(self, location: SourceLocation) -> bool:
        return any(root.covers(location) for root in self._roots)

    def passes_through(self, location: SourceLocation) -> bool:
        return any(node.covers(location) for node in self._chain)

    def find_source_location(self, source: Source) -> SourceLocation | None:
        nodes = sorted(
            (*self._roots, *self._chain, *self._disconnected_roots),
            key=lambda node: node.is_overwritten,
        )
        locations = (node.find_source_location(source) for node in nodes)
        return next(filter(None, locations), None)

    def suggest_sources(self) -> list[Source]:
        """The sources that no hook observes, but whose pattern matches a root of the difference."""
        sources: list[Source] = []
        for root in (*self._roots, *self._disconnected_roots):
            matches = [source for source in _SOURCE_PATTERNS if root.find_source_location(source)]
            # A set that yields tensors is in the order of their addresses.
            if all(_is_marked(value, ARRAY_MARK) for value, _ in root.new_values):
                matches.sort(key=lambda source: source == Source.HASH_ORDER)
            sources += matches
        return list(dict.fromkeys(sources))


def _build_nodes(
    reference: list[StatementRecord], candidate: list[StatementRecord]
) -> list[_SliceNode]:
    counterparts = dict(_key_by_visit(candidate))
    first_nodes: dict[_Value, _SliceNode] = {}
    nodes: dict[int, _SliceNode] = {}
    for index, (key, record) in enumerate(_key_by_visit(reference)):
        counterpart = counterparts.get(key, record)
        values = [
            *zip(record.before, counterpart.before, strict=False),
            *zip(record.after, counterpart.after, strict=False),
        ]
        differing = list(dict.fromkeys(value for value in values if value[0] != value[1]))
        node = _SliceNode(record, [value for value in differing if value not in first_nodes])
        node.parents = [first_nodes[value] for value in differing if value in first_nodes]
        if not node.parents:
            node.parents = [nodes[i] for i in range(index - record.nested, index) if i in nodes]
        if not node.parents and any(value[0] in record.before for value in node.new_values):
            # It was changed under another name, as a model is by its optimizer.
            node.parents = list(
                islice((node for node in reversed(nodes.values()) if node.has_array), 1)
            )
        for *before, reference_after, candidate_after in zip(
            record.before, counterpart.before, record.after, counterpart.after, strict=False
        ):
            if reference_after == candidate_after and tuple(before) in first_nodes:
                first_nodes[before[0], before[1]].is_overwritten = True
        if node.new_values:
            first_nodes |= dict.fromkeys(node.new_values, node)
            nodes[index] = node
    return list(nodes.values())


def _key_by_visit(statement_records: list[StatementRecord]) -> list[tuple[object, StatementRecord]]:
    visits: Counter[SourceLocation] = Counter()
    keyed: list[tuple[object, StatementRecord]] = []
    for record in statement_records:
        visits[record.location] += 1
        keyed.append(((record.location, visits[record.location]), record))
    return keyed
