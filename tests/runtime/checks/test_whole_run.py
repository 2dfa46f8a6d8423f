"""By default a check follows the script to its end, and compares its results too."""

import sys

import pytest
from runtime.checking import marked, repeat, sources
from support import jaxcheck, python, write

TRAINING = """
import json, logging, os, pickle, random, time
import numpy as np, jaxcheck
for step in range(5):
    jaxcheck.mark(step=True, state=np.ones(2) * step)
"""
ENDLESS_LOADER = """
import random, torch
torch.manual_seed(0)
model = torch.nn.Linear(1, 1)
offset = 0
class Rows(torch.utils.data.Dataset):
    def __len__(self): return 10**9
    def __getitem__(self, index): return torch.tensor([(index + offset) % 97 / 97])
for epoch in range(3):
    for batch in torch.utils.data.DataLoader(Rows()):
        model.zero_grad()
        model(batch).square().sum().backward()
        model.weight.data -= 0.01 * model.weight.grad
    offset = {offset}  # origin
"""


def check_whole_run(project, source, *options, **environment):
    write(project, {"train.py": source})
    return repeat(*options, "train.py", steps=None, **environment)


def get_origin(check):
    (cause,) = check["causes"]
    assert cause["code"].endswith("# origin"), cause
    return cause["source"], cause["confirmed"]


@pytest.mark.parametrize(
    "output",
    [
        "print('score', score)",
        "logging.warning('score %.6f', score)",
        "json.dump({'score': score, 'seconds': time.time() % 1}, open('result.json', 'w'))",
        "np.save('result.npy', [score])",
        "pickle.dump({'scores': [score]}, open('result.pkl', 'wb'))",
    ],
)
def test_unseeded_result_after_training_diverges(project, output):
    check = check_whole_run(project, f"{TRAINING}score = random.random()  # origin\n{output}")
    assert (check["verdict"], get_origin(check)) == ("diverged", ("python-rng", True))
    assert check["first_divergence"]["at"] == "train.py:6"


def test_steps_option_compares_only_the_training_state(project):
    write(project, {"train.py": f"{TRAINING}print(random.random())"})
    check = repeat("train.py", steps=9)
    assert (check["verdict"], check["coverage"]) == ("identical", {"ended": True, "epochs": 0})


def test_timings_dates_names_and_paths_are_no_results(project):
    source = """
import datetime, tempfile, uuid
start = time.perf_counter()
logging.basicConfig(format="%(asctime)s %(process)d %(thread)d %(message)s")
logging.warning("loss 0.5 in %.9fs", time.perf_counter() - start)
print(datetime.datetime.now(), time.time(), time.ctime(), os.getpid(), tempfile.mkdtemp(), object())
print(f"run-{uuid.uuid4().int % 10**6}", time.perf_counter() - start, 0.25)
np.savez("result.npz", loss=0.5, gaps=np.array([time.perf_counter() - start]))
"""
    check = check_whole_run(project, TRAINING + source)
    assert (check["verdict"], check["steps"], check["coverage"]["ended"]) == ("identical", 5, True)
    assert "is a timing" in check["notes"][0]
    assert check["setup"]["python"] == sys.version.split()[0]


def test_seed_from_the_clock_is_no_timing(project):
    source = "random.seed(int(time.time()))  # origin\nprint(random.random())"
    assert get_origin(check_whole_run(project, TRAINING + source)) == ("clock", True)


def test_causes_in_different_steps_are_both_found(project):
    source = """
        import os, random, jaxcheck
        for step in range(500):
            early = os.getpid() if step == 0 else 0
            late = random.random() if step == 450 else 0
            jaxcheck.mark(step=True, state=[early, late])
    """
    check = check_whole_run(project, source)
    assert [(cause["source"], cause["line"]) for cause in check["causes"]] == [
        ("process-id", 3),
        ("python-rng", 4),
    ]


def test_line_is_found_after_many_visits(project):
    source = """
        import random, jaxcheck
        name = random.random()
        for step in range(200):
            state = random.random() if step > 150 else 0  # origin
            jaxcheck.mark(step=True, state=state)
    """
    assert get_origin(check_whole_run(project, source)) == ("python-rng", True)


def test_comment_accepts_one_draw_but_not_its_stream(project):
    accepted = "print(random.random())  # jaxcheck: ignore[python-rng]\n"
    check = check_whole_run(project, TRAINING + accepted)
    assert check["verdict"] == "identical"
    assert "python-rng at train.py:5 is accepted" in check["notes"][0]
    check = check_whole_run(project, f"{TRAINING}{accepted}print(random.random())  # origin")
    assert get_origin(check) == ("python-rng", True)


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("state = random.random()\nrandom.seed(0)", "train.py:3 comes too late"),
        ("if 0:\n    random.seed(0)\nstate = random.random()", "train.py:3 was not executed"),
    ],
)
def test_advice_points_at_the_seeding_call(project, source, advice):
    write(project, {"train.py": marked(f"import random\n{source}")})
    assert advice in repeat("train.py")["causes"][0]["help"]


def test_later_stage_is_followed(project):
    stage = f"{TRAINING}if os.sys.argv[1] == 'second':\n    print(random.random())  # origin"
    launcher = """
        import subprocess, sys
        for name in ("first", "second"):
            subprocess.run([sys.executable, "stage.py", name], check=True)
    """
    write(project, {"stage.py": stage})
    assert get_origin(check_whole_run(project, launcher)) == ("python-rng", True)


def test_endless_script_passes_after_max_time(project):
    check = check_whole_run(project, marked("state = 1"), "--max-time", 0.3)
    assert (check["verdict"], check["coverage"]["ended"]) == ("identical", False)
    assert check["steps"] > 3


def test_unseeded_draw_beyond_max_time_is_inconclusive(project):
    source = """
        import numpy as np, jaxcheck
        weights = np.ones(2)
        for step in range(10**12):
            jaxcheck.mark(step=True, state=weights)
        print(weights @ np.random.default_rng().random(2))  # origin
    """
    check = check_whole_run(project, source, "--max-time", 0.3)
    assert (check["verdict"], get_origin(check)) == ("inconclusive", ("os-entropy", False))


@pytest.mark.slow
def test_short_epochs_reach_a_draw_that_is_hours_away(project):
    check = check_whole_run(
        project, ENDLESS_LOADER.format(offset="random.random()"), "--max-time", 1
    )
    assert (check["verdict"], get_origin(check)) == ("diverged", ("python-rng", True))
    assert "each epoch cut to" in check["notes"][0]


def test_dropout_in_evaluation_is_answered_with_eval(project):
    source = """
        import torch
        model = torch.nn.Sequential(torch.nn.Linear(4, 64), torch.nn.Dropout())
        model.load_state_dict({name: torch.ones_like(x) for name, x in model.state_dict().items()})
        with torch.no_grad():
            model(torch.ones(4))  # origin
    """
    check = check_whole_run(project, source)
    assert get_origin(check) == ("torch-rng", True)
    assert "model.eval()" in check["causes"][0]["help"]


def test_jax_evaluation_after_training_counts(project):
    source = """
        import jax, numpy as np
        step = jax.jit(lambda w: w - 0.1 * jax.grad(lambda w: (w**2).sum())(w))
        weights = np.ones(4, "f4")
        for _ in range(3):
            weights = step(weights)
        jax.jit(lambda w, x: w @ x)(weights, np.random.rand(4))  # origin
    """
    check = check_whole_run(project, source)
    assert (check["first_divergence"]["role"], get_origin(check)) == (
        "evaluation",
        ("numpy-rng", True),
    )


@pytest.mark.parametrize("handler", ["logging.exception('failed')", "pass"])
def test_crash_that_is_caught_before_training_is_no_pass(project, handler):
    source = f"""
        import logging, jaxcheck
        jaxcheck.mark(key=0)
        try:
            open("missing.npy")
        except Exception:
            {handler}
    """
    check = check_whole_run(project, source)
    assert (check["verdict"], check["error"]["line"]) == ("inconclusive", 4)


@pytest.mark.slow
def test_nan_weights_hide_nothing(project):
    source = """
        import torch, numpy as np
        torch.manual_seed(0)
        model = torch.nn.Linear(2, 1)
        for _ in range(3):
            rows = np.random.default_rng({seed}).random(2, "f4")
            (model(torch.tensor(rows)) * torch.nan).backward()
            for weight in model.parameters():
                weight.data -= weight.grad
    """
    assert sources(check_whole_run(project, source.format(seed=""))) == {"os-entropy"}
    check = check_whole_run(project, source.format(seed=0))
    assert (check["verdict"], "NaN from step 1" in check["reason"]) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("value", "verdict"),
    [
        ("[0.0] * 6000 + [os.getpid()]", "diverged"),
        ("{index: {'x': index * os.getpid()} for index in range(6000)}", "diverged"),
        ("np.array([[1], [2, os.getpid()]], object)", "diverged"),
        ("[str(os.getpid())]", "diverged"),
        ("iter([1])", "inconclusive"),
    ],
)
def test_no_marked_value_is_dropped(project, value, verdict):
    write(
        project,
        {"train.py": f"import os, jaxcheck, numpy as np\njaxcheck.mark(step=True, x={value})"},
    )
    assert repeat("train.py")["verdict"] == verdict


@pytest.mark.parametrize("is_due", ["time.time() > created + 3600", "time.time() < created - 60"])
def test_shifted_clock_trips_no_deadline(project, is_due):
    source = f"""
        import os, time, jaxcheck
        created = os.path.getmtime("train.py")
        for step in range(5):
            jaxcheck.mark(step=True, state=step)
            if {is_due}:
                break
    """
    check = check_whole_run(project, source)
    assert (check["verdict"], check["steps"]) == ("identical", 5)


def test_script_that_restarts_itself_does_not_stall(project):
    source = """
        import os, sys
        if os.getenv("PYTHONHASHSEED") != "0":
            os.environ["PYTHONHASHSEED"] = "0"
            os.execv(sys.executable, [sys.executable, *sys.argv])
        state = hash("a")
    """
    write(project, {"train.py": marked(source)})
    assert repeat("--timeout", 20, "train.py")["verdict"] == "identical"


def test_exported_hash_seed_is_honoured_and_noted(project):
    write(project, {"train.py": marked("state = hash('a')")})
    check = repeat("train.py", PYTHONHASHSEED="0")
    assert (check["verdict"], "depends on PYTHONHASHSEED" in check["notes"][0]) == (
        "identical",
        True,
    )


def test_text_report_states_its_coverage(project):
    write(project, {"train.py": f"{TRAINING}print('score', 0.5)"})
    expected = "identical for 5 steps and 1 printed or saved result, to the script's end"
    assert expected in jaxcheck("run", "train.py").stdout


def test_printed_report_is_the_text_report():
    output = python("-c", "import jaxcheck; print(jaxcheck.check_step(lambda: 1.0))").stdout
    assert output.startswith("cpu-repeat          identical for 1 step\n")
