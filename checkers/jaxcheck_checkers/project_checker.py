"""Run the rules on each entry point of a project, and merge what they say about a file."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

from msgspec.structs import replace
from xxhash import xxh3_128_digest

from jaxcheck_checkers import library_models  # noqa: F401 - registers the models
from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.relevance import RULES_OF_RUNNING_CODE, lower_if_inconsequential
from jaxcheck_checkers.dataflow.roots import Usage, list_external_usage
from jaxcheck_checkers.domain.function_aliases import FunctionAliases
from jaxcheck_checkers.finding import FileError, Mitigation, SourceLocation, Violation
from jaxcheck_checkers.frontend.parse import format_internal_error
from jaxcheck_checkers.frontend.yaml_config import hash_config_file
from jaxcheck_checkers.imports.module_index import ModuleIndex
from jaxcheck_checkers.imports.references import References
from jaxcheck_checkers.interpreter.entry_points import EntryPoint, analyze_entry_point
from jaxcheck_checkers.interpreter.interpreter import ProjectInterpreter
from jaxcheck_checkers.result_cache import (
    EntryPointResult,
    FileReport,
    hash_dependencies,
    list_used_analyses,
    pack_results,
    unpack_report,
)
from jaxcheck_checkers.rules import get_rules
from jaxcheck_checkers.workers import Worker, run_in_workers

# With less packed code than this to analyse, a worker repeats more shared work than it takes over.
_BYTES_PER_WORKER = 100_000
_LOADED_BY_NAME = "loaded by name"


class ProjectChecker:
    """Each module is an entry point. It is analysed on its own, or taken from the cache.

    The result for a file therefore depends only on the modules that can run its code.
    """

    def __init__(
        self,
        index: ModuleIndex,
        function_aliases: FunctionAliases,
        cached: dict[bytes, EntryPointResult],
    ) -> None:
        self.failures: dict[Path, str] = {}  # internal errors, by entry point
        self.is_cache_stale = False
        self._index, self._cached = index, cached
        self._interpreter = ProjectInterpreter(index, function_aliases)
        self._rule_caches: dict[object, Any] = {}
        self._results: dict[str, EntryPointResult] = {}
        # Adding a file can change what any import means, and a plugin's imports are never run.
        self._salt = ascii((sorted(index.paths), index.plugins, function_aliases)).encode()
        self._salt = xxh3_128_digest(self._salt)

    def find_violations(self, paths: Collection[Path]) -> Iterator[tuple[str, Violation]]:
        """Yield the violations in `paths`, each with the name of its rule."""
        keys = {self._index.keys[path] for path in paths}
        reports: dict[str, list[FileReport]] = defaultdict(list)
        reached: set[SourceLocation] = set()  # by a script
        directory_mitigations: set[tuple[str, str]] = set()
        for result in self._get_results(keys):
            directory_mitigations.update(result.directory_mitigations)
            for key in result.reports.keys() & keys:
                reports[key].append(report := unpack_report(result.reports[key][1]))
                if result.is_script:
                    reached.update(violation.location for _, violation in report.violations)
        for key, file_reports in reports.items():
            tokens = [token for prefix, token in directory_mitigations if key.startswith(prefix)]
            file_reports.append(FileReport([], tokens))
            find_references = cache(partial(self._find_references, key, file_reports))
            for rule_name, violation in _merge_reports(file_reports):
                if (
                    not violation.is_note
                    and rule_name in RULES_OF_RUNNING_CODE
                    and violation.location not in reached
                    and (references := find_references())
                    and references.is_unreferenced(violation.location.line)
                ):
                    violation = replace(violation, is_note=True)
                yield rule_name, violation

    def _find_references(self, key: str, reports: list[FileReport]) -> References | None:
        """Return None unless a script imports the module: a library's callers are out of sight."""
        results = map(self._results.get, self._index.list_transitive_loaders([key]) - {key})
        is_imported = any(result and result.is_script for result in results)
        is_loaded_by_name = any(_LOADED_BY_NAME in report.mitigations for report in reports)
        return References(self._index, key, is_loaded_by_name) if is_imported else None

    def list_affected_paths(self, paths: Collection[Path]) -> set[Path]:
        """Return the other files with a violation whose evidence may pass through `paths`."""
        keys = {self._index.keys[path] for path in paths}
        return {
            self._index.paths[key]
            for result in self._get_results(keys)
            for key, (involved, _) in result.reports.items()
            if key not in keys and not keys.isdisjoint(involved)
        }

    def _get_results(self, keys: set[str]) -> list[EntryPointResult]:
        dependents = sorted(self._index.list_dependents(keys))
        new_keys = [key for key in dependents if key not in self._results]
        for key in new_keys:
            cached = self._cached.get(self._get_cache_key(key))
            if cached and self._is_current(key, cached):
                self._results[key] = cached
        current_keys = [key for key in new_keys if key in self._results]
        self._update_results([key for key in new_keys if key not in self._results], dependents)
        usage = self._merge_usage(self._get_external_usage(dependents))
        stale_keys = [key for key in current_keys if self._results[key].usage != usage[key]]
        self._update_results(stale_keys, dependents)
        return [self._results[key] for key in dependents if key in self._results]

    def _update_results(self, keys: list[str], dependents: list[str]) -> None:
        if not keys:
            return
        index = self._index
        size = sum(len(index.parsed_modules[index.paths[key]].packed) for key in keys)
        task = partial(self._check_entry_points, keys, self._get_external_usage(dependents))
        for results, failures in run_in_workers(
            task, min(len(keys), 1 + size // _BYTES_PER_WORKER)
        ):
            self._results |= results
            self.failures |= failures
            for key, result in results.items():
                if index.paths[key] not in failures:
                    self._cached[self._get_cache_key(key)] = result
                    self.is_cache_stale = True

    def _check_entry_points(
        self, keys: list[str], external_usage: dict[str, dict[str, Usage]], worker: Worker
    ) -> tuple[dict[str, EntryPointResult], dict[Path, str]]:
        """Check one worker's part of `keys`. The rules need to know how all the others use it."""
        entry_points = {
            key: entry_point
            for key in worker.claim_items(keys)
            if (entry_point := self._analyze(key))
        }
        own_usage = {key: list_external_usage(entry) for key, entry in entry_points.items()}
        for part in worker.gather_all(own_usage):
            external_usage = external_usage | part
        usage = self._merge_usage(external_usage)
        results = {
            key: self._apply_rules(key, entry_point, own_usage[key], usage[key])
            for key, entry_point in entry_points.items()
        }
        return results, self.failures

    def _get_external_usage(self, keys: list[str]) -> dict[str, dict[str, Usage]]:
        return {key: self._results[key].external_usage for key in keys if key in self._results}

    def _is_current(self, key: str, cached: EntryPointResult) -> bool:
        return cached.digest == hash_dependencies(self._index, key, cached.dependencies) and all(
            hash_config_file(path) == digest for path, digest in cached.config_digests.items()
        )

    def list_config_users(self, config_paths: Collection[Path]) -> set[Path]:
        """Return the scripts whose configuration holds any of `config_paths`."""
        self._get_results(set())
        names = set(map(str, config_paths))
        return {
            self._index.paths[key]
            for key, result in self._results.items()
            if not names.isdisjoint(result.config_digests)
        }

    def list_config_errors(self, paths: Collection[Path]) -> list[FileError]:
        results = filter(None, (self._results.get(self._index.keys[path]) for path in paths))
        return [
            FileError(Path(path), message)
            for result in results
            for path, message in result.config_errors
        ]

    def _get_cache_key(self, key: str) -> bytes:
        return self._salt + os.fsencode(key)

    def _merge_usage(self, external_usage: dict[str, dict[str, Usage]]) -> dict[str, Usage]:
        """A test's calls do not replace the synthetic calls of the code that it tests."""
        usage: dict[str, Usage] = defaultdict(dict)
        for key, targets in external_usage.items():
            is_test = self._index.is_test(key)
            for target, names in targets.items():
                if not is_test or self._index.is_test(target):
                    merged = usage[target]
                    for name, kind in names.items():
                        merged[name] = merged.get(name, 0) | kind
        return usage

    def _analyze(self, key: str) -> EntryPoint | None:
        try:
            return analyze_entry_point(self._interpreter, key)
        except Exception as error:  # one module must not cost the others their findings
            self.failures[self._index.paths[key]] = format_internal_error("analysing it", error)
            return None

    def _apply_rules(
        self, key: str, entry_point: EntryPoint, external_usage: dict[str, Usage], usage: Usage
    ) -> EntryPointResult:
        index, path = self._index, self._index.paths[key]
        results: list[tuple[str, Violation | Mitigation]] = []
        entry_point.analysis.heap.swap()
        try:
            project = Project(entry_point, usage, self._rule_caches)
            for rule in get_rules().values():
                try:
                    lower = partial(lower_if_inconsequential, project, rule.name)
                    results += _deduplicate(rule.name, map(lower, rule.check(project)))
                except Exception as error:  # the other rules still have something to say
                    self.failures[path] = format_internal_error(f"checking `{rule.name}`", error)
        finally:
            entry_point.analysis.heap.swap()
        if project.imports_by_computed_name():
            results += [("", entry) for entry in project.mitigate_in_all_modules(_LOADED_BY_NAME)]
        directory_mitigations = sorted(
            (f"{entry.location.path.as_posix()}/", entry.token)
            for _, entry in results
            if isinstance(entry, Mitigation) and entry.location.path not in index.keys
        )
        results = [pair for pair in results if pair[1].location.path in index.keys]
        if project.module.is_test:  # it may misuse what it tests on purpose
            results = [pair for pair in results if index.is_test(index.keys[pair[1].location.path])]
        analyses = list_used_analyses(entry_point.analysis)
        configs = [config for analysis in analyses for config in analysis.configs]
        result = EntryPointResult({}, b"", external_usage, entry_point.is_script, usage)
        result.directory_mitigations = directory_mitigations
        result.reports, result.dependencies = pack_results(index, analyses, results)
        result.digest = hash_dependencies(index, key, result.dependencies)
        for config in configs:
            result.config_digests |= config.digests
            result.config_errors += config.errors
        return result

    def list_cache_keys(self) -> Iterator[bytes]:
        return map(self._get_cache_key, self._index.paths)


def _get_priority(violation: Violation) -> tuple[object, ...]:
    """Order the reports of one violation, best first, without regard to the names of files."""
    lines = [(related.location.line, related.message) for related in violation.related]
    is_conditional = bool(violation.dropped_by), bool(violation.lowered_by)
    return (
        -violation.precedence,
        violation.is_note,
        is_conditional,
        len(lines),
        violation.message,
        lines,
    )


def _deduplicate(
    rule_name: str, results: Iterable[Violation | Mitigation]
) -> list[tuple[str, Violation | Mitigation]]:
    best: dict[object, Violation | Mitigation] = {}
    for result in results:
        if isinstance(result, Mitigation):
            best[result] = result
        else:
            known = cast(Violation, best.setdefault((result.location, result.variant), result))
            if known is not result and _get_priority(result) < _get_priority(known):
                best[result.location, result.variant] = result
    return [(rule_name, result) for result in best.values()]


def _merge_reports(reports: list[FileReport]) -> Iterator[tuple[str, Violation]]:
    """Yield each violation of one file once, however many entry points lead to it."""
    mitigations = {token for report in reports for token in report.mitigations}
    by_rule: dict[str, list[Violation]] = defaultdict(list)
    for report in reports:
        for rule_name, violation in report.violations:
            if violation.lowered_by in mitigations:
                violation = replace(violation, is_note=True)
            if violation.dropped_by not in mitigations:
                by_rule[rule_name].append(violation)
    for rule_name, violations in by_rule.items():
        yield from cast(list[tuple[str, Violation]], _deduplicate(rule_name, violations))
