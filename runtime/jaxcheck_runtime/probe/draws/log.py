"""What the hooks of all libraries share."""

import sys
import threading
from collections.abc import Callable
from hashlib import blake2b
from os import getpid
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.recorder import Recorder
from jaxcheck_runtime.protocol.draws import Draw
from jaxcheck_runtime.protocol.source_location import SourceLocation


def compute_digest(content: bytes) -> str:
    return blake2b(content, digest_size=8).hexdigest()


def find_seed_location() -> SourceLocation | None:
    """The user's line that gives the seed, which may be the call of a helper such as `set_seed`."""
    if not call_stack.find_user_location():
        return None
    frame = next(call_stack.iter_user_frames())
    while "seed" in frame.f_code.co_name and frame.f_code.co_argcount and frame.f_back:
        if call_stack.is_library(frame.f_back.f_code.co_filename):
            break
        frame = frame.f_back
    return call_stack.get_frame_location(frame)


def _is_in_loader() -> bool:
    data = sys.modules.get("torch.utils.data")
    paths = (frame.f_code.co_filename for frame in call_stack.iter_frames())
    return bool(data) and any("/torch/utils/data/dataloader.py" in path for path in paths)


class DrawLog(threading.local):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._is_drawing = False  # one method of a generator may call another

    def add(self, draw: Draw) -> bool:
        """Returns whether the draw is to be altered."""
        recorder = self._recorder
        draw = draw._replace(
            is_in_loader=draw.is_in_loader or _is_in_loader(),
            update_count=recorder.update_count,
            process=getpid(),
            rank=recorder.rank,
        )
        recorder.emit_event("draw", *draw)
        return draw.call_site in recorder.run_config.altered_draws

    def draw_from_stream(
        self,
        function: str,
        kind: str,
        seed_location: SourceLocation | None,
        call: Callable[[], Any],
        get_state: Callable[[], Any],
        set_state: Callable[[Any], object],
        serialize: Callable[[Any], bytes],
    ) -> Any:
        if self._is_drawing or not (location := call_stack.find_user_location()):
            return call()
        self._is_drawing = True
        try:
            digest = compute_digest(serialize(get_state()))
            is_altered = self.add(Draw(location, function, kind, digest, seed_location))
            result = call()
            if is_altered:  # later draws must stay as they were
                state, result = get_state(), call()
                set_state(state)
            return result
        finally:
            self._is_drawing = False
