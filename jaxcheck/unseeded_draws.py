"""Ask lint for the unseeded draws of a script, for a run that did not reach its end."""

import importlib.util
from pathlib import Path

from jaxcheck_runtime.protocol.notebook import parse_notebook
from jaxcheck_runtime.protocol.overrides import Override, Source
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import Trace

_STREAM_SOURCES = {
    "torch": Source.TORCH_RNG,
    "numpy": Source.NUMPY_RNG,
    "random": Source.PYTHON_RNG,
}


def find_unseeded_draws(trace: Trace) -> list[Override]:
    if not importlib.util.find_spec("msgspec"):  # the runtime also works without lint's libraries
        return []
    from jaxcheck.lint_runner import run_lint

    scripts = [Path(path) for path in sorted(trace.main_files) if Path(path).is_file()]
    result = run_lint(scripts, use_baseline=False, use_cache=False, follow_calls=True)
    draws = []
    for finding in result.findings:
        path, cell, line = finding.location.path, finding.location.cell, finding.location.line
        if cell:
            cells = parse_notebook(Path(path).read_bytes())
            line += next(item.line_offset for item in cells if item.number == cell)
        location = SourceLocation(str(path), line)
        if finding.severity == "note" or location.path not in trace.user_files:
            continue
        if finding.rule == "missing-seed" and finding.details.get("stream") in _STREAM_SOURCES:
            draws.append(Override(_STREAM_SOURCES[finding.details["stream"]], location))
        elif finding.rule == "unseeded-generator":
            draws.append(Override(Source.OS_ENTROPY, location))
    return draws
