"""Check that the seed reaches everything random, and that no draw repeats."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from jaxcheck_runtime.call_stack import format_location
from jaxcheck_runtime.checks.coverage import report_nan_weights
from jaxcheck_runtime.checks.repeat import check_repeat
from jaxcheck_runtime.comparison.comparator import compare_traces
from jaxcheck_runtime.diagnosis import messages
from jaxcheck_runtime.diagnosis.minimize import minimize_candidates
from jaxcheck_runtime.protocol.draws import DROPOUT, ORDER, Draw
from jaxcheck_runtime.protocol.overrides import Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.source_location import SourceLocation
from jaxcheck_runtime.protocol.trace import Role, Trace
from jaxcheck_runtime.report import CPU_REPEAT, SEEDS, Cause, Check, Verdict
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner

PLACEHOLDER = "{seed}"
# Not 0, which `if seed:` skips, and not adjacent, since a worker's seed is often the seed plus one.
_SEED_VALUES = (1009, 70_001)
_DrawsBySite = dict[str, list[Draw]]


def _with_seed(runner: SubprocessRunner, seed: int) -> SubprocessRunner:
    command = tuple(argument.replace(PLACEHOLDER, str(seed)) for argument in runner.target.command)
    return replace(runner, target=replace(runner.target, command=command))


def check_seeds(runner: SubprocessRunner, requested_config: RunConfig) -> list[Check]:
    has_seed = any(PLACEHOLDER in argument for argument in runner.target.command)
    first_runner, second_runner = (_with_seed(runner, seed) for seed in _SEED_VALUES)
    plain_config = replace(requested_config, record_results=False)
    run_config = replace(plain_config, record_draws=True)
    first, repeated = first_runner.run_twice(CPU_REPEAT, run_config)
    check = replace(compare_traces(SEEDS, first, repeated), differences=())
    if check.verdict is Verdict.DIVERGED:
        reason = (
            "the script does not repeat with one seed, so variation between seeds proves nothing"
        )
        repeat = check_repeat(CPU_REPEAT, first_runner, plain_config, (first, repeated))
        return [Check(SEEDS, Verdict.INCONCLUSIVE, reason=reason), repeat]
    if check.verdict is not Verdict.IDENTICAL:
        return [check]
    if not first.has_steps:
        return [Check(SEEDS, Verdict.INCONCLUSIVE, reason="no training step was recognised")]
    analyzer = _DrawAnalyzer(first_runner, run_config, first)
    causes = [*analyzer.iter_repeats(), *analyzer.iter_shared_draws()]
    notes = [f"without {PLACEHOLDER} in the arguments, only repeats and ranks are checked"]
    if has_seed:
        second = second_runner.run("with another seed", run_config)
        between_seeds = compare_traces(SEEDS, first, second)
        if between_seeds.verdict not in (Verdict.IDENTICAL, Verdict.DIVERGED):
            return [between_seeds]
        causes = [*analyzer.iter_invariant_draws(second), *causes]
        notes = list(_describe_varying_draws(first, repeated, second))
        if not causes and _has_equal_batches(first, second):
            notes.append(
                "both seeds get the same batches: the data is not shuffled, or is shuffled by "
                "native code that is not followed, such as tf.data"
            )
        if between_seeds.verdict is Verdict.IDENTICAL and not causes:
            reason = (
                "both seeds train identically, and no random draw was seen to reach the training"
            )
            return [Check(SEEDS, Verdict.INCONCLUSIVE, reason=reason)]
    check = replace(check, verdict=Verdict.DISTINCT, notes=tuple(notes))
    if not causes:
        return [report_nan_weights(check, requested_config, first)]
    unique_causes = {(cause.source, cause.path, cause.line): cause for cause in causes}
    return [replace(check, verdict=Verdict.DUPLICATED, causes=tuple(unique_causes.values()))]


def _group_by_site(draws: Iterable[Draw]) -> _DrawsBySite:
    sites = defaultdict(list)
    for draw in draws:
        sites[draw.call_site].append(draw)
    return sites


def _is_recurring(draws: list[Draw]) -> bool:
    """A draw that is made only before the training is an initialization, a split or a table."""
    return any(draw.update_count or draw.is_in_loader or draw.is_in_gradient for draw in draws)


def _find_invariant_sites(first: Trace, second: Trace) -> _DrawsBySite:
    """The sites at which any draw under one seed is also made under the other."""
    other_digests = {(draw.call_site, draw.digest) for draw in second.draws}
    return _group_by_site(
        draw for draw in first.draws if (draw.call_site, draw.digest) in other_digests
    )


def _describe_varying_draws(first: Trace, repeated: Trace, second: Trace) -> Iterator[str]:
    invariant_sites = _find_invariant_sites(first, second)
    locations: dict[str, SourceLocation] = {}
    for site, draws in _find_invariant_sites(first, repeated).items():  # not a temporary name
        subject = "data order" if draws[0].kind == ORDER else "noise"
        subject = subject if _is_recurring(draws) else "set-up, such as the initial weights"
        if site not in invariant_sites:
            locations.setdefault(subject, draws[0].location)
    for subject, location in locations.items():
        yield f"follows the seed: {subject}, at {format_location(location)}"


def _has_equal_batches(first: Trace, second: Trace) -> bool:
    """In the second step, whose inputs hold no weights. A key is an input too, but a small one."""
    logs = [trace.ranks[min(trace.ranks)].steps for trace in (first, second)]
    left, right = (
        [
            x.digest
            for step in islice(log, 1, 2)
            for x in step
            if x.role == Role.INPUT and x.size > 2
        ]
        for log in logs
    )
    return bool(left) and left == right


def _get_initial_digests(trace: Trace) -> dict[str, str]:
    first_step = trace.ranks[min(trace.ranks)].steps[0] if trace.ranks else ()
    return {entry.name: entry.digest for entry in first_step if entry.role == Role.INITIAL}


class _DrawAnalyzer:
    """A draw is a defect only if it reaches the training, which a rerun with it altered shows."""

    def __init__(self, runner: SubprocessRunner, run_config: RunConfig, trace: Trace) -> None:
        self._runner, self._run_config, self._trace = runner, run_config, trace
        self._altered_traces: dict[RunConfig, Trace] = {}

    def _run_altered(self, sites: list[str], step_count: int) -> Trace:
        run_config = replace(
            self._run_config, altered_draws=tuple(sorted(sites)), steps=step_count, max_seconds=None
        )
        if run_config not in self._altered_traces:
            self._altered_traces[run_config] = self._runner.run("altering draws", run_config)
        return self._altered_traces[run_config]

    def _iter_effective(
        self, sites: _DrawsBySite, has_effect: Callable[[list[str]], bool]
    ) -> Iterator[Draw]:
        """One effective draw for each seed location."""
        remaining = list(sites)
        while remaining and has_effect(remaining):
            draw = sites[minimize_candidates(remaining, has_effect)[0]][0]
            yield draw
            origin = draw.seed_location or draw.location
            remaining = [
                site
                for site in remaining
                if (sites[site][0].seed_location or sites[site][0].location) != origin
            ]

    def _iter_reaching_training(self, sites: _DrawsBySite) -> Iterator[tuple[Draw, str]]:
        in_gradient = {site: draws for site, draws in sites.items() if draws[0].is_in_gradient}
        yield from (
            (draws[0], "the step's own key gives these numbers") for draws in in_gradient.values()
        )
        others = {site: draws for site, draws in sites.items() if site not in in_gradient}
        first_updates = [draws[0].update_count for draws in others.values()]
        step_count = min(max(first_updates, default=0) + 3, self._trace.steps)

        def changes_training(subset: list[str]) -> bool:
            altered = self._run_altered(subset, step_count)
            return compare_traces("", self._trace, altered).verdict is Verdict.DIVERGED

        for draw in self._iter_effective(others, changes_training):
            yield (
                draw,
                f"other numbers at {format_location(draw.location)} alone change the training",
            )

    def iter_invariant_draws(self, second: Trace) -> Iterator[Cause]:
        sites = _find_invariant_sites(self._trace, second)
        initial, other_initial = _get_initial_digests(self._trace), _get_initial_digests(second)
        invariant_weights = [
            name for name, digest in initial.items() if other_initial.get(name) == digest
        ]

        def changes_weights(subset: list[str]) -> bool:
            altered = _get_initial_digests(self._run_altered(subset, 1))
            return any(
                altered.get(name, initial[name]) != initial[name] for name in invariant_weights
            )

        setup = {site: draws for site, draws in sites.items() if not _is_recurring(draws)}
        for draw in self._iter_effective(setup if invariant_weights else {}, changes_weights):
            proof = (
                f"both seeds give the weights that are drawn at {format_location(draw.location)}"
            )
            yield messages.describe_cause(
                Source.SEED_INVARIANT_INIT, draw.seed_location or draw.location, proof
            )
        for is_order, source in (
            (True, Source.SEED_INVARIANT_DATA_ORDER),
            (False, Source.SEED_INVARIANT_NOISE),
        ):
            recurring = {
                site: draws
                for site, draws in sites.items()
                if site not in setup and (draws[0].kind == ORDER) == is_order
            }
            for draw, proof in self._iter_reaching_training(recurring):
                yield messages.describe_cause(
                    source,
                    draw.seed_location or draw.location,
                    f"both seeds draw the same; {proof}",
                )

    def _find_duplicates(
        self, get_group: Callable[[Draw], object], get_occasion: Callable[[Draw], object]
    ) -> _DrawsBySite:
        """Draws from one state, at one site and in one group, but on different occasions."""
        first_occasions: dict[object, object] = {}
        return _group_by_site(
            draw
            for draw in self._trace.draws
            if _is_recurring([draw])
            and first_occasions.setdefault(
                (draw.call_site, draw.digest, get_group(draw)), get_occasion(draw)
            )
            != get_occasion(draw)
        )

    def iter_repeats(self) -> Iterator[Cause]:
        # Each worker of a loader is a process, and so is each epoch of a worker.
        sites = self._find_duplicates(
            lambda draw: draw.rank, lambda draw: (draw.process, draw.update_count)
        )
        for draw, proof in self._iter_reaching_training(sites):
            location = draw.location if draw.is_in_gradient else draw.seed_location or draw.location
            proof = f"an earlier draw recurs after {draw.update_count} updates; {proof}"
            yield messages.describe_cause(Source.REPEATED_STREAM, location, proof)

    def iter_shared_draws(self) -> Iterator[Cause]:
        sites = self._find_duplicates(lambda draw: draw.rank is None, lambda draw: draw.rank)
        sites |= _group_by_site(
            draw for draw in self._trace.draws if draw.is_replicated and draw.is_in_gradient
        )
        # One shuffle is meant to be shared, and then sharded.
        sites = {
            site: draws for site, draws in sites.items() if draws[0].kind not in (ORDER, DROPOUT)
        }
        for draw, proof in self._iter_reaching_training(sites):
            location = draw.location if draw.is_replicated else draw.seed_location or draw.location
            yield messages.describe_cause(
                Source.SHARED_RANK_SEED, location, f"two of them draw the same; {proof}"
            )
