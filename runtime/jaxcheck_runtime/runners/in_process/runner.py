"""Run a single step as often as a check asks, and report on it as on a script."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from jaxcheck_runtime.introspection import platform_info
from jaxcheck_runtime.introspection.host_tensors import is_jax_array, is_torch_tensor
from jaxcheck_runtime.probe import patching, statement_tracer
from jaxcheck_runtime.probe.event_sink import InMemoryEventSink
from jaxcheck_runtime.probe.nondeterminism import clock, directory_order, os_entropy
from jaxcheck_runtime.protocol import event_log
from jaxcheck_runtime.protocol.overrides import STREAMS, Source
from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.protocol.trace import RankTrace, RunFlag, Trace
from jaxcheck_runtime.runners import failures
from jaxcheck_runtime.runners.in_process import rng_state, state_snapshot
from jaxcheck_runtime.runners.in_process.step_function import Devices, StepFunction


class InProcessRunner:
    def __init__(self, call: StepFunction) -> None:
        self._call = call
        tensors = [tensor for _, tensor in call.tensors]
        self._uses_torch = any(map(is_torch_tensor, tensors)) if tensors else "torch" in sys.modules
        self._uses_jax = any(map(is_jax_array, tensors)) if tensors else "jax" in sys.modules
        cpus = accelerators = Devices("cpu", None)
        if self._uses_jax:
            from jaxcheck_runtime.introspection import jax_settings

            cpus = Devices("cpu", sys.modules["jax"].local_devices(backend="cpu")[0])
            accelerators = Devices("cpu", jax_settings.find_accelerator() or cpus.jax)
        if self._uses_torch:
            from jaxcheck_runtime.introspection import torch_settings

            accelerators = accelerators._replace(torch=torch_settings.find_accelerator() or "cpu")
        self._cpus, self.accelerators = cpus, accelerators if accelerators != cpus else None

    def run_twice(
        self,
        purpose: str,
        run_config: RunConfig,
        variants: tuple[int, int] = (0, 1),
        sequential: bool = False,
    ) -> tuple[Trace, Trace]:
        first, second = (
            self.run(purpose, replace(run_config, variant=variant)) for variant in variants
        )
        return first, second

    def run(self, purpose: str, run_config: RunConfig) -> Trace:
        devices = self._cpus if run_config.hide_accelerator else self.accelerators or self._cpus
        event_sink, record_samples = InMemoryEventSink(run_config), run_config.record_samples
        trace = Trace(environment=_format_values(platform_info.describe_platform()))
        if self.accelerators:
            trace.flags.add(RunFlag.ACCELERATOR_FOUND)
        with self._call.copy_to(devices) as step:
            before, _ = state_snapshot.take_snapshot(step.get_state(), record_samples)
            with self._configure_frameworks(event_sink, devices, trace), _instrument(event_sink):
                try:
                    returned = step.call()
                except Exception:
                    trace.failure = failures.describe_crash(1, traceback.format_exc())
                    return trace
            after, state_devices = state_snapshot.take_snapshot(step.get_state(), record_samples)
        results, result_devices = state_snapshot.take_snapshot({"result": returned}, record_samples)
        trace.devices = state_devices | result_devices
        rank = RankTrace(
            [
                [
                    *state_snapshot.iter_changes(before, after),
                    *state_snapshot.iter_results(before, results),
                ]
            ]
        )
        event_log.apply_events(event_sink.events, event_log.ProcessLog(rank), trace)
        trace.ranks = {0: rank} if rank.steps[0] else {}
        return trace

    @contextmanager
    def _configure_frameworks(
        self, event_sink: InMemoryEventSink, devices: Devices, trace: Trace
    ) -> Iterator[None]:
        with ExitStack() as stack:
            if self._uses_jax:
                from jaxcheck_runtime.introspection import jax_settings

                jax = sys.modules["jax"]
                # A value that tracing froze would be the same in every run but another process's.
                jax.clear_caches()
                stack.callback(jax.clear_caches)
                stack.enter_context(jax.default_device(devices.jax))
                if event_sink.run_config.has_override(Source.PRECISION):
                    stack.enter_context(jax.default_matmul_precision("highest"))
                trace.environment |= _format_values(jax_settings.describe_settings())
            if self._uses_torch:
                from jaxcheck_runtime.introspection import torch_settings
                from jaxcheck_runtime.probe.pytorch import dispatch_modes, overrides

                stack.enter_context(overrides.apply_overrides(event_sink.run_config))
                trace.environment |= _format_values(torch_settings.describe_settings())
                dispatch_modes.enter_configured_modes(event_sink, stack)
            yield


@contextmanager
def _instrument(event_sink: InMemoryEventSink) -> Iterator[None]:
    run_config = event_sink.run_config
    with rng_state.isolate_streams(event_sink) as streams, patching.scoped_patches():
        for source in (clock, os_entropy, directory_order):
            source.install(event_sink)
        if run_config.trace_statements or any(map(run_config.has_override, STREAMS)):
            statement_tracer.install(event_sink, streams, owns_process=False)
        try:
            yield
        finally:
            for action in event_sink.finalizers:
                action()
            streams.attribute_draws_to(None)


def _format_values(settings: dict[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in settings.items()}
