"""Find the commits, and in each the smallest set of hunks, that changed the numbers."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from jaxcheck_runtime.call_stack import format_path
from jaxcheck_runtime.diagnosis.change_experiments import ChangeExperiments
from jaxcheck_runtime.diagnosis.delta_debugging import bisect_with_gaps, minimize_changes
from jaxcheck_runtime.diagnosis.hunks import (
    Hunk,
    find_code_line,
    iter_hunks,
    locate_hunk,
    undo_hunks,
)
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.report import Cause, Check, Verdict
from jaxcheck_runtime.runners.git_revision import GitError, Repository, Snapshot
from jaxcheck_runtime.runners.target import RunTarget

_MAX_COMMIT_COUNT = 5
_MAX_CODE_LENGTH = 200


def apply_snapshot(target: RunTarget, snapshot: Snapshot) -> RunTarget:
    return replace(target, replaced_files=tuple(sorted(snapshot.items())))


class CodeChangeAnalyzer:
    def __init__(
        self, experiments: ChangeExperiments, target: RunTarget, repository: Repository, base: str
    ) -> None:
        self._experiments, self._target, self._repository = experiments, target, repository
        self._revisions = repository.list_revisions(base)
        self._read_snapshot = functools.cache(repository.read_snapshot)
        if not self._read_snapshot("HEAD") and len(self._revisions) > 2:
            del self._revisions[-1]  # the working tree is HEAD
        self.notes: list[str] = []

    def _get_snapshot(self, index: int) -> Snapshot:
        return self._read_snapshot(self._revisions[index].commit)

    def _get_target(self, index: int) -> RunTarget:
        return apply_snapshot(self._target, self._get_snapshot(index))

    def iter_causes(self) -> Iterator[Cause]:
        """The working tree must have been judged to diverge from the base."""
        start, last = 0, len(self._revisions) - 1
        for _ in range(_MAX_COMMIT_COUNT):
            is_good = functools.partial(self._matches_revision, self._get_target(start))
            good, start = bisect_with_gaps(start, last, is_good)
            yield from self._iter_hunk_causes(good, start)
            if start == last:
                return
            check = self._experiments.judge(self._get_target(last), self._get_target(start))
            if check.verdict is not Verdict.DIVERGED:
                return
        self.notes.append(f"later commits change them too: see --base {self._get_name(start)}")

    def _matches_revision(self, base: RunTarget, index: int) -> bool | None:
        try:
            return self._experiments.matches(self._get_target(index), base)
        except GitError:  # such as a submodule's commit that was never fetched
            return None

    def _iter_hunk_causes(self, good: int, bad: int) -> Iterator[Cause]:
        old, new, base = self._get_snapshot(good), self._get_snapshot(bad), self._get_target(good)
        hunks, required = list(iter_hunks(old, new)), list[Hunk]()

        def undo(subset: list[Hunk]) -> RunTarget:
            return apply_snapshot(self._target, undo_hunks(old, new, required + subset))

        def is_sufficient(subset: list[Hunk]) -> bool | None:
            return self._experiments.matches(undo(subset), base)

        proof = None
        # The search stops at the first divergence, so another hunk may yet cause a later one.
        while hunks and (proof is None or proof.verdict is Verdict.DIVERGED):
            found = minimize_changes(hunks, is_sufficient)
            lines = [part for hunk in found for part in hunk.split_by_line()]
            chosen = minimize_changes(lines, is_sufficient) if len(lines) > len(found) else found
            hunks = [x for x in (*hunks, *lines) if x not in found and x not in chosen]
            required += chosen
            proof = self._experiments.judge(undo([]), base)
        for hunk in required:
            yield self._describe_hunk(hunk, good, bad, self._describe_proof(proof, required, good))

    def _get_name(self, index: int) -> str:
        return (self._revisions[index].commit or "")[:10] or "the working tree"

    def _describe_proof(self, check: Check | None, hunks: list[Hunk], good: int) -> str | None:
        if not (check and check.agrees):
            return None
        subject = "this hunk" if len(hunks) == 1 else f"these {len(hunks)} hunks"
        return f"with only {subject} undone, the run is {check.verdict} to {self._get_name(good)}"

    def _find_commit(self, hunk: Hunk, good: int, bad: int) -> str | None:
        """It may be on a merged branch, or among commits that do not run."""
        start, revision = self._revisions[good].commit, self._revisions[bad]
        if revision.reverted_commit or not start:
            return revision.reverted_commit
        for commit in self._repository.list_file_commits(
            start, revision.commit or "HEAD", hunk.path
        ):
            try:
                snapshots = self._read_snapshot(f"{commit}^"), self._read_snapshot(commit)
            except GitError:  # the first commit of a shallow clone
                continue
            if any(_contains(other, hunk) for other in iter_hunks(*snapshots, [hunk.path])):
                return commit
        return revision.commit

    def _describe_hunk(self, hunk: Hunk, good: int, bad: int, proof: str | None) -> Cause:
        commit = self._find_commit(hunk, good, bad)
        subject = "an uncommitted change"
        if commit:
            subject = f"commit {commit[:10]} ({self._repository.read_subject(commit)})"
        if self._revisions[bad].reverted_commit:
            subject += ", which only the base has,"
        location = locate_hunk(hunk, self._get_snapshot(bad))
        message = f"{subject} changes the numbers"
        if location and not location.is_current:
            message += f" (lines as in {self._get_name(bad)})"
        old_code, new_code = _format_code(hunk.old_lines), _format_code(hunk.new_lines)
        advice = f"restore `{old_code}`" if old_code else "remove it" if new_code else "revert it"
        return Cause(
            Source.CODE,
            message,
            f"if that was not intended, {advice}",
            bool(proof),
            proof,
            format_path(hunk.path),
            location and location.line,
            new_code,
            location and location.cell,
            commit=commit,
        )


def _contains(outer: Hunk, hunk: Hunk) -> bool:
    added, removed = (
        {line for line in x if line.strip()} for x in (hunk.new_lines, hunk.old_lines)
    )
    if added:
        return added <= set(outer.new_lines)
    return removed <= set(outer.old_lines)


def _format_code(lines: tuple[bytes, ...]) -> str | None:
    if (index := find_code_line(lines)) is None:
        return None
    suffix = "" if find_code_line(lines[index + 1 :]) is None else " ..."
    return lines[index].decode(errors="replace").strip()[:_MAX_CODE_LENGTH] + suffix
