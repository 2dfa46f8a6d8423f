"""Time commands in turn, so that a busy machine slows them all alike."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

Command = Sequence[str | Path]


def median_seconds(
    commands: Mapping[str, Command],
    folder: Path,
    rounds: int,
    before_each: Callable[[], object] = lambda: None,
    clock: Callable[[], float] = time.perf_counter,
    status: int | None = None,
) -> dict[str, float]:
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            before_each()
            started = clock()
            result = subprocess.run(command, cwd=folder, capture_output=True, check=False)
            seconds[name].append(clock() - started)
            assert status in (None, result.returncode), result
    return {name: statistics.median(times) for name, times in seconds.items()}


def show(title: str, seconds: Mapping[str, float], baseline: str) -> None:
    print(f"\n{title}")
    for name, value in seconds.items():
        print(f"  {name:44}{value:8.2f} s{value / seconds[baseline]:8.2f}")
