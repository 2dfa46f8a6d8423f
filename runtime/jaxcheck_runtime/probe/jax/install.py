"""Instrument JAX."""

import functools
import sys
from dataclasses import replace
from typing import Any

import jax

from jaxcheck_runtime.introspection import jax_settings
from jaxcheck_runtime.introspection.device_tensors import is_summarizing
from jaxcheck_runtime.probe.draws.log import DrawLog
from jaxcheck_runtime.probe.jax import internals
from jaxcheck_runtime.probe.jax.draws import KeyDraws
from jaxcheck_runtime.probe.jax.jaxpr_analysis import (
    ProgramInfo,
    analyze_program,
    describe_eager_call,
    is_key,
)
from jaxcheck_runtime.probe.jax.outputs import OutputCollector
from jaxcheck_runtime.probe.jax.step_detector import StepDetector
from jaxcheck_runtime.probe.patching import Function, wrap_attribute
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.probe.state.outputs import record_evaluation
from jaxcheck_runtime.protocol.trace import RunFlag

_MATMUL_FLAGS = {"gpu": RunFlag.TF32, "tpu": RunFlag.HALF_PRECISION}


def install(recorder: Recorder) -> None:
    steps, results = StepDetector(recorder), OutputCollector(recorder)
    before, after = recorder.abort_on_error(steps.before), recorder.abort_on_error(steps.after)
    on_result = recorder.abort_on_error(results.add)
    on_evaluation = recorder.abort_on_error(record_evaluation)
    recorder.training_predictors.append(lambda: "optax" in sys.modules)
    eager_depth = [0]

    def execute(program: ProgramInfo, arguments: list[Any], run: Function) -> Any:
        if is_summarizing():
            return run(arguments)
        for precision_flag in program.precision_flags:
            recorder.emit_event_once("flag", precision_flag)
        if program.has_default_matmul and (flag := _MATMUL_FLAGS.get(jax.default_backend())):
            recorder.emit_event_once("flag", flag)
        if eager_depth[0]:
            return run(arguments)
        if program.differentiates or program.is_user_function:
            recorder.start_computing()
        if program.differentiates:
            recorder.emit_event_once("flag", RunFlag.COMPILED)
            outputs = run(before(program, arguments))
            after(program, arguments, outputs)
        else:
            outputs = run(arguments)
            if not recorder.is_training:
                on_result(program, arguments, outputs)
            if program.is_user_function:
                # A key that nothing draws from is no result.
                on_evaluation(recorder, program.name, [x for x in outputs if not is_key(x)])
        return outputs

    records_draws, key_draws = recorder.run_config.record_draws, KeyDraws(DrawLog(recorder))

    def execute_and_record_draws(program: ProgramInfo, arguments: list[Any], run: Function) -> Any:
        def run_with_keys(values: list[Any]) -> Any:
            is_in_gradient = program.differentiates or bool(eager_depth[0])
            origin = key_draws.find_origin(values)  # now, since they may be donated
            outputs = run(
                recorder.abort_on_error(key_draws.before)(program, values, is_in_gradient)
            )
            key_draws.after(outputs, origin)
            return outputs

        return execute(program, arguments, run_with_keys)

    def must_intercept(program: ProgramInfo) -> bool:
        is_evaluation = program.is_user_function and recorder.records_results
        return program.differentiates or is_evaluation or records_draws or not recorder.is_training

    internals.intercept_executions(
        recorder.abort_on_error(functools.partial(analyze_program, finds_key_uses=records_draws)),
        execute_and_record_draws if records_draws else execute,
        must_intercept,
    )

    def run_eager_gradient(
        function: Function,
        argnums: Any,
        args: Any,
        kwargs: Any,
        run: Function,
        get_results: Function,
        returns_gradients: bool,
    ) -> Any:
        """A gradient outside `jit` is a great many small programs, which count as one."""
        if eager_depth[0] or not internals.is_eager():
            return run(*args)
        program, arguments = recorder.abort_on_error(describe_eager_call)(
            function, argnums, args, kwargs
        )
        program = replace(program, returns_gradients=returns_gradients)
        recorder.start_computing()
        replacements = {
            id(old): new
            for old, new in zip(arguments, before(program, arguments), strict=True)
            if old is not new
        }
        if replacements:
            args = jax.tree.map(lambda leaf: replacements.get(id(leaf), leaf), args)
        eager_depth[0] += 1
        try:
            outcome = run(*args)
        finally:
            eager_depth[0] -= 1
        after(program, arguments, jax.tree.leaves(get_results(outcome)))
        return outcome

    @wrap_attribute(internals.api, "value_and_grad")  # `jax.grad` calls this too
    def value_and_grad(
        original: Function, fun: Any, argnums: Any = 0, *rest: Any, **options: Any
    ) -> Any:
        differentiated = original(fun, argnums, *rest, **options)

        @functools.wraps(differentiated)
        def call(*args: Any, **kwargs: Any) -> Any:
            run = functools.partial(differentiated, **kwargs)
            return run_eager_gradient(
                fun, argnums, args, kwargs, run, lambda pair: pair[::-1], True
            )

        return call

    @wrap_attribute(jax, "vjp")
    def vjp(original: Function, fun: Any, *primals: Any, **options: Any) -> Any:
        def run(values: Any) -> Any:
            return original(fun, *values, **options)

        return run_eager_gradient(fun, 0, (primals,), {}, run, lambda pair: pair[0], False)

    jax.value_and_grad = internals.api.value_and_grad
    recorder.on_exit += [steps.finish, results.finish]
    recorder.on_mark += [steps.on_mark, results.flush]
    recorder.rank_readers.append(internals.get_rank)
    recorder.environment_readers.append(
        lambda: jax_settings.describe_settings() if internals.is_in_use() else {}
    )
    if internals.has_accelerator_plugin():
        recorder.emit_event("flag", RunFlag.ACCELERATOR_BUILD)

    def record_accelerator() -> None:
        if internals.is_in_use() and jax_settings.find_accelerator():
            recorder.emit_event("flag", RunFlag.ACCELERATOR_FOUND)

    recorder.finalizers.append(record_accelerator)
    recorder.finalizers.append(
        lambda: recorder.emit_event("jax-options", jax_settings.get_options())
    )
