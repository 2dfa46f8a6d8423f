"""A runtime report as one self-contained HTML page, with no script in it."""

import linecache
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path

from jaxcheck.reports.checks import format_headline, format_location, format_metrics, iter_notes
from jaxcheck.reports.redaction import redact
from jaxcheck_runtime.protocol.notebook import parse_notebook
from jaxcheck_runtime.protocol.trace import Failure, Role
from jaxcheck_runtime.report import Cause, Check, Difference, Report

_CONTEXT_LINES = 3
_MAX_COLUMNS = 40
_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
section { border-top: 1px solid #8885; margin-top: 1.5rem }
h2 { font-size: 1.15rem } h3 { font-size: 1rem; margin-bottom: .3rem }
p { margin: .4rem 0; overflow-wrap: anywhere }
pre { background: #8882; padding: .6rem .8rem; border-radius: 6px; overflow-x: auto }
mark { background: #f5b94255; color: inherit; font-weight: 600 }
.verdict { padding: .1em .55em; border-radius: 6px; color: #fff; background: #666 }
.identical, .distinct { background: #1a7f37 } .close { background: #1b64b0 }
.diverged, .duplicated { background: #c0262d } .failed, .inconclusive { background: #9a6200 }
.map { overflow-x: auto }
table { border-spacing: 2px; font-size: .85rem }
th { font-weight: 500; text-align: left; padding-right: .8rem; overflow-wrap: anywhere }
th small { opacity: .65 }
td { padding: .1rem .6rem; min-width: 3.6rem; text-align: center; background: #8881 }
td[title] { color: #111; font-variant-numeric: tabular-nums }
"""
_LEGEND = (
    "Relative error by step. An empty cell has no differing bit, blue is within rounding, and "
    "red is beyond it. Point at a cell for more."
)


def _render_tag(name: str, text: object, attributes: str = "") -> str:
    return f"<{name}{attributes}>{escape(str(text))}</{name}>"


def _render_badge(verdict: str) -> str:
    return _render_tag("span", verdict, f' class="verdict {verdict}"')


def _read_context(item: Cause | Failure) -> dict[int, str]:
    """The lines around its own, unless the code that it quotes is of another revision."""
    if not (item.path and item.line and item.code):
        return {}
    lines = linecache.getlines(item.path)
    if item.cell:
        cells = parse_notebook(Path(item.path).read_bytes()) if lines else []
        lines = next((cell.source.split("\n") for cell in cells if cell.number == item.cell), [])
    context = redact({n: x for n, x in enumerate(lines, 1) if abs(n - item.line) <= _CONTEXT_LINES})
    return context if item.code.removesuffix(" ...") in context.get(item.line, "") else {}


def _render_source(item: Cause | Failure) -> Iterator[str]:
    if item.path:
        yield f"<p>{_render_tag('code', format_location(item))}</p>"
    if item.line and item.code:
        lines = (
            _render_tag("mark" if number == item.line else "span", f"{number:4}  {text.rstrip()}")
            for number, text in (_read_context(item) or {item.line: item.code}).items()
        )
        yield "<pre>" + "\n".join(lines) + "</pre>"


def _render_cell(difference: Difference | None) -> str:
    if difference is None:
        return "<td></td>"
    share, ulps, error = format_metrics(difference)
    # From pale at 1e-8 to strong at 1.
    strength = min(1, max(0, 1 + math.log10(difference.relative_error or 1e-8) / 8)) if error else 1
    colour = f"hsl({210 if difference.is_rounding else 2} 80% {92 - 24 * strength:.0f}%)"
    title = f"{share} of elements differ, by up to {ulps} ULPs" if share else "the bits differ"
    return _render_tag(
        "td", error or "differs", f' style="background:{colour}" title="{escape(title)}"'
    )


def _render_error_map(check: Check) -> Iterator[str]:
    rows: dict[tuple[int, str, str], dict[int, Difference]] = defaultdict(dict)
    for difference in sorted(
        check.differences, key=lambda x: (not x.is_rounding, x.relative_error or 0)
    ):
        rows[difference.rank, difference.role, difference.tensor][difference.step] = (
            difference  # the worst comes last
        )
    first = max(1, min(difference.step for difference in check.differences) - 2)
    steps = range(first, min(max(check.steps or 1, 1), first + _MAX_COLUMNS - 1) + 1)
    yield _render_tag("p", _LEGEND)
    yield '<div class="map"><table><tr><th>tensor</th>'
    yield from (_render_tag("th", f"step {step}") for step in steps)
    yield "</tr>"
    in_order = dict.fromkeys(
        (difference.rank, difference.role, difference.tensor) for difference in check.differences
    )
    for rank, role, tensor in sorted(in_order, key=lambda x: (x[0], list(Role).index(Role(x[1])))):
        kind = f"{role}, rank {rank}" if (check.ranks or 0) > 1 else role
        cells = "".join(_render_cell(rows[rank, role, tensor].get(step)) for step in steps)
        yield f"<tr><th>{_render_tag('code', tensor)} {_render_tag('small', kind)}</th>{cells}</tr>"
    yield "</table></div>"


def _render_section(check: Check) -> Iterator[str]:
    title = f"{check.script}: {check.name}" if check.script else check.name
    yield f"<section><h2>{escape(title)} {_render_badge(check.verdict)}</h2>"
    yield _render_tag("p", format_headline(check))
    excerpts = check.first_divergence.excerpts if check.first_divergence else ()
    yield from (_render_tag("pre", excerpt) for excerpt in excerpts if all(excerpts))
    if check.error:
        yield from _render_source(check.error)
        yield from [_render_tag("pre", check.error.output)] if check.error.output else []
    for cause in check.causes:
        yield _render_tag("h3", f"Cause: {cause.message} [{cause.source}]")
        yield from _render_source(cause)
        yield _render_tag("p", f"Fix: {cause.help}")
        yield _render_tag("p", f"Proof: {cause.proof or 'none'}")
    yield from (_render_tag("p", f"Note: {note}") for note in iter_notes(check))
    changes = (check.environment or {}).items()
    yield from _render_list(
        "Setup",
        [f"{name}: {reference} against {candidate}" for name, (reference, candidate) in changes],
    )
    yield from _render_error_map(check) if check.differences else ()
    if setup := [f"{name}: {value}" for name, value in (check.setup or {}).items()]:
        items = "".join(_render_tag("li", item) for item in setup)
        summary = _render_tag("summary", "Versions, hardware and precision")
        yield f"<details>{summary}<ul>{items}</ul></details>"
    yield "</section>"


def _render_list(title: str, items: Iterable[str]) -> Iterator[str]:
    if entries := "".join(_render_tag("li", item) for item in items):
        yield f"{_render_tag('h3', title)}<ul>{entries}</ul>"


def is_html_report(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(1024)
    return head.startswith(b"<!doctype html>") and b"<title>jaxcheck: " in head


def render_html(report: Report) -> str:
    report = redact(report)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; '
            "style-src 'unsafe-inline'\">",
            f"<title>jaxcheck: {report.verdict}</title><style>{_STYLE}</style>",
            f"<body><h1>jaxcheck {_render_badge(report.verdict)}</h1>",
            *(part for check in report.checks for part in _render_section(check)),
            *_render_list("Written in the writable directories", report.outside_writes),
            *_render_list("Not sent", report.blocked_uploads),
            *_render_list("Warnings", report.warnings),
            "</body></html>\n",
        ]
    )
