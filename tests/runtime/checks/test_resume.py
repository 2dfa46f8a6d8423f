import pytest
from runtime.checking import run
from support import write

NUMPY = """
import os, pickle, sys, numpy as np, jaxcheck
generator, first, rate = np.random.default_rng({seed}), 0, 1.0
if "--resume" in sys.argv:
    first, state, saved_rate = pickle.load(open("last.pkl", "rb"))
    {restore}
for step in range(first, 9):
    rate *= 0.9
    jaxcheck.mark(step=True, state=[step, rate, generator.random()])
    if step % {interval} == {interval} - 1:
        with open("partial", "wb") as file:
            pickle.dump((step + {offset}, generator.bit_generator.state, rate), file)
        os.replace("partial", "last.pkl")
"""
RESTORE_GENERATOR, RESTORE_RATE = "generator.bit_generator.state = state", "rate = saved_rate"
TORCH = """
import os, torch
torch.manual_seed(0)
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 2)
first = 0
if os.path.exists("last.pt"):
    first, weights = torch.load("last.pt")
    model.load_state_dict(weights)
for epoch in range(first, 3):
    for batch in torch.utils.data.DataLoader(torch.eye(4), 2, shuffle=True):
        model(batch).square().sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    scheduler.step()
    torch.save((epoch + 1, model.state_dict()), "last.pt")
"""
ORBAX = """
import os, jax, orbax.checkpoint as ocp
@jax.jit
def update(weights, key):
    return weights - 0.1 * jax.grad(lambda w: (w @ jax.random.normal(key, (4,))) ** 2)(weights)
manager = ocp.CheckpointManager(os.path.abspath("checkpoints"))
state, key, first = {"weights": jax.numpy.ones(4)}, jax.random.key(0), manager.latest_step() or 0
if first:
    state = manager.restore(first, args=ocp.args.StandardRestore(state))
for step in range(first, 4):
    key, step_key = jax.random.split(key)
    state["weights"] = update(state["weights"], step_key)
    if step == 0:
        manager.save(step + 1, args=ocp.args.StandardSave(state))
manager.wait_until_finished()
"""


def check_resume(project, source, resume_arguments="--resume"):
    write(project, {"train.py": source})
    status, report = run(f"--resume-args={resume_arguments}", "train.py", command="resume")
    assert {path.name for path in project.iterdir()} == {"pyproject.toml", "train.py"}
    return status, report, report["resume"]


def format_numpy_script(
    restore=f"{RESTORE_GENERATOR}; {RESTORE_RATE}", offset=1, interval=3, seed=0
):
    return NUMPY.format(restore=restore, offset=offset, interval=interval, seed=seed)


def list_causes(check):
    return sorted((cause["source"], cause["line"], cause["confirmed"]) for cause in check["causes"])


def test_complete_checkpoint_is_identical(project):
    status, _, check = check_resume(project, format_numpy_script())
    assert (status, check["verdict"], check["steps"]) == (0, "identical", 6)


@pytest.mark.parametrize(
    ("changes", "source", "is_confirmed"),
    [
        ({"restore": RESTORE_RATE}, "unrestored-rng-state", True),
        ({"restore": RESTORE_GENERATOR}, "unrestored-scheduler-state", True),
        ({"offset": 0}, "unrestored-iteration-state", False),
    ],
)
def test_lost_state_is_named_at_the_load(project, changes, source, is_confirmed):
    status, _, check = check_resume(project, format_numpy_script(**changes))
    assert (status, check["first_divergence"]["step"]) == (1, 4)
    assert list_causes(check) == [(source, 4, is_confirmed)]


@pytest.mark.parametrize(
    ("changes", "resume_arguments", "reason"),
    [
        ({"interval": 99}, "--resume", "saved no checkpoint"),
        ({}, "", "--resume-args"),
        ({"seed": ""}, "--resume", "does not repeat"),
    ],
)
def test_nothing_to_resume_is_no_pass(project, changes, resume_arguments, reason):
    status, report, check = check_resume(project, format_numpy_script(**changes), resume_arguments)
    assert (status, report["verdict"], reason in check["reason"]) == (2, "inconclusive", True)


def test_state_that_is_saved_before_the_update_is_restored_after_that_code(project):
    source = """
        import os, pickle, random, jaxcheck
        random.seed(0)
        step = pickle.load(open("last.pkl", "rb")) if os.path.exists("last.pkl") else 0
        while step < 6:
            if step % 3 == 0:
                sample = random.random()
                with open("last.pkl", "wb") as file:
                    pickle.dump(step, file)
            jaxcheck.mark(step=True, state=random.random())
            step += 1
    """
    (cause,) = check_resume(project, source)[2]["causes"]
    assert (cause["source"], cause["confirmed"]) == ("unrestored-rng-state", True)
    assert cause["help"].endswith("on first reaching train.py:9")


@pytest.mark.slow
def test_a_stream_that_the_restarted_loader_draws_from_is_restored_at_the_forward_pass(project):
    source = """
        import os, torch
        torch.manual_seed(0)
        model, first = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Dropout()), 0
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        if os.path.exists("last.pt"):
            first, weights, stream = torch.load("last.pt")
            model.load_state_dict(weights)
            torch.set_rng_state(stream)
        for step, batch in enumerate(torch.utils.data.DataLoader(torch.eye(8)[first:]), first):
            optimizer.zero_grad()
            model(batch).sum().backward()
            optimizer.step()
            if step == 2:
                torch.save((step + 1, model.state_dict(), torch.get_rng_state()), "last.pt")
    """
    (cause,) = check_resume(project, source)[2]["causes"]
    assert (cause["source"], cause["help"][-11:]) == ("unrestored-rng-state", "train.py:11")


@pytest.mark.slow
def test_the_preemption_does_not_shorten_the_straight_run(project):
    source = """
        import os, time, torch
        torch.manual_seed(0)
        model, first = torch.nn.Linear(512, 512), 0
        optimizer = torch.optim.SGD(model.parameters(), 0.001)
        if os.path.exists("last.pt"):
            first, weights = torch.load("last.pt")
            model.load_state_dict(weights)
        for step in range(first, 40):
            optimizer.zero_grad()
            model(torch.ones(512)).mean().backward()
            optimizer.step()
            time.sleep(0.05)
            if step == 4:
                torch.save((step + 1, model.state_dict()), "last.pt")
    """
    check = check_resume(project, source)[2]
    assert (check["verdict"], check["steps"]) == ("identical", 35)


@pytest.mark.slow
def test_a_save_by_one_rank_preempts_all(project):
    source = """
        import os, torch
        torch.distributed.init_process_group("gloo")
        torch.manual_seed(0)
        model = torch.nn.Linear(4, 1)
        first = 0
        if os.path.exists("last.pt"):
            first, weights = torch.load("last.pt")
            model.load_state_dict(weights)
        replica = torch.nn.parallel.DistributedDataParallel(model)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for step in range(first, 6):
            optimizer.zero_grad()
            replica(torch.ones(4) * step).square().sum().backward()
            optimizer.step()
            if step == 2 and torch.distributed.get_rank() == 0:
                torch.save((step + 1, model.state_dict()), "last.pt")
    """
    write(project, {"train.py": source})
    command = "--", "torchrun", "--standalone", "--nproc-per-node=2", "train.py"
    check = run("--steps", 5, "--timeout", 60, *command, command="resume")[1]["resume"]
    assert (check["verdict"], check["ranks"]) == ("identical", 2)


@pytest.mark.slow
def test_everything_that_a_torch_checkpoint_lacks_is_named(project):
    expected = [(f"unrestored-{name}-state", 8, True) for name in ("optimizer", "rng", "scheduler")]
    assert list_causes(check_resume(project, TORCH)[2]) == expected


@pytest.mark.slow
def test_orbax_version_1_is_followed(project):
    source = ORBAX.replace("orbax.checkpoint as", "orbax.checkpoint.experimental.v1 as")
    for old, new in (
        ("CheckpointManager(", "training.Checkpointer("),
        ("manager.latest_step() or 0", "manager.latest.step if manager.latest else 0"),
        ("restore(first, args=ocp.args.StandardRestore(state))", "load(first, state)"),
        ("save(step + 1, args=ocp.args.StandardSave(state))", "save_async(step + 1, dict(state))"),
        ("wait_until_finished", "wait"),
    ):
        source = source.replace(old, new)
    assert list_causes(check_resume(project, source)[2]) == [("unrestored-rng-state", 8, True)]


def test_asynchronous_orbax_save_completes_before_the_preemption(project):
    check = check_resume(project, ORBAX)[2]
    assert list_causes(check) == [("unrestored-rng-state", 8, True)]
    assert "the state of key " in check["causes"][0]["message"]


def test_nan_weights_are_no_pass(project):
    source = TORCH.replace("torch.eye(4)", "torch.eye(4) / 0")
    source = source.replace("momentum=0.9", "momentum=0")
    source = source.replace("StepLR(optimizer, 2)", "StepLR(optimizer, 9)").replace("True", "False")
    status, _, check = check_resume(project, source, "")
    assert (status, check["verdict"], "NaN" in check["reason"]) == (2, "inconclusive", True)


@pytest.mark.slow
def test_checkpoint_in_a_cache_directory_is_found(project):
    source = TORCH.replace('"last.pt"', '"./.cache/last.pt"')
    source = source.replace("first = 0", 'first = 0; os.makedirs(".cache", exist_ok=True)')
    status, _, check = check_resume(project, source, "")
    assert (status, check["first_divergence"]["step"]) == (1, 3)


@pytest.mark.parametrize(
    ("start", "restore", "expected_causes"),
    [
        ("threading.Thread(target=save, args=[saved]).start()", RESTORE_GENERATOR, []),
        ("pool.submit(save, saved)", "pass", [("unrestored-rng-state", 9, True)]),
    ],
)
def test_background_save_counts_where_it_starts(project, start, restore, expected_causes):
    source = f"""
        import concurrent.futures, os, pickle, threading, time, numpy as np, jaxcheck
        def save(saved):
            time.sleep(0.2)
            with open("last.pkl", "wb") as file:
                pickle.dump(saved, file)
        generator, first = np.random.default_rng(0), 0
        pool = concurrent.futures.ThreadPoolExecutor()
        if os.path.exists("last.pkl"):
            first, state = pickle.load(open("last.pkl", "rb"))
            {restore}
        for step in range(first, 6):
            jaxcheck.mark(step=True, state=[step, generator.random()])
            if step == 2:
                saved = step + 1, generator.bit_generator.state
                {start}
    """
    status, _, check = check_resume(project, source, "")
    assert (status, check["steps"]) == (len(expected_causes), 3)
    assert list_causes({"causes": []} | check) == expected_causes


def test_file_that_the_restart_does_not_read_is_no_checkpoint(project):
    other_save = "    if step == 1:\n        np.save('samples', [step])\n"
    source = format_numpy_script(interval=4) + other_save
    source = source.replace('"--resume" in sys.argv', 'os.path.exists("last.pkl")')
    status, _, check = check_resume(project, source)
    assert (status, check["verdict"], check["steps"]) == (0, "identical", 5)


def test_lost_counter_is_named(project):
    source = format_numpy_script().replace("rate *= 0.9", "seen += 1; rate = 0.9**seen")
    source = source.replace("jaxcheck\n", "jaxcheck; seen = 0\n", 1)
    check = check_resume(project, source)[2]
    assert list_causes(check) == [("unrestored-iteration-state", 4, True)]
    assert "the state of seen " in check["causes"][0]["message"]
