"""Lint as a project has set it up. The command and the pylint plugin both come through here."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from jaxcheck.settings.policy import ProjectPolicy
from jaxcheck_checkers.finding import Finding
from jaxcheck_checkers.session import LintResult, lint
from jaxcheck_checkers.suppression import hide_suppressed
from jaxcheck_runtime.protocol.overrides import Source


def run_lint(
    paths: Sequence[Path],
    policy: ProjectPolicy | None = None,
    *,
    use_baseline: bool = True,
    use_cache: bool = True,
    unsaved: Mapping[Path, bytes] | None = None,
    force_exclude: bool = False,
    follow_calls: bool = False,
) -> LintResult:
    policy = policy or ProjectPolicy()
    result = lint(
        paths,
        policy,
        use_cache=use_cache,
        unsaved=unsaved,
        force_exclude=force_exclude,
        follow_calls=follow_calls,
    )
    result.notices += policy.finder.notices
    hide_suppressed(result, frozenset(Source))
    if use_baseline:
        _hide_baselined(result, policy)
    return result


def _hide_baselined(result: LintResult, policy: ProjectPolicy) -> None:
    # A baseline that is named is read even if nothing was found, so that a wrong name shows.
    covered: dict[Path | None, list[Finding]] = {policy.baseline(p): [] for p in result.files}
    for finding in result.findings:
        covered.setdefault(policy.baseline(finding.location.path), []).append(finding)
    new = {id(finding) for finding in covered.pop(None, [])}
    for baseline, findings in covered.items():
        from jaxcheck.baseline import filter_new_findings

        assert baseline
        new.update(map(id, filter_new_findings(baseline, findings, result.documents)))
    result.baselined = [finding for finding in result.findings if id(finding) not in new]
    result.findings = [finding for finding in result.findings if id(finding) in new]
