"""The README's commands run, and print what it says that they do."""

import re
import shlex
import shutil
from itertools import pairwise

import pytest
from support import REPOSITORY, python

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def sessions(markdown):
    """Yield each sh block's commands, with the output that follows it, if any."""
    blocks = [*_BLOCK.findall(markdown), ("", "")]
    for (language, script), (next_language, output) in pairwise(blocks):
        if language == "sh":
            lines = (shlex.split(s, comments=True) for s in script.replace("\\\n", "").split("\n"))
            commands = [words for words in lines if words[:1] in (["jaxcheck"], ["pylint"])]
            if commands:
                yield commands, output if next_language == "text" else None


def is_sample_of(sample, output):
    """A line of `...` stands for any number of lines."""
    parts = (
        r"(?:.*\n)*" if line.strip() == "..." else re.escape(line.rstrip()) + r" *\n"
        for line in sample.strip("\n").split("\n")
    )
    return re.fullmatch("".join(parts), output.strip("\n") + "\n") is not None


SESSIONS = list(sessions((REPOSITORY / "README.md").read_text("utf-8")))


def test_the_readme_has_samples_and_a_wrong_one_would_fail():
    assert any(sample for _, sample in SESSIONS)
    assert is_sample_of("a\n...\nd\n...\n", "a\nb\nc\nd\n")
    assert not is_sample_of("a\n...\nc\n", "a\nb\nc\nd\n")
    assert not is_sample_of("a\nc\n", "a\nb\nc\n")


@pytest.mark.parametrize(
    ("commands", "sample"), SESSIONS, ids=[" ".join(commands[0]) for commands, _ in SESSIONS]
)
def test_commands(project, commands, sample):
    shutil.copytree(REPOSITORY / "examples", project / "examples")  # a command may edit them
    for command in commands:
        done = python("-m", *command)
        # Findings are expected. Pylint sets 1 for a fatal message and 32 for bad usage.
        could_check = done.returncode & 33 == 0 if command[0] == "pylint" else done.returncode < 2
        assert could_check and "Traceback" not in done.stderr, done.stdout + done.stderr
    assert sample is None or is_sample_of(sample, done.stdout), done.stdout
