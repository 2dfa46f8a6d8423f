"""Read the labelled programs in lint/cases.

A case is a file, or a folder with a `main.py`. `# rules:` names the rules that it tests. A line
marked `# expect:` must be flagged and one marked `# optional:` may be; `# expect-anywhere:`
leaves the line open. Any other finding of those rules fails the case.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from jaxcheck_checkers.rules import get_rules
from jaxcheck_checkers.session import lint

_MARKER = re.compile(r"#\s*(rules|expect-anywhere|expect|optional):\s*([a-z, -]+)")


# A note from any other rule was lowered for doubt, so it is neither a catch nor a false alarm.
_NOTE_RULES = {
    "global-rng",
    *(name for name, rule in get_rules().items() if rule.severity == "note"),
}


@dataclass
class Case:
    name: str
    files: dict[str, str]

    def marked(self, kind):
        return {
            (rule, name, number)
            for name, source in self.files.items()
            for number, line in enumerate(source.split("\n"), 1)
            for marker, rules in _MARKER.findall(line)
            if marker == kind
            for rule in rules.replace(",", " ").split()
        }

    @property
    def rules(self):
        return {rule for rule, _, _ in self.marked("rules")}


def _read(path):
    if path.is_file():
        return Case(path.stem, {"experiment.py": path.read_text("utf-8")})
    files = sorted(path.rglob("*.py"))
    return Case(path.name, {f.relative_to(path).as_posix(): f.read_text("utf-8") for f in files})


CASES = [_read(path) for path in sorted((Path(__file__).parent / "lint/cases").glob("*/*"))]


def spots(root, paths=None, with_lowered=False):
    """Lint, and return each finding as its rule, file and line."""
    result = lint(paths or [root], use_cache=False)
    assert not result.errors
    return {
        (finding.rule, finding.location.path.relative_to(root).as_posix(), finding.location.line)
        for finding in result.findings
        if with_lowered or finding.severity != "note" or finding.rule in _NOTE_RULES
    }
