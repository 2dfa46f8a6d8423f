"""What the probe adds to a step's time and to a process's memory. Linux only."""

import json
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from jaxcheck_runtime.protocol.run_config import RunConfig
from jaxcheck_runtime.runners.subprocess_runner import SubprocessRunner
from jaxcheck_runtime.runners.target import RunTarget

WORKLOADS = Path(__file__).resolve().with_name("run_workloads")
HUNDRED_MILLION = ["--width=4096", "--depth=6", "--batch=8"]
# The probe is asked for more steps than the script takes, so that the script can report.
DIGESTS = RunConfig(10**6, hide_accelerator=True)


def measure(script: str, arguments: list[str], run_config: RunConfig | None) -> list[float]:
    """The seconds of a step, and the peak memory in KiB."""
    with (
        tempfile.TemporaryDirectory() as directory,
        tempfile.NamedTemporaryFile(dir=directory) as log,
    ):
        words = [str(WORKLOADS / script), *arguments, f"--log={log.name}"]
        if run_config:
            target = replace(RunTarget.from_script(*words), writable=(directory,))
            SubprocessRunner(target).run("", run_config)
        else:
            subprocess.run([sys.executable, *words], check=True)
        return json.loads(log.read())


def medians(rounds: int, *runs: tuple[str, list[str], RunConfig | None]) -> list[list[float]]:
    figures = [[measure(*run) for run in runs] for _ in range(rounds)]
    return [
        [statistics.median(x) for x in zip(*each, strict=True)]
        for each in zip(*figures, strict=True)
    ]


def digests() -> None:
    for script in ("with_torch.py", "with_jax.py"):
        for sizes in (["--width=1024", "--batch=1024"], ["--width=2048", "--batch=64"]):
            arguments = [*sizes, "--steps=30"]
            (plain, _), (probed, _) = medians(
                3, (script, arguments, None), (script, arguments, DIGESTS)
            )
            print(
                f"digests, {script} {' '.join(sizes)}: {plain * 1e3:.0f} ms, x{probed / plain:.2f}"
            )


def op_tracing() -> None:
    for sizes in (["--width=64", "--depth=16"], ["--width=1024", "--batch=1024"]):
        script, arguments = "with_torch.py", [*sizes, "--steps=6"]
        runs = (script, arguments, None), (script, [*arguments, "--op-log"], None)
        (plain, _), (ours, _), (peer, _) = medians(
            3, *runs, (script, [*arguments, "--debug-mode"], None)
        )
        print(
            f"op tracing, {' '.join(sizes)}: {plain * 1e3:.0f} ms, x{ours / plain:.2f}; DebugMode "
            f"x{peer / plain:.2f}; we add {(ours - plain) / (peer - plain):.2f} of what it adds"
        )


def memory() -> None:
    for script in ("with_torch.py", "with_jax.py"):
        for arguments in (HUNDRED_MILLION, ["--steps=10"], ["--steps=10000"]):
            (_, plain), (_, probed) = medians(
                1, (script, arguments, None), (script, arguments, DIGESTS)
            )
            print(f"memory, {script} {arguments[0]}: {plain / 1024:.0f} MiB, x{probed / plain:.2f}")


if __name__ == "__main__":
    for part in (digests, op_tracing, memory):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
