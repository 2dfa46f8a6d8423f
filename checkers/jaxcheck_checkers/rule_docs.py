"""The rules' own explanations, laid out for `jaxcheck explain` and for docs/rules.md."""

from jaxcheck_checkers.rules import FAMILIES, Rule, get_rules

_PREFACE = """\
# Rules

<!-- Written from the rules' docstrings by `python -m jaxcheck_checkers.rule_docs`. -->

Errors and warnings fail a run; notes are counted and do not. A finding in a test, or with weak
evidence, is a note. [How the analysis works](analysis.md) says what counts as traced, as an entry
point and as a guard.
"""


def list_rules() -> str:
    rules = get_rules().values()
    return "\n".join(f"{r.id}  {r.name:27}{r.severity:9}{r.summary}" for r in rules)


def describe_rule(rule: Rule) -> str:
    return f"{rule.name} ({rule.id}, {rule.severity})\n\n{rule.explanation}"


def render_markdown() -> str:
    rules = get_rules().values()
    lines = [_PREFACE, "| Rule | Id | Level | Defect |", "| --- | --- | --- | --- |"]
    lines += [f"| [{r.name}](#{r.name}) | {r.id} | {r.severity} | {r.summary} |" for r in rules]
    for family in FAMILIES:
        lines.append(f"\n## {family.title()}")
        lines += [f"\n### {r.name}\n\n{r.explanation}" for r in rules if r.family == family]
    return "\n".join(lines)


if __name__ == "__main__":
    print(render_markdown())
