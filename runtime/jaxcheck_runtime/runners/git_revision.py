"""Read the revisions of a git repository. Only plumbing is used, which writes nothing."""

import os
import stat
import subprocess
from typing import NamedTuple

from jaxcheck_runtime.runners.target import FileState

# By absolute path, the files that differ from the working tree. None is no file.
Snapshot = dict[str, FileState | None]
_SUBMODULE_MODE = 0o160000
_SHALLOW_ADVICE = "run `git fetch --unshallow`, or set `fetch-depth: 0` in CI"


class GitError(Exception):
    """Says in full why a revision cannot be read."""


class Revision(NamedTuple):
    commit: str | None  # None is the working tree
    reverted_commit: str | None = None  # the one whose removal leads here from the previous one


def read_file_state(path: str) -> FileState | None:
    if os.path.islink(path):
        return FileState(stat.S_IFLNK, os.fsencode(os.readlink(path)))
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        is_executable = os.stat(path).st_mode & stat.S_IXUSR
        return FileState(stat.S_IFREG | (0o755 if is_executable else 0o644), file.read())


class Repository:
    def __init__(self, directory: str) -> None:
        self.root = directory
        self.root = os.path.realpath(self._read_text("rev-parse", "--show-toplevel"))
        self._contents: dict[tuple[str, str], bytes] = {}

    def _run_git(self, *arguments: str) -> bytes:
        command = ["git", "-c", "core.fsmonitor=false", "-C", self.root, *arguments]
        try:
            result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
        except FileNotFoundError:
            raise GitError("git is not installed") from None
        if result.returncode:
            raise GitError(os.fsdecode(result.stderr).strip().removeprefix("fatal: "))
        return result.stdout

    def _read_text(self, *arguments: str) -> str:
        return os.fsdecode(self._run_git(*arguments)).removesuffix("\n")

    def _succeeds(self, *arguments: str) -> bool:
        try:
            self._run_git(*arguments)
        except GitError:
            return False
        return True

    def find_superproject(self) -> "Repository | None":
        root = self._read_text("rev-parse", "--show-superproject-working-tree")
        return Repository(root) if root else None

    def resolve_revision(self, name: str) -> str:
        try:
            return self._read_text(
                "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}"
            )
        except GitError:
            if self._read_text("rev-parse", "--is-shallow-repository") == "true":
                raise GitError(
                    f"this shallow clone has no revision {name}: {_SHALLOW_ADVICE}"
                ) from None
            raise GitError(f"the repository at {self.root} has no revision {name}") from None

    def lacks_file(self, commit: str, path: str) -> bool:
        """Whether `path` is part of the project now, but is not in `commit`."""
        relative_path = os.path.relpath(path, self.root)
        is_foreign = relative_path.startswith("../") or (
            Repository(os.path.dirname(path)).root != self.root
        )
        return not (
            is_foreign
            or self._succeeds("cat-file", "-e", f"{commit}:{relative_path}")
            or self._succeeds("check-ignore", "--", relative_path)
        )

    def read_snapshot(self, commit: str | None) -> Snapshot:
        if commit is None:
            return {}
        fields = self._read_text("diff-index", "--raw", "-z", "--no-renames", commit, "--")
        snapshot: Snapshot = {}
        records = fields.split("\0")
        for header, relative_path in zip(records[::2], records[1::2], strict=False):
            mode_text, current_mode, object_name = header[1:].split()[:3]
            mode, path = int(mode_text, 8), f"{self.root}/{relative_path}"
            if mode == _SUBMODULE_MODE:
                snapshot |= self._read_submodule(path, object_name)
            elif mode or int(current_mode, 8) != _SUBMODULE_MODE:
                state = self._read_blob(mode, object_name, relative_path) if mode else None
                if state != read_file_state(path):  # git also lists a file that was only touched
                    snapshot[path] = state
        return snapshot

    def _read_submodule(self, path: str, commit: str) -> Snapshot:
        if not os.path.exists(f"{path}/.git"):
            return {}  # it is not checked out, so the script does not use it
        submodule = Repository(path)
        return submodule.read_snapshot(submodule.resolve_revision(commit))

    def _read_blob(self, mode: int, object_name: str, relative_path: str) -> FileState:
        """As a checkout would write it, with its line endings and filters."""
        if (key := (object_name, relative_path)) not in self._contents:
            options = ["blob"] if stat.S_ISLNK(mode) else ["--filters", f"--path={relative_path}"]
            self._contents[key] = self._run_git("cat-file", *options, object_name)
        return FileState(mode, self._contents[key])

    def list_revisions(self, base: str) -> list[Revision]:
        """A path from `base` to the working tree, along first parents."""
        if not self._succeeds("merge-base", base, "HEAD"):  # the history is cut, or unrelated
            return [Revision(base), Revision(None)]
        revisions = [Revision(base)]
        for line in self._read_text(
            "rev-list", "--first-parent", "--parents", base, "^HEAD"
        ).splitlines():
            commit, *parents = line.split()
            revisions += [Revision(parent, commit) for parent in parents[:1]]
        commits = self._read_text("rev-list", "--first-parent", "--reverse", "HEAD", f"^{base}")
        return [*revisions, *map(Revision, commits.split()), Revision(None)]

    def list_file_commits(self, start: str, end: str, path: str) -> list[str]:
        """Those after `start` that change the file and are no merges, the latest first."""
        return self._read_text(
            "--literal-pathspecs", "rev-list", "--no-merges", end, f"^{start}", "--", path
        ).split()

    def read_subject(self, commit: str) -> str:
        return self._read_text("rev-list", "--max-count=1", "--format=%s", commit).partition("\n")[
            2
        ]


def describe_checkout(directory: str) -> dict[str, str]:
    """The commit, and whether tracked files differ from it. Empty outside a repository."""
    try:
        repository = Repository(directory)
        commit = repository.resolve_revision("HEAD")
        return {"commit": commit, "tree": "dirty" if repository.read_snapshot(commit) else "clean"}
    except GitError:
        return {}
