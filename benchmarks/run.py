"""Time the runtime commands against making the same runs by hand.

Arguments select commands (`run`, `resume`, `seeds`, `diff`) and workloads ("torch, small").
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import median_seconds, show

WORKLOADS = Path(__file__).resolve().with_name("run_workloads")
CASES = {
    "torch, small": ["with_torch.py", "--width=64", "--steps=100"],
    "torch, large": ["with_torch.py", "--width=1024", "--batch=1024", "--steps=20"],
    "jax, small": ["with_jax.py", "--width=64", "--steps=100"],
    "jax, large": ["with_jax.py", "--width=1024", "--batch=1024", "--steps=20"],
}
SOURCES = sorted(path.stem for path in (WORKLOADS / "defects").glob("[a-z]*.py"))
JAXCHECK = [sys.executable, "-m", "jaxcheck"]
BY_HAND = "by hand"


def join_plain_runs(*argument_lists):
    return ["sh", "-c", "; ".join(shlex.join([sys.executable, *x]) for x in argument_lists)]


def get_run_commands(script, directory):
    """By hand: two runs."""
    commands = {BY_HAND: join_plain_runs(script, script), "passing": [*JAXCHECK, "run", *script]}
    for source in SOURCES if "--width=64" in script else ["clock"]:
        commands[f"diagnosing {source}"] = [*commands["passing"], f"--defect={source}"]
    return commands


def get_resume_commands(script, directory):
    """By hand: a whole run, one that ends at the checkpoint, and one that starts from it."""
    saving = [*script, "--checkpoint=state.pkl"]
    whole = [*script, "--checkpoint=whole.pkl"]
    return {
        "passing": [*JAXCHECK, "resume", *saving],
        "diagnosing": [*JAXCHECK, "resume", *saving, "--lose-optimizer"],
        BY_HAND: join_plain_runs(whole, [*saving, "--exit-after-save"], saving),
    }


def get_seeds_commands(script, directory):
    """By hand: two runs with one seed, and one with another."""
    return {
        BY_HAND: join_plain_runs(*([*script, f"--seed={seed}"] for seed in (1, 1, 2))),
        "passing": [*JAXCHECK, "seeds", *script, "--seed={seed}"],
        "diagnosing": [*JAXCHECK, "seeds", *script, "--seed={seed}", "--data-seed=0"],
    }


def get_diff_commands(script, directory):
    """By hand: one run. Of 32 hunks since `HEAD~1`, one changes the batches."""
    for scale, value in ((1, 0), (2, 1)):
        lines = [f"UNUSED_{index} = {value}" for index in range(31)]
        lines.insert(21, f"VALUES = [{scale}]")
        (directory / "defects/edited.py").write_text("\n# unchanged\n".join(lines))
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Edit"]):
            subprocess.run(["git", *arguments], cwd=directory, capture_output=True, check=True)
    with (directory / "defects/edited.py").open("a") as file:
        file.write("\n# uncommitted\n")
    script = [*script, "--defect=edited"]
    return {
        BY_HAND: join_plain_runs(script),
        "passing": [*JAXCHECK, "diff", *script],
        "one hunk among 32": [*JAXCHECK, "diff", "--base=HEAD~1", *script],
    }


COMMANDS = {
    "run": get_run_commands,
    "resume": get_resume_commands,
    "seeds": get_seeds_commands,
    "diff": get_diff_commands,
}


def select_names(names):
    return [name for name in names if name in sys.argv[1:]] or list(names)


def main():
    for name in select_names(COMMANDS):
        for title in select_names(CASES):
            with tempfile.TemporaryDirectory() as parent:
                directory = shutil.copytree(WORKLOADS, Path(parent, "project"))
                seconds = {}
                for label, command in COMMANDS[name](CASES[title], directory).items():
                    status = 0 if label in (BY_HAND, "passing") else 1
                    seconds |= median_seconds({label: command}, directory, 1, status=status)
                show(f"{name}: {title}", seconds, BY_HAND)


if __name__ == "__main__":
    main()
