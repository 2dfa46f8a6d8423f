"""Grain's shuffles, which native code computes from a seed."""

from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.draws.log import DrawLog, find_seed_location
from jaxcheck_runtime.probe.import_hooks import hook_function
from jaxcheck_runtime.probe.patching import Function
from jaxcheck_runtime.protocol.draws import ORDER, Draw
from jaxcheck_runtime.protocol.source_location import SourceLocation


def install(log: DrawLog) -> None:
    default_seed_location: SourceLocation | None = None

    def set_default_seed(original: Function, /, *args: Any, **kwargs: Any) -> Any:
        nonlocal default_seed_location
        default_seed_location = find_seed_location()
        return original(*args, **kwargs)

    def shuffle(original: Function, dataset: Any, /, seed: int | None = None) -> Any:
        shuffled = original(dataset, seed)
        if location := call_stack.find_user_location():
            seed_location = default_seed_location if seed is None else location
            draw = Draw(location, "shuffle", ORDER, str(shuffled._seed), seed_location)
            if log.add(draw._replace(is_in_loader=True)):
                return original(dataset, shuffled._seed ^ 1 << 30)
        return shuffled

    hook_function("grain", "MapDataset.seed", set_default_seed)
    hook_function("grain", "MapDataset.shuffle", shuffle)
