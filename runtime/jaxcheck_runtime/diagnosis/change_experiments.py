"""Compare two versions of a target: in full for a verdict, and briefly during a search."""

from dataclasses import replace

from jaxcheck_runtime.comparison.alignment import Strictness
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.comparison.precision import get_perturbation
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RESULT_ROLES, RunFlag, Trace
from jaxcheck_runtime.report import DIFF, Check, Verdict
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner
from jaxcheck_runtime.runners.target import RunTarget

_EXTRA_STEP_COUNT = 2  # after the first difference


def compare_versions(first: Trace, second: Trace, *controls: tuple[Trace, Trace]) -> Check:
    check = compare_traces(DIFF, first, second, Strictness.REFACTORED, controls)
    if check.verdict is Verdict.CLOSE and "precision" in (check.environment or {}):
        reason = "the two versions compute in different precisions"
        return replace(check, verdict=Verdict.DIVERGED, reason=reason)
    return check


class ChangeExperiments:
    """A search looks for the divergence that `judge` last found."""

    def __init__(self, runner: SubprocessRunner, run_config: RunConfig) -> None:
        self._runner = runner
        self._whole_config = self._search_config = replace(run_config, is_rerun=True)
        self._traces: dict[tuple[RunTarget, RunConfig], Trace] = {}
        self._controls: tuple[tuple[Trace, Trace], ...] = ()

    def run(self, target: RunTarget, run_config: RunConfig) -> Trace:
        if (target, run_config) not in self._traces:
            trace = replace(self._runner, target=target).run("comparing versions", run_config)
            self._traces[target, run_config] = trace
        return self._traces[target, run_config]

    def judge(self, target: RunTarget, base: RunTarget, plain: Check | None = None) -> Check:
        """`plain` is the comparison of their unaltered runs, if those have been made."""
        if plain is None:
            runner = replace(self._runner, target=target)
            runs = runner.run_twice("confirming", self._whole_config, second_target=base)
            plain = compare_versions(*runs)
        if plain.verdict is not Verdict.DIVERGED:
            return plain
        divergence = plain.first_divergence
        if divergence and divergence.role not in RESULT_ROLES:
            check = self._compare_anchored(target, base, divergence.step)
            # Its own assertions can fail a script whose weights are held still.
            if check.verdict not in (Verdict.IDENTICAL, Verdict.FAILED):
                return check
        self._search_config, self._controls = self._whole_config, ()
        return plain

    def _compare_anchored(self, target: RunTarget, base: RunTarget, first_step: int) -> Check:
        """A real change may act long after rounding did, so `close` must cover the whole run."""
        from jaxcheck_runtime.comparison.tolerance import PERSISTENCE_STEP_COUNT  # imports NumPy

        whole_config = replace(
            self._whole_config,
            anchor_weights=True,
            record_samples=True,
            fix_durations=True,
            stop_at_divergence=False,
        )
        state_config = replace(whole_config, record_results=False)
        short_config = limit_steps(state_config, first_step + _EXTRA_STEP_COUNT)
        check = self._compare_with_control(target, base, short_config)
        if check.agrees or RunFlag.MULTI_STAGE in self.run(target, short_config).flags:
            check = self._compare_with_control(target, base, whole_config)
            divergence = check.first_divergence
            is_multi_stage = RunFlag.MULTI_STAGE in self.run(target, whole_config).flags
            if divergence and divergence.role not in RESULT_ROLES and not is_multi_stage:
                step_count = max(divergence.step + _EXTRA_STEP_COUNT, PERSISTENCE_STEP_COUNT)
                self._search_config = limit_steps(state_config, step_count)
        return check

    def _compare_with_control(
        self, target: RunTarget, base: RunTarget, run_config: RunConfig
    ) -> Check:
        first, second = self.run(target, run_config), self.run(base, run_config)
        control = self.run(target, replace(run_config, perturbation=get_perturbation(first)))
        self._search_config = run_config
        self._controls = () if control.failure or control.probe_error else ((first, control),)
        return compare_versions(first, second, *self._controls)

    def matches(self, target: RunTarget, base: RunTarget) -> bool | None:
        """None if one of them does not run."""
        runs = (self.run(side, self._search_config) for side in (target, base))
        check = compare_versions(next(runs), next(runs), *self._controls)
        return check.agrees if check.agrees or check.verdict is Verdict.DIVERGED else None


def limit_steps(run_config: RunConfig, step_count: int) -> RunConfig:
    return replace(run_config, steps=min(step_count, run_config.steps or step_count))
