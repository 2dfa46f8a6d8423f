"""Count the fixes in lint_history.tsv that lint would have prompted: `lint_history.py CLONES`.

CLONES is the path of each git clone, with `{owner}` and `{name}`. The commits were chosen by their
messages and diffs before any was linted. One counts as caught if a rule has fewer errors and
warnings after it, in or through the files that it changed. `global-rng` does not count.
"""

import csv
import io
import subprocess
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

from jaxcheck_checkers.session import lint


def run_git(clone: str, *arguments: str) -> bytes:
    return subprocess.run(["git", "-C", clone, *arguments], capture_output=True, check=True).stdout


def count_findings(clone: str, commit: str, names: list[str]) -> Counter[str]:
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(fileobj=io.BytesIO(run_git(clone, "archive", commit, "*.py"))) as archive:
            archive.extractall(scratch, filter="data")
        Path(scratch, ".git").mkdir()
        paths = [path for name in names if (path := Path(scratch, name)).exists()]
        findings = lint(paths, use_cache=False, follow_calls=True).findings
    return Counter(
        finding.rule
        for finding in findings
        if finding.severity != "note" and finding.rule != "global-rng"
    )


def main() -> None:
    lines = Path(__file__).with_suffix(".tsv").read_text("utf-8").splitlines()
    fixes, caught_count = list(csv.DictReader(lines, delimiter="\t")), 0
    for fix in fixes:
        owner, name = fix["repository"].split("/")
        clone, commit = sys.argv[1].format(owner=owner, name=name), fix["commit"]
        names = (
            run_git(clone, "diff", "--name-only", f"{commit}^", commit, "--", "*.py")
            .decode()
            .splitlines()
        )
        before = count_findings(clone, f"{commit}^", names)
        rules = sorted(before and before - count_findings(clone, commit, names))
        caught_count += bool(rules)
        print(f"{fix['repository']} {commit}: {', '.join(rules) or 'missed'}", flush=True)
    print(f"{caught_count} of {len(fixes)} caught")


if __name__ == "__main__":
    main()
