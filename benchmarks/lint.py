"""Time lint through the command, the pylint plugin and the hook, beside its peers.

    lint.py cold DIRECTORY [--jaxlint PROGRAM] [--dslinter PYLINT]
    lint.py warm DIRECTORY [--edit function|append] [--files N]
    lint.py plugin DIRECTORY
    lint.py scale DIRECTORY
    lint.py per-line DIRECTORY --small DIRECTORY
    lint.py memory DIRECTORY

Each works on a copy of the directory's Python files, with a cache of its own. Times are wall
time, or with --cpu the CPU time of all the processes that a command starts.
"""

import argparse
import ast
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from timing import median_seconds, show

BIN = Path(sys.executable).parent
LINT = [BIN / "jaxcheck", "lint"]
DSLINTER_RULES = (
    "deterministic-pytorch,randomness-control-numpy,randomness-control-pytorch,"
    "randomness-control-dataloader-pytorch"
)


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def get_clock(options: argparse.Namespace) -> Callable[[], float]:
    return get_child_cpu_seconds if options.cpu else time.perf_counter


def count_lines(files: list[Path]) -> int:
    return sum(path.read_bytes().count(b"\n") - 2 for path in files)


def copy_sources(source: Path, target: Path) -> list[Path]:
    """Each copy gets a comment of its own, or equal files would be parsed only once."""
    copies = []
    for path in sorted(source.rglob("*.py")):
        copies.append(copy := target / path.relative_to(source))
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes() + f"\n# {target.name}\n".encode())
    return copies


def format_size(files: list[Path]) -> str:
    return f"{len(files):,} files, {count_lines(files):,} lines"


def crashes_jaxlint(path: Path) -> bool:
    nodes = ast.walk(ast.parse(path.read_bytes()))
    return any(isinstance(node, ast.Dict) and None in node.keys for node in nodes)


def time_cold(project: Path, options: argparse.Namespace) -> None:
    files = copy_sources(options.directory, project)
    for path in filter(crashes_jaxlint, files if options.jaxlint else []):
        path.unlink()
    files = [path for path in files if path.exists()]
    commands = {"jaxcheck lint --no-cache": [*LINT, "--no-cache"]}
    if options.jaxlint:
        commands["jaxlint"] = [options.jaxlint, "check", "--no-doc", "-f", "compact", "."]
    if options.dslinter:
        flags = ["--load-plugins=dslinter", "--disable=all", f"--enable={DSLINTER_RULES}"]
        commands["dslinter"] = [options.dslinter, *flags, *files]
    seconds = median_seconds(commands, project, 3 if options.quick else 7, clock=get_clock(options))
    for baseline in list(commands)[1:] or list(commands):
        show(f"{format_size(files)}, against {baseline}", seconds, baseline)


def time_warm(project: Path, options: argparse.Namespace) -> None:
    files = copy_sources(options.directory, project)
    (project / "one_line.py").write_text("import os\n")
    subprocess.run(LINT, cwd=project, capture_output=True, check=False)
    ratios: dict[str, list[float]] = {"lint FILE": [], "lint --follow-calls FILE": []}
    edit = edit_function if options.edit == "function" else append_statement
    for path in random.Random(0).sample(files, min(options.files, len(files))):
        commands = {
            "pylint": [BIN / "pylint", "--disable=all", "--enable=W0611", "one_line.py"],
            "lint FILE": [*LINT, path],
            "lint --follow-calls FILE": [*LINT, "--follow-calls", path],
        }
        seconds = median_seconds(commands, project, 1, partial(edit, path), get_clock(options))
        for name, samples in ratios.items():
            samples.append(seconds[name] / seconds["pylint"])
    print(f"\n{format_size(files)}: one changed file, against pylint on a one-line file")
    for name, samples in ratios.items():
        print(f"  {name:26} median {statistics.median(samples):.2f}, worst {max(samples):.2f}")


def append_statement(path: Path) -> None:
    with path.open("a") as file:
        file.write("pass\n")


def edit_function(path: Path) -> None:
    """Insert a line into one of the file's functions, which moves all the lines below it."""
    lines = path.read_text("utf-8").split("\n")
    functions = [
        node for node in ast.walk(ast.parse("\n".join(lines))) if isinstance(node, ast.FunctionDef)
    ]
    statements = [
        node.body[-1]
        for node in functions
        if isinstance(node.body[-1], ast.Return) and node.body[-1].lineno > node.lineno
    ]
    if not statements:
        return append_statement(path)
    statement = random.Random(path.name).choice(statements)
    lines.insert(statement.lineno - 1, " " * statement.col_offset + "_ = 0")
    path.write_text("\n".join(lines), "utf-8")
    return None


def time_per_line(project: Path, options: argparse.Namespace) -> None:
    sources = {"start-up": None, "small": options.small, "large": options.directory}
    line_counts, commands = {}, {}
    for name, source in sources.items():
        (project.parent / name / ".git").mkdir(parents=True)
        (project.parent / name / "one_line.py").write_text("import os\n")
        line_counts[name] = (
            count_lines(copy_sources(source, project.parent / name)) if source else 0
        )
        commands[name] = [*LINT, "--no-cache", project.parent / name]
    seconds = median_seconds(commands, project, 1 if options.quick else 3, clock=get_clock(options))
    for name in ("small", "large"):
        total, net = (
            1e6 * value / line_counts[name]
            for value in (seconds[name], seconds[name] - seconds["start-up"])
        )
        print(
            f"{name}: {line_counts[name]:,} lines, {total:.0f} us a line, {net:.0f} without"
            " start-up"
        )


def measure_memory(project: Path, options: argparse.Namespace) -> None:
    from jaxcheck.lint_runner import run_lint

    copy_sources(options.directory, project)
    for number in range(1, 101):
        run_lint([project], use_cache=False)
        if number in (1, 10, 50, 100):
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"after {number:3} lints in one process: peak {peak:.0f} MB")


def time_plugin(project: Path, options: argparse.Namespace) -> None:
    files = copy_sources(options.directory, project)
    commands = {
        "pylint": [BIN / "pylint", *files],
        "pylint --load-plugins=jaxcheck": [BIN / "pylint", "--load-plugins=jaxcheck", *files],
    }
    caches = iter(range(100))

    def empty_the_cache() -> None:
        os.environ["XDG_CACHE_HOME"] = str(project.parent / f"cache{next(caches)}")

    seconds = median_seconds(commands, project, 3, empty_the_cache, get_clock(options))
    show(format_size(files), seconds, "pylint")


def time_scale(project: Path, options: argparse.Namespace) -> None:
    files: list[Path] = []
    for number in range(10):
        files += copy_sources(options.directory, project / f"copy{number}")
        if number in (0, 9):
            started = time.perf_counter()
            process = subprocess.Popen(
                [*LINT, "--no-cache"], cwd=project, stdout=subprocess.DEVNULL
            )
            usage = os.wait4(process.pid, 0)[2]
            seconds = time.perf_counter() - started
            print(f"{format_size(files)}: {seconds:.1f} s, {usage.ru_maxrss / 1024:.0f} MB")


def main() -> None:
    benchmarks = {
        "cold": time_cold,
        "warm": time_warm,
        "plugin": time_plugin,
        "scale": time_scale,
        "per-line": time_per_line,
        "memory": measure_memory,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--jaxlint", help="its program, from an environment of its own")
    parser.add_argument("--dslinter", help="the pylint of an environment that has it")
    parser.add_argument("--small", type=Path, help="the project that `per-line` compares with")
    parser.add_argument("--edit", choices=["function", "append"], default="function")
    parser.add_argument("--files", type=int, default=40, help="how many files `warm` changes")
    parser.add_argument("--quick", action="store_true", help="run each command fewer times")
    parser.add_argument("--cpu", action="store_true", help="measure CPU time, on a busy machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
        subprocess.run(["git", "init", "--quiet", project], check=True)
        benchmarks[options.benchmark](project, options)


if __name__ == "__main__":
    main()
