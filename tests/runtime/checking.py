"""What the runtime tests share."""

import json
import os
import textwrap

from support import jaxcheck

# NumPy alone loads ten times faster than a framework, for tests that are not about one.
MARKED_LOOP = """
import numpy as np, jaxcheck
while True:
    jaxcheck.mark(step=True, state=np.array(state))
"""

TORCH_MLP = """
import torch
from torch import nn
torch.manual_seed(0)
device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
model = nn.Sequential(nn.Linear(256, 256), {middle}, nn.Linear(256, 1)).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
{before}
while True:
    x = torch.randn(256, 256).to(device)
    loss = (model(x) - x[:, :1]).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
"""


def mlp(middle="nn.Tanh()", before=""):
    return TORCH_MLP.format(middle=middle, before=before)


def marked(source):
    """A script whose state, at every step, is the `state` that the source computes."""
    return textwrap.dedent(source) + MARKED_LOOP


def run(*arguments, command="run", steps=3, **environment):
    """The exit status and the JSON report, which also holds each check under its name.

    `steps=None` follows the whole run, as the command does by default.
    """
    arguments = ("--steps", steps, *arguments) if command == "run" and steps else arguments
    done = jaxcheck(command, "--format", "json", *arguments, env=os.environ | environment)
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    return done.returncode, report | {check["name"]: check for check in report["checks"]}


def repeat(*arguments, **environment):
    return run(*arguments, **environment)[1]["cpu-repeat"]


def sources(check):
    return {cause["source"] for cause in check.get("causes", ())}
