"""Users' text never acts as a command to a terminal or to a CI runner."""

import json
import os
import pty
import random
import subprocess
import sys
from pathlib import Path

from support import git, jaxcheck

from jaxcheck.reports.escaping import escape_json, escape_unprintable, has_ci_command

SOURCE = 'import torch\n"""\n::error::forged\n"""\ntorch.cuda.synchronize()\n# \x1b]0;title\x07\n'


def test_escaped_text_holds_no_command():
    generator = random.Random(0)
    pieces = ["::", ":", "#", "##[", "##vso[", "error", " ", "\n", "\r", "\x1b[2J", "\u2028"]
    for _ in range(3000):
        text = "".join(generator.choices(pieces, k=generator.randint(1, 7)))
        escaped, document = escape_unprintable(text), escape_json(json.dumps([text]))
        assert escaped.isprintable()
        assert not has_ci_command(escaped)
        assert not has_ci_command(document)
        assert json.loads(document) == [text]


def test_ordinary_code_is_not_escaped():
    for line in ("x[::2, ::step]", "::2, ::2]", "aten::add", "## heading", "naïve"):
        assert escape_unprintable(line) == line


def test_diff_escapes_control_characters_on_a_terminal(project):
    Path("a.py").write_text(SOURCE)
    controller, terminal = pty.openpty()
    subprocess.run([sys.executable, "-m", "jaxcheck", "lint", "--diff"], stdout=terminal)
    os.close(terminal)
    output = os.read(controller, 1 << 16)
    os.close(controller)
    assert b"\x1b" not in output
    assert rb"\x1b]0;title\x07" in output


def test_diff_suspends_workflow_commands_and_still_applies(project):
    Path("a.py").write_text(SOURCE)
    patch = jaxcheck("lint", "--diff", env=os.environ | {"GITHUB_ACTIONS": "true"}).stdout
    first_line, *_, last_line = patch.splitlines()
    assert last_line == f"::{first_line.removeprefix('::stop-commands::')}::"
    assert git("apply", input=patch).returncode == 0
    assert "is_available" in Path("a.py").read_text()
