"""Each rule's explanation is true, and the reference is made from it."""

import re
import textwrap

import pytest
from lint_cases import CASES, spots
from support import REPOSITORY, jaxcheck, python, write

from jaxcheck_checkers.rule_docs import render_markdown
from jaxcheck_checkers.rules import get_rules
from jaxcheck_checkers.session import lint

RULES = list(get_rules().values())
each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.name)


def examples(rule):
    _, bad, good = re.split(r"\n(?:Bad|Good):\n", rule.explanation)
    return textwrap.dedent(bad), textwrap.dedent(good)


@each_rule
def test_the_bad_example_is_flagged_with_a_message_that_stands_alone(rule, project):
    write(project, {"example.py": examples(rule)[0]})
    (finding,) = [f for f in lint([project]).findings if f.rule == rule.name]
    assert len(finding.message.split()) > 5
    assert finding.help


@each_rule
def test_the_good_example_gives_no_error_or_warning(rule, project):
    write(project, {"example.py": examples(rule)[1]})
    found = {name for name, _, _ in spots(project)}
    assert rule.name not in found
    assert all(get_rules()[name].severity == "note" for name in found)


def test_the_good_examples_run(project):
    write(project, {f"{rule.id}.py": examples(rule)[1] for rule in RULES})
    done = python("-c", "import glob, runpy\nfor f in glob.glob('*.py'): runpy.run_path(f)")
    assert done.returncode == 0, done.stderr


@each_rule
def test_it_has_a_flagged_case_and_a_near_miss(rule):
    cases = [case for case in CASES if rule.name in case.rules]
    flagged = [
        any(
            name == rule.name
            for name, _, _ in case.marked("expect") | case.marked("expect-anywhere")
        )
        for case in cases
    ]
    assert set(flagged) == {True, False}


def test_ids_are_distinct():
    assert len({rule.id[1:] for rule in RULES}) == len(RULES) == 34


def test_the_reference_is_up_to_date():
    assert (REPOSITORY / "docs/rules.md").read_text("utf-8") == render_markdown() + "\n"


def test_explain():
    assert len(jaxcheck("explain").stdout.splitlines()) == len(RULES)
    by_name, by_id = jaxcheck("explain", "key-reuse"), jaxcheck("explain", "E7911")
    assert by_name.stdout == by_id.stdout
    assert get_rules()["key-reuse"].explanation in by_name.stdout
    mistyped = jaxcheck("explain", "key-resue")
    assert mistyped.returncode == 2
    assert "did you mean 'key-reuse'" in mistyped.stderr
