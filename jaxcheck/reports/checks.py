"""Runtime reports as text and as JSON."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import groupby
from statistics import median

from jaxcheck.reports.escaping import escape_json, escape_unprintable
from jaxcheck.reports.redaction import redact
from jaxcheck_runtime.protocol.trace import RESULT_ROLES, Failure, Role
from jaxcheck_runtime.report import Cause, Check, Difference, Divergence, Report, Verdict

_MAX_TABLE_ROWS = 8
_SUBJECTS = {
    Role.INITIAL: "the initial value of {}",
    Role.INPUT: "the input batch ({})",
    Role.FORWARD: "the model's {}",
    Role.BUFFER: "the buffer {}",
    Role.OPTIMIZER: "the optimizer's {}",
    Role.EVALUATION: "the output of {}",
    Role.PRINTED: "{} that is printed",
    Role.SAVED: "a value passed to `{}`",
}


def _format_count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def describe_scope(check: Check) -> str:
    what = "the outputs" if check.compared == "outputs" else _format_count(check.steps or 0, "step")
    return what + (f" of {check.ranks} ranks" if (check.ranks or 0) > 1 else "")


def _describe_coverage(check: Check) -> str:
    if not (coverage := check.coverage) or check.name == "compare":
        return ""
    parts = [f" in {_format_count(coverage.epochs, 'epoch')}"] if coverage.epochs else []
    if coverage.evaluations is None:
        return "".join(parts) + (
            ", the last of the script" if coverage.ended and check.step_at else ""
        )
    counts = {
        "evaluation output": coverage.evaluations,
        "printed or saved result": coverage.results,
    }
    results = [_format_count(count, noun) for noun, count in counts.items() if count]
    parts += [f", {result}" for result in results[:-1]] + [
        f" and {result}" for result in results[-1:]
    ]
    return "".join(parts) + (
        ", to the script's end" if coverage.ended else "; the script had not ended"
    )


def _describe_result_divergence(check: Check, divergence: Divergence) -> str:
    subject = _SUBJECTS[Role(divergence.role)].format(divergence.tensor)
    agreement = Verdict.CLOSE if check.differences else Verdict.IDENTICAL
    state = (
        f"; the training state is {agreement} for {describe_scope(check)}" if check.steps else ""
    )
    is_missing = "" in divergence.excerpts
    problem = "is missing from one run" if is_missing else "differs"
    return f"diverged in its results: {subject} at {divergence.at} {problem}{state}"


def format_headline(check: Check) -> str:
    """All that must be known of a check, in a line."""
    if check.reason:
        return f"{check.verdict}: {check.reason.splitlines()[0]}"
    unstepped = " (no training step was recognised)" if check.compared == "outputs" else ""
    if where := check.first_divergence:
        if where.role in RESULT_ROLES:
            return _describe_result_divergence(check, where)
        when = f"in its outputs{unstepped}" if unstepped else f"at step {where.step}"
        when += f" on rank {where.rank}" if (check.ranks or 0) > 1 else ""
        subject = (
            _SUBJECTS.get(Role(where.role), "{}").format(where.tensor).removesuffix(" (input)")
        )
        spread = f"{where.differing} of {_format_count(where.weights, 'parameter')}"
        spread = f"; {spread} in all" if where.role == Role.PARAMETER else f", then {spread}"
        return f"diverged {when}: {subject} differs first{spread if where.differing else ''}"
    if check.verdict is Verdict.DUPLICATED:
        return "duplicated: random numbers that should differ are the same"
    summary = f"{check.verdict} for {describe_scope(check)}{unstepped}"
    if check.verdict is Verdict.CLOSE:
        precision = " against ".join(dict.fromkeys(check.precision or ()))
        error = f"a typical relative error of {check.typical_error:.0e}"
        return f"{summary}: rounding only, in {precision}, with {error}"
    return summary + _describe_coverage(check)


def format_location(item: Cause | Failure) -> str:
    parts = item.path, item.cell and f"cell {item.cell}", item.line
    return ":".join(str(part) for part in parts if part)


def iter_notes(check: Check) -> Iterator[str]:
    if check.agrees and check.step_at and check.environment is None:
        yield f"a step is the update at {check.step_at}"
    yield from check.notes
    changed = [(name, *pair) for name, pair in (check.packages or {}).items() if "-" not in pair]
    if changed:
        versions = ", ".join("{} {} against {}".format(*row) for row in changed)
        yield f"packages that differ: {versions}"
    if check.arithmetic:
        yield f"with the same random numbers on both sides, the arithmetic is {check.arithmetic}"


def _format_field(label: str, text: str) -> str:
    return f"  {label:7}{text}"


def _iter_cause_lines(cause: Cause) -> Iterator[str]:
    at = f", at {format_location(cause)}" if cause.path else ""
    yield _format_field("cause", f"{cause.message}{at} [{cause.source}]")
    yield from [_format_field("", f"  {cause.code}")] if cause.code else []
    yield _format_field("fix", cause.help)
    yield _format_field("proof", cause.proof or "none: no rerun confirmed this")


def format_metrics(difference: Difference) -> tuple[str, str, str]:
    """The share of elements that differ, the largest distance in ULPs, and the relative error."""
    share, ulps, error = difference.share, difference.max_ulps, difference.relative_error
    return (
        "" if share is None else f"{share:.0%}",
        "" if ulps is None else f"{ulps:.3g}",
        "" if error is None else f"{error:.1e}",
    )


def _iter_role_summary(differences: list[Difference]) -> Iterator[str]:
    """Medians: a gradient whose true value is zero is all error, and so is its tolerance."""
    yield _format_field("", f"{'':12}{'rel. error':>12}{'tolerance':>12}")
    for role in Role:
        if group := [difference for difference in differences if difference.role == role]:
            error = median(difference.relative_error or 0 for difference in group)
            tolerance = median(difference.tolerance or 0 for difference in group)
            label = "update" if role is Role.PARAMETER else role
            yield _format_field("", f"{label:12}{error:12.1e}{tolerance:12.1e}")


def _iter_table_lines(check: Check) -> Iterator[str]:
    measured = [
        difference for difference in check.differences if difference.relative_error is not None
    ]
    if not measured:
        return
    if all(difference.is_rounding for difference in measured):
        yield from _iter_role_summary(measured)
        return
    measured.sort(key=lambda x: (x.is_rounding, x.is_rounding or x.step, -(x.relative_error or 0)))
    shown = measured[:_MAX_TABLE_ROWS]
    rows = [("step", "tensor", "differing", "max ULPs", "rel. error")]
    rows += [
        (str(difference.step), difference.tensor, *format_metrics(difference))
        for difference in shown
    ]
    width = max(len(row[1]) for row in rows)
    for step, tensor, share, ulps, error in rows:
        yield f"  {step:7}{tensor:{width}}{share:>11}{ulps:>10}{error:>12}"
    if len(measured) > len(shown):
        yield _format_field(
            "", f"and {len(measured) - len(shown)} more; see --format json or --html"
        )


def _iter_detail_lines(check: Check) -> Iterator[str]:
    yield from (_format_field("", line) for line in (check.reason or "").splitlines()[1:])
    if error := check.error:
        yield from [_format_field("at", format_location(error))] if error.path else []
        yield from [_format_field("", f"  {error.code}")] if error.code else []
        for number, line in enumerate(error.output.splitlines()):
            yield _format_field("" if number else "output", line)
    excerpts = check.first_divergence.excerpts if check.first_divergence else ()
    if all(excerpts):
        yield from (_format_field(f"run {n}", text) for n, text in enumerate(excerpts, 1))
    for cause in check.causes:
        yield from _iter_cause_lines(cause)
    yield from (_format_field("note", note) for note in iter_notes(check))
    for name, (reference, candidate) in (check.environment or {}).items():
        yield _format_field("setup", f"{name}: {reference or '-'} against {candidate or '-'}")
    if check.environment is not None:  # in a repeat, the size of a difference is no matter
        yield from _iter_table_lines(check)


def render_text(report: Report) -> str:
    report = redact(report)
    lines = []
    for script, checks in groupby(report.checks, key=lambda check: check.script):
        width = max(len(check.name) for check in report.checks)
        lines += [f"{script}:"] if script else []
        for check in checks:
            lines += [f"{check.name:{width}}  {format_headline(check)}", *_iter_detail_lines(check)]
    if report.outside_writes:
        lines.append("written in the writable directories:")
        lines += [f"  {path}" for path in report.outside_writes]
    lines += [f"not sent: {upload}" for upload in report.blocked_uploads]
    lines += [f"warning: {warning}" for warning in report.warnings]
    return "\n".join(map(escape_unprintable, lines))


class PrintableReport(Report):
    def __str__(self) -> str:
        return render_text(self)


def render_json(report: Report) -> str:
    def without_blanks(items: list[tuple[str, object]]) -> dict[str, object]:
        return {key: value for key, value in items if value is not None and value != ()}

    fields = asdict(redact(report), dict_factory=without_blanks)
    return escape_json(json.dumps({"verdict": report.verdict} | fields))
