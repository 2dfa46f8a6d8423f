"""Check files, each in the context of its whole project."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from jaxcheck_checkers import discovery, project_root
from jaxcheck_checkers.domain.function_aliases import FunctionAliases
from jaxcheck_checkers.finding import SEVERITIES, FileError, Finding, Violation
from jaxcheck_checkers.frontend.cache import CacheFile
from jaxcheck_checkers.frontend.loader import load_modules
from jaxcheck_checkers.frontend.parse import Documents, ParsedModule
from jaxcheck_checkers.frontend.yaml_config import CONFIG_SUFFIXES
from jaxcheck_checkers.imports.module_index import ModuleIndex
from jaxcheck_checkers.policy import Policy
from jaxcheck_checkers.process_limits import use_raised_limits
from jaxcheck_checkers.project_checker import ProjectChecker
from jaxcheck_checkers.result_cache import EntryPointResult
from jaxcheck_checkers.rules import Rule, get_rules


class LintResult(Struct):
    files: list[Path] = []
    findings: list[Finding] = []
    errors: list[FileError] = []
    excluded: list[Path] = []
    rules: set[str] = set()  # those that applied to any file
    notices: list[str] = []  # worth telling, but no reason to fail
    suppressed: list[Finding] = []  # by comments
    baselined: list[Finding] = []
    documents: Documents = field(default_factory=Documents)


def lint(
    paths: Iterable[Path],
    policy: Policy | None = None,
    *,
    use_cache: bool = True,
    unsaved: Mapping[Path, bytes] | None = None,
    force_exclude: bool = False,
    follow_calls: bool = False,
) -> LintResult:
    """Return the findings in `paths`, before any comment or baseline hides them.

    `unsaved` gives contents that replace those on disk. `force_exclude` applies the policy's
    exclusions to `paths` themselves. `follow_calls` adds the findings in other files whose
    evidence passes through these.
    """
    result, policy = LintResult(documents=Documents(unsaved)), policy or Policy()
    list_sources, find_root = cache(discovery.list_sources), cache(project_root.find_root)
    by_root: dict[Path, set[Path]] = defaultdict(set)
    config_paths: dict[Path, set[Path]] = defaultdict(set)
    for path in map(discovery.make_absolute, paths):
        is_directory = discovery.is_directory(path)
        root = find_root(path if is_directory else path.parent)
        listing = list_sources(path, root, True) if is_directory else discovery.Listing([path])
        is_forced = not force_exclude and policy.excludes(path, is_directory)
        result.errors += [
            e for e in listing.errors if is_forced or not policy.excludes(e.path, True)
        ]
        for file in listing.files:
            if file.suffix in CONFIG_SUFFIXES:  # it stands for the scripts that it configures
                config_paths[root].add(file)
                by_root.setdefault(root, set())
                result.excluded.append(file)
            elif is_forced or not policy.excludes(file):
                by_root[root].add(file)
            else:
                result.excluded.append(file)
    with use_raised_limits():
        for root, files in by_root.items():
            # Excluded files are read too: their calls decide what is traced, seeded or guarded.
            context = list_sources(root, root, not project_root.is_home_or_anchor(root)).files
            session = _ProjectSession(root, files.union(context), policy, result, use_cache)
            files |= session.find_configured_scripts(config_paths[root])
            session.check_files(files, follow_calls)
            del session  # or the next collection would move its cycles to an older generation
    result.files = sorted(set().union(*by_root.values()))
    result.findings.sort(key=_get_sort_key)
    result.errors = sorted(set(result.errors))
    return result


def _get_sort_key(finding: Finding) -> tuple[object, ...]:
    site = finding.location
    return site.path, site.cell, site.line, site.column, finding.rule, finding.message


class _ProjectSession:
    """The check of one project."""

    def __init__(
        self, root: Path, paths: set[Path], policy: Policy, result: LintResult, use_cache: bool
    ) -> None:
        parse_cache = CacheFile(root, ".syntax", ParsedModule) if use_cache else None
        self._index = ModuleIndex(root, load_modules(paths, parse_cache, result.documents))
        self._cache = CacheFile(root, ".results", EntryPointResult) if use_cache else None
        self._cached = self._cache.load() if self._cache else {}
        self._policy, self._result = policy, result
        self._checkers: dict[FunctionAliases, ProjectChecker] = {}

    def find_configured_scripts(self, config_paths: set[Path]) -> set[Path]:
        users = {self._index.paths[key] for key in self._index.hydra_users if config_paths}
        scripts = {
            path
            for checker in self._group_by_checker(users)
            for path in checker.list_config_users(config_paths)
        }
        return {path for path in scripts if not self._policy.excludes(path)}

    def check_files(self, files: set[Path], follow_calls: bool) -> None:
        result = self._result
        for path in files:
            result.rules |= self._policy.options(path).rules
            if error := self._index.parsed_modules[path].error:
                result.errors.append(FileError(path, error))
        groups = self._group_by_checker(files)
        result.findings += self._list_findings(groups)
        result.errors += [
            error
            for checker, paths in groups.items()
            for error in checker.list_config_errors(paths)
        ]
        if follow_calls:
            affected = {
                path
                for checker, paths in groups.items()
                for path in checker.list_affected_paths(paths)
            }
            others = {path for path in affected - files if not self._policy.excludes(path)}
            result.findings += [
                finding
                for finding in self._list_findings(self._group_by_checker(others))
                if any(related.location.path in files for related in finding.related)
            ]
        for checker in self._checkers.values():
            result.errors += [
                FileError(path, message)
                for path, message in checker.failures.items()
                if path in files
            ]
            result.notices += [
                f"{path}: {message}"
                for path, message in checker.failures.items()
                if path not in files
            ]
        if self._cache and any(checker.is_cache_stale for checker in self._checkers.values()):
            keys = {key for checker in self._checkers.values() for key in checker.list_cache_keys()}
            self._cache.save({key: self._cached[key] for key in keys & self._cached.keys()})

    def _group_by_checker(self, paths: set[Path]) -> dict[ProjectChecker, list[Path]]:
        groups: dict[ProjectChecker, list[Path]] = defaultdict(list)
        for path in sorted(paths & self._index.keys.keys()):
            function_aliases = self._policy.options(path).function_aliases
            if function_aliases not in self._checkers:
                self._checkers[function_aliases] = ProjectChecker(
                    self._index, function_aliases, self._cached
                )
            groups[self._checkers[function_aliases]].append(path)
        return groups

    def _list_findings(self, groups: dict[ProjectChecker, list[Path]]) -> list[Finding]:
        return [
            self._create_finding(get_rules()[rule_name], violation)
            for checker, paths in groups.items()
            for rule_name, violation in checker.find_violations(paths)
            if rule_name in self._policy.options(violation.location.path).rules
        ]

    def _create_finding(self, rule: Rule, violation: Violation) -> Finding:
        documents, path = self._result.documents, violation.location.path
        related = [
            replace(
                entry, location=documents[entry.location.path].to_display_location(entry.location)
            )
            for entry in violation.related
        ]
        message = violation.message
        if documents[path].cells:
            elsewhere = {
                entry.location.line for entry in violation.related if entry.location.path != path
            }
            message = re.sub(
                r"\bline (\d+)",
                lambda match: (
                    match[0]
                    if int(match[1]) in elsewhere
                    else documents[path].describe_line(int(match[1]))
                ),
                message,
            )
        key = self._index.keys[path]
        is_note = violation.is_note or self._index.is_test(key) or self._index.is_vendored(key)
        severity = "note" if is_note else rule.severity
        failure_level = SEVERITIES.index(self._policy.options(path).fail_on)
        return Finding(
            rule.name,
            severity,
            documents[path].to_display_location(violation.location),
            message,
            violation.help,
            tuple(related),
            violation.details,
            violation.cause,
            fails=SEVERITIES.index(severity) <= failure_level,
        )
