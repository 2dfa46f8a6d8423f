"""The accelerator checks, end to end, on a torch device that is test equipment and not a GPU."""

import shutil

import pytest
from runtime.checking import run, sources
from runtime.second_device.build import build_device
from support import python, write

pytestmark = pytest.mark.skipif(not shutil.which("c++"), reason="needs a C++ compiler")

# An optimizer would import torch._dynamo, which doubles the time of each run.
SCRIPT = """
import torch
torch.manual_seed(0)
device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
weight = torch.randn(2000, 16).to({device}).requires_grad_()
while True:
    x = {forward}
    x.square().mean().backward()
    weight.data -= 0.1 * weight.grad
    weight.grad = None
"""
INDEX_ADD = (
    "weight.new_zeros(4, 16).index_add_(0, (torch.arange(2000) % 4).to(device), weight) / 50"
)
STEP_FUNCTION = """
import jaxcheck, torch
torch.manual_seed(0)
state = torch.testdevice.get_rng_state()
for step in (torch.tanh, lambda x: torch.nn.functional.dropout(x)):
    report = jaxcheck.check_step(step, torch.randn(64, 64))
    print(*(c.verdict for c in report.checks), *(c.source for c in report.checks[2].causes))
assert torch.equal(state, torch.testdevice.get_rng_state())
"""


@pytest.fixture(scope="session")
def device_directory():
    return build_device()


@pytest.fixture(autouse=True)
def second_device(device_directory, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(device_directory))


def check_script(project, forward="weight.tanh()", device="device"):
    write(project, {"train.py": SCRIPT.format(forward=forward, device=device)})
    return run("--require-accelerator", "train.py")


def test_seeded_script_repeats_and_agrees_with_the_cpu(project):
    status, report = check_script(project)
    assert (status, report["accelerator-repeat"]["verdict"]) == (0, "identical"), report
    assert report["cpu-vs-accelerator"]["verdict"] in ("identical", "close")


def test_script_that_stays_on_the_cpu_has_not_passed(project):
    status, report = check_script(project, device="'cpu'")
    assert (status, report["accelerator-repeat"]["reason"]) == (2, "the script stayed on the CPU")


def test_hardcoded_device_is_not_portable(project):
    _, report = check_script(project, device="'testdevice'")
    assert report["accelerator-repeat"]["verdict"] == "identical", report
    assert report["cpu-vs-accelerator"]["reason"].startswith("not portable")
    assert report["cpu-vs-accelerator"]["error"]["line"] == 4


def test_racy_kernel_is_a_confirmed_cause_and_is_close_to_the_cpu(project):
    _, report = check_script(project, INDEX_ADD)
    (cause,) = report["accelerator-repeat"]["causes"]
    assert (cause["source"], cause["op"], cause["line"]) == ("kernel", "index_add_", 6)
    assert (cause["confirmed"], "use_deterministic_algorithms" in cause["help"]) == (True, True)
    assert report["cpu-vs-accelerator"]["verdict"] == "close", report


def test_dropout_is_device_rng(project):
    _, report = check_script(project, "torch.nn.functional.dropout(weight)")
    assert report["accelerator-repeat"]["verdict"] == "identical", report
    check = report["cpu-vs-accelerator"]
    assert sources(check) == {"device-rng"}, check
    assert (check["causes"][0]["line"], check["causes"][0]["confirmed"]) == (6, True)
    assert check["arithmetic"] in ("identical", "close")


def test_check_step_uses_both_devices_and_restores_the_device_stream():
    result = python("-c", STEP_FUNCTION)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines() == [
        "identical identical identical",
        "identical identical diverged device-rng",
    ]
