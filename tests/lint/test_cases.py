import pytest
from lint_cases import CASES, spots
from support import write

from jaxcheck_checkers.rules import get_rules


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, project):
    write(project, case.files)
    rules = case.rules
    assert rules <= get_rules().keys()
    anywhere = {rule for rule, _, _ in case.marked("expect-anywhere")}
    found = {spot for spot in spots(project) if spot[0] in rules}
    assert anywhere <= {rule for rule, _, _ in found}
    placed = {spot for spot in found if spot[0] not in anywhere}
    expected = {spot for spot in case.marked("expect") if spot[0] in rules}
    assert placed - (case.marked("optional") - expected) == expected


@pytest.mark.parametrize("case", [c for c in CASES if len(c.files) > 1], ids=lambda c: c.name)
def test_one_file_at_a_time_gives_the_same_findings(case, project):
    write(project, case.files)
    singly = set().union(*(spots(project, [project / name]) for name in case.files))
    assert singly == spots(project)
