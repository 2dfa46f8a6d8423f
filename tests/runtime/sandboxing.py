"""What the sandbox tests share."""

import json
import subprocess
import sys
import textwrap

from support import write

COMMAND = [sys.executable, "-m", "jaxcheck", "run", "--format", "json"]


def write_script(directory, source):
    """A script of one step, whose state is the `state` that `source` computes."""
    ending = "\nimport jaxcheck\njaxcheck.mark(step=True, state=state)\n"
    write(directory, {"train.py": textwrap.dedent(source) + ending})


def run_check(prefix, *arguments, **options):
    """The report, with the fields of its first check."""
    command = [*prefix, *COMMAND, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    return report | report["checks"][0]


def take_snapshot(root):
    def describe_file(path):
        status = path.lstat()
        content = path.is_file() and not path.is_symlink() and hash(path.read_bytes())
        return status.st_mode, path.is_dir() or status.st_mtime_ns, content

    return {path: describe_file(path) for path in root.rglob("*")}


def check_unchanged(prefix, project, source, *arguments):
    """Check a script, and assert that nothing in or beside the project has changed."""
    write_script(project, source)
    snapshot = take_snapshot(project.parent)
    report = run_check(prefix, "train.py", *arguments)
    assert take_snapshot(project.parent) == snapshot
    return report
