"""Report each cause once."""

from collections import Counter

from msgspec.structs import replace

from jaxcheck_checkers.finding import Finding, Related

_SEVERAL_PER_LINE = ("missing-seed", "late-seed", "incomplete-checkpoint")
# Each use of a device needs an edit of its own, so a file lists up to this many one by one.
_DEVICE_RULES, _MAX_LISTED_COUNT = ("hardcoded-device", "cuda-only-call"), 4


def merge_findings(findings: list[Finding]) -> list[Finding]:
    """Return one finding for each cause, with the other locations related to it.

    Call it after comments and baselines, which go by each location.
    """
    unseeded_lines = {
        (replace(location, column=0), finding.details["stream"])
        for finding in findings
        if finding.rule == "missing-seed" and finding.fails
        for location in (finding.location, *(related.location for related in finding.related))
    }
    counts = Counter(
        (finding.location.path, finding.rule) for finding in findings if finding.severity != "note"
    )
    groups: dict[object, list[Finding]] = {}
    for number, finding in enumerate(findings):
        if (
            finding.rule == "global-rng"
            and (replace(finding.location, column=0), finding.details["stream"]) in unseeded_lines
        ):
            continue
        is_grouped = finding.severity != "note" and finding.rule not in _SEVERAL_PER_LINE
        is_listed = (
            finding.rule in _DEVICE_RULES
            and counts[finding.location.path, finding.rule] <= _MAX_LISTED_COUNT
        )
        line = finding.location.cell, finding.location.line
        cause = line if is_listed else finding.cause or line
        groups.setdefault(
            (finding.location.path, finding.rule, cause) if is_grouped else number, []
        ).append(finding)
    return [
        replace(
            first,
            related=(*first.related, *(Related(other.location, "also here") for other in others)),
        )
        for first, *others in groups.values()
    ]
