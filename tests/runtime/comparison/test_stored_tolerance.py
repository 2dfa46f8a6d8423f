"""`compare` on recorded traces of real training, across precisions."""

import pytest
from runtime.checking import run
from support import jaxcheck, write

TRAINING = """
import sys, torch
torch.manual_seed(0)
uses_autocast, rate, initial_scale = sys.argv[1] == "autocast", *map(float, sys.argv[2:])
class Model(torch.nn.Sequential):
    def forward(self, x):
        with torch.autocast("cpu", torch.float16, enabled=uses_autocast):
            return super().forward(x).float()
layers = torch.nn.Linear(32, 64), torch.nn.BatchNorm1d(64), torch.nn.ReLU(), torch.nn.Linear(64, 8)
model = Model(*layers)
scaler = torch.amp.GradScaler("cpu", initial_scale, enabled=uses_autocast)
optimizer = torch.optim.Adam(model.parameters(), rate)
while True:
    x = torch.randn(64, 32)
    optimizer.zero_grad()
    scaler.scale((model(x) - x[:, :8]).square().mean()).backward()
    scaler.step(optimizer)
    scaler.update()
"""


@pytest.mark.slow
def test_autocast_inside_forward_is_close_and_named_but_a_skipped_update_is_not(project):
    write(project, {"train.py": TRAINING})
    for name, arguments in {
        "float32": ("train.py", "plain", 0.01, 1),
        "float16": ("train.py", "autocast", 0.01, 1024),
        "skipped": ("--once", "train.py", "autocast", 0.01, 2**40),
    }.items():
        assert jaxcheck("record", "-o", name, *arguments).returncode == 0
    check = run("float32", "float16", command="compare")[1]["compare"]
    assert (check["verdict"], check["environment"]) == (
        "close",
        {
            "command": ["train.py plain 0.01 1", "train.py autocast 0.01 1024"],
            "precision": ["float32", "float16"],
        },
    )
    assert (
        "rounding only, in float32 against float16"
        in jaxcheck("compare", "float32", "float16").stdout
    )
    check = run("float32", "skipped", command="compare")[1]["compare"]
    assert (check["verdict"], check["steps"], check["first_divergence"]["step"]) == (
        "diverged",
        3,
        1,
    )
