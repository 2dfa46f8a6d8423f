"""Explain a divergence between two environments, or between two sets of arguments."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from jaxcheck_runtime.call_stack import get_location_fields
from jaxcheck_runtime.diagnosis.backward_slice import BackwardSlice
from jaxcheck_runtime.diagnosis.change_experiments import ChangeExperiments
from jaxcheck_runtime.diagnosis.delta_debugging import minimize_changes
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RankTrace, Trace
from jaxcheck_runtime.report import Cause
from jaxcheck_runtime.runners.target import RunTarget

_LIKELY_OPTION = re.compile(r"threefry|prng|random|precision|x64|dtype|promotion")
_OPTION_START = re.compile(r"-+[A-Za-z]|[\w.+]+=")


def _group_options(arguments: Sequence[str]) -> list[tuple[str, ...]]:
    """Each option with its values, and each other argument by itself."""
    groups: list[tuple[str, ...]] = []
    for argument in arguments:
        if groups and groups[-1][0].startswith("-") and not _OPTION_START.match(argument):
            groups[-1] += (argument,)
        else:
            groups.append((argument,))
    return groups


def describe_argument_cause(
    experiments: ChangeExperiments, target: RunTarget, base: RunTarget
) -> Cause:
    new, old = _group_options(target.arguments), _group_options(base.arguments)
    edits = []  # a span of `new`, and what the base has in its place
    for tag, i, i_end, j, j_end in SequenceMatcher(None, new, old).get_opcodes():
        if tag != "equal" and i_end - i == j_end - j:
            edits += [(i + k, i + k + 1, [old[j + k]]) for k in range(i_end - i)]
        elif tag != "equal":
            edits.append((i, i_end, old[j:j_end]))

    def undo(subset: list[tuple[int, int, list[tuple[str, ...]]]]) -> RunTarget:
        groups = list(new)
        for start, end, replacement in reversed(subset):
            groups[start:end] = replacement
        return target.replace_arguments([word for group in groups for word in group])

    required = minimize_changes(edits, lambda subset: experiments.matches(undo(subset), base))
    given = shlex.join(word for i, end, _ in required for group in new[i:end] for word in group)
    replaced = shlex.join(word for *_, groups in required for group in groups for word in group)
    check = experiments.judge(undo(required), base)
    proof = f"with only that undone, the runs are {check.verdict}" if check.agrees else None
    return Cause(
        Source.ARGUMENTS,
        f"`{given}` in place of `{replaced}` changes the numbers",
        "if they should agree, look for a seed, a data order or a scale that follows this setting",
        bool(proof),
        proof,
    )


def describe_environment_cause(
    experiments: ChangeExperiments, target: RunTarget, base: RunTarget, short_config: RunConfig
) -> Cause:
    traced_config = replace(short_config, trace_statements=True)
    runs = experiments.run(target, traced_config), experiments.run(base, traced_config)
    ranks = [run.ranks[min(run.ranks)] if run.ranks else RankTrace([]) for run in runs]
    backward_slice = BackwardSlice(*ranks)
    op = backward_slice.op
    location = backward_slice.origin or (op.location if op else None)
    # Two releases may split one function into other ops, which shifts all the later ones.
    op_name = op.name if op and op.location == location else None
    message = "the two environments give other numbers" + (
        f", first in `{op_name}`" if op_name else ""
    )
    advice = "pin the packages that differ, or make the old results again in the new environment"
    proof = "each environment repeats, and the code and the arguments are the same"
    if restored := _find_restoring_option(experiments, target, base, runs):
        name, value, verdict = restored
        message = f"the default of `{name}` changed, and a value first differs"
        advice = f"set {name.upper()}={value} in the environment to get the old numbers"
        proof = f"with only {name} set to {value}, the runs are {verdict}"
    fields = get_location_fields(location)
    return Cause(Source.ENVIRONMENT, message, advice, True, proof, *fields, op_name)


def _find_restoring_option(
    experiments: ChangeExperiments, target: RunTarget, base: RunTarget, runs: tuple[Trace, Trace]
) -> tuple[str, str, str] | None:
    """Try each of JAX's options at the value that it has in the base."""
    current, old = runs[0].jax_options, runs[1].jax_options
    names = [name for name in current if old.get(name, current[name]) != current[name]]
    for name in sorted(names, key=lambda name: not _LIKELY_OPTION.search(name)):
        altered = replace(target, variables=((name.upper(), old[name]),))
        if experiments.matches(altered, base):
            check = experiments.judge(altered, base)
            if check.agrees:
                return name, old[name], check.verdict
    return None
