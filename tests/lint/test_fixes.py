import subprocess
import textwrap
from collections import Counter

import pytest
from lint_cases import CASES
from lint_command import CUDA, errors, found, notebook, report, run
from support import git, python, write

from jaxcheck.fixes import command, plan
from jaxcheck.fixes.source_file import Edit

ALL = ("--fix", "--unsafe-fixes")
HAS_CUDA = "torch.cuda.is_available()"

# Each is a program as a patch: `-` lines are there before the fix, and `+` lines after it.
PATCHES = {
    "seeds after the imports": """
         '''Doc.'''
         from __future__ import annotations
         import os
         os.environ["OMP_NUM_THREADS"] = "1"
         from torch import nn
         from numpy.random import rand  # noqa
        +import numpy as np
        +import torch
        +
        +np.random.seed(0)
        +
        +torch.manual_seed(0)
         print(rand(), nn.Linear(2, 2))
    """,
    "seed in the main block": """
         import torch as th
         def main():
             print(th.nn.Linear(2, 2))
         if __name__ == "__main__":
        +    th.manual_seed(0)
             # Go.
             main()
    """,
    "seed before a draw that precedes the main block": """
         import torch
        +
        +torch.manual_seed(0)
         def build():
             return torch.nn.Linear(2, 2)
         model = build()
         if __name__ == "__main__":
             print(model)
    """,
    "seed skipped at zero": """
         import argparse, torch
         parser = argparse.ArgumentParser()
         parser.add_argument("--seed", type=int, default=0)
         args = parser.parse_args()
        -if args.seed:
        +if args.seed is not None:
             torch.manual_seed(args.seed)
         print(torch.nn.Linear(2, 2))
    """,
    "devices": f"""
         #!/usr/bin/env python
        +import torch
        -def place(é, other='cuda:0', rank=None):
        +def place(é, other='cuda:0' if {HAS_CUDA} else 'cpu', rank=None):
        -    é.cuda().half().to(other)  # half
        +    é.to("cuda" if {HAS_CUDA} else "cpu").half().to(other)  # half
        -    é.cuda(0, non_blocking=True)
        +    é.to("cuda:0" if {HAS_CUDA} else "cpu", non_blocking=True)
             é.cuda(rank)
             return f"{{é.cuda()}}"
    """,
    "a name that is taken": """
         def place(torch):
             return torch.cuda()
    """,
    "a device with a separate index": """
         import torch as th
         def place(x, rank):
             return x.to(th.device("cuda", rank))
    """,
    "backend": f"""
         import torch.distributed as dist
        +import torch
        -dist.init_process_group("nccl")
        +dist.init_process_group("nccl" if {HAS_CUDA} else "gloo")
    """,
    "map location": f"""
         import torch
         def restore(model, path):
             state = torch.load(
        -        (path),  # (newest)
        +        (path), map_location="cpu",  # (newest)
             )
             model.load_state_dict(state["model"])
        -    return torch.load(f=path)
        +    return torch.load(f=path, map_location=None if {HAS_CUDA} else "cpu")
    """,
    "listings": """
         import os
         def data(root):
        -    a = os.listdir(root)[:10]
        +    a = sorted(os.listdir(root))[:10]
        -    b = list(os.scandir(root))[:10]
        +    b = list(sorted(os.scandir(root), key=lambda entry: entry.name))[:10]
             with os.scandir(root) as entries:
                 return a, b, list(entries)[:10]
    """,
    "walk": """
         import os
         def data(root):
             paths = []
             for parent, folders, names in os.walk(root):
        +        folders.sort()
        +        names.sort()
                 for name in names:
                     paths.append(name)
             return paths[:10]
    """,
    "prints": """
         import jax
         @jax.jit
         def step(w):
        -    print("w", w.sum(), __name__, w.shape, flush=True)
        +    jax.debug.print("w {} {} {}", w.sum(), __name__, w.shape)
        -    print(f"mean {w.mean():.2f}\\t{w!s}")
        +    jax.debug.print("mean {:.2f}\\t{!s}", w.mean(), w)
             print("sum %s" % w.sum())
             print("{w}", w)
             print(w, end="")
             return w
    """,
    "keys in a row": """
         from jax import random
         def init(key, subkey=None):
        +    key, subkey2 = random.split(key)
        -    a = random.normal(key)
        +    a = random.normal(subkey2)
        +    key, subkey3 = random.split(key)
        -    b = random.normal(key=key)
        +    b = random.normal(key=subkey3)
             return a, b, random.normal(key)
    """,
    "key in a loop": """
         import jax
         def draws(key):
             for _ in range(3):
                 title = '''
                 # Draws'''
        +        key, subkey = jax.random.split(key)
        -        yield jax.random.normal(key)
        +        yield jax.random.normal(subkey)
    """,
    "keys that a line above cannot renew": """
         import jax
         def draws(key):
             return [jax.random.normal(key) for _ in range(3)]
         def outer(key):
             def inner():
                 return jax.random.normal(key), jax.random.uniform(key)
             return inner
    """,
    "cuda call": f"""
         import torch
         def timed():
        -    torch.cuda.synchronize()  # wait
        +    if {HAS_CUDA}:
        +        torch.cuda.synchronize()  # wait
             torch.cuda.synchronize(); timed()
             with pytest.raises(AssertionError):
                 torch.cuda.synchronize()
             return torch.cuda.current_device()
    """,
}


def sides(name):
    lines = textwrap.dedent(PATCHES[name]).strip("\n").split("\n")
    if not any(line[0] in "+-" for line in lines):
        return ("\n".join(lines) + "\n",) * 2
    return ("".join(f"{line[1:]}\n" for line in lines if line[0] != other) for other in "+-")


@pytest.mark.parametrize("name", PATCHES)
def test_fix(project, name):
    before, after = sides(name)
    write(project, {"a.py": before})
    assert found()
    for _ in range(2):
        found(*ALL)
        assert (project / "a.py").read_text() == after


@pytest.mark.parametrize("name", PATCHES)
def test_only_the_cuda_guard_is_safe(project, name):
    before, after = sides(name)
    write(project, {"a.py": before})
    found("--fix"), found("--unsafe-fixes")
    assert (project / "a.py").read_text() == (after if name == "cuda call" else before)


def test_fixed_programs_do_what_the_fix_promises(project):
    names = ["prints", "keys in a row", "key in a loop", "cuda call", "seed in the main block"]
    write(project, {f"m{n}.py": next(iter(sides(name))) for n, name in enumerate(names)})
    write(project, {"m5.py": CUDA, "m6.py": next(iter(sides("map location")))})
    found(*ALL)
    check = """
        import jax, torch, m0, m1, m2, m5, m6
        for value in 1.0, 2.0:
            m0.step(value)
        jax.effects_barrier()
        key = jax.random.key(0)
        assert len({float(x) for x in m1.init(key)}) == len({float(x) for x in m2.draws(key)}) == 3
        model = m5.place(torch.nn.Linear(1, 1))
        torch.save({"model": model.state_dict()}, "saved.pt")
        m6.restore(model, "saved.pt")
    """
    done = python("-c", textwrap.dedent(check))
    assert done.returncode == 0, done.stderr
    assert "w 2.0 m0 ()\n" in done.stdout and "mean 2.00\t2.0\n" in done.stdout


def test_on_every_labelled_case_fixes_compile_settle_and_add_no_finding(tmp_path, monkeypatch):
    fixed = 0
    for number, case in enumerate(c for c in CASES if c.rules & (plan.SAFE | plan.UNSAFE).keys()):
        root = tmp_path / str(number)
        write(root, case.files | {"pyproject.toml": ""})
        monkeypatch.chdir(root)
        reports = (report(*arguments)["findings"] for arguments in ((), ALL))
        before, after = (
            Counter(finding["rule"] for finding in findings if finding["severity"] != "note")
            for findings in reports
        )
        assert after <= before, case.name
        for name in case.files:
            compile((root / name).read_bytes(), name, "exec")
        assert run("--diff", "--unsafe-fixes").stdout == "", case.name
        fixed += before.total() - after.total()
    assert fixed > 10


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("encoding", "header"), [("utf-8-sig", "# é\f\n"), ("cp1252", "# coding: cp1252\n")]
)
def test_encoding_line_ends_and_mode_are_kept(project, newline, encoding, header):
    def saved(source):
        return (header + source.rstrip()).replace("\n", newline).encode(encoding)

    before, after = map(saved, sides("devices"))
    (project / "real.txt").write_bytes(before)
    (project / "real.txt").chmod(0o750)
    (project / "a.py").symlink_to("real.txt")
    found(*ALL)
    assert (project / "real.txt").read_bytes() == after
    assert (project / "real.txt").stat().st_mode & 0o777 == 0o750
    assert (project / "a.py").is_symlink()
    assert {path.name for path in project.iterdir()} == {"a.py", "real.txt", "pyproject.toml"}


def test_diff_writes_nothing_and_applies_to_give_the_fix(project):
    path, content = project / "my é.py", CUDA.rstrip().replace("\n", "\r\n").encode()
    path.write_bytes(content)
    done = run("--diff", "--unsafe-fixes")
    assert (done.exit_code, path.read_bytes()) == (1, content)
    (project / "patch").write_bytes(done.stdout_bytes)
    git("apply", "patch", check=True)
    patched = path.read_bytes()
    path.write_bytes(content)
    assert run(*ALL).exit_code == 0
    assert path.read_bytes() == patched != content


def test_what_is_fixed_and_what_is_left(project):
    left = {"quiet.py": "x.cuda()  # jaxcheck: ignore\n", "a.ipynb": notebook(CUDA), "b.py": CUDA}
    write(project, left | {"known.py": CUDA})
    run("--write-baseline", "known.json")
    done = run(*ALL, "--baseline", "known.json", "known.py", "quiet.py", "a.ipynb")
    assert done.stderr == "Fixed 1 finding in 1 file\n"
    assert {name: (project / name).read_text() for name in left} == left


@pytest.mark.parametrize("text", ["(", "# changes nothing\n"])
def test_an_edit_that_does_not_parse_or_does_not_help_is_dropped(project, monkeypatch, text):
    before, after = sides("backend")
    write(project, {"a.py": before + CUDA})
    monkeypatch.setitem(plan.UNSAFE, "hardcoded-device", lambda *_: [Edit(0, 0, text)])
    found(*ALL)
    assert (project / "a.py").read_text() == after + CUDA


def test_a_read_only_file_is_reported_and_kept(project):
    write(project, {"a.py": CUDA, "b.py": CUDA})
    (project / "a.py").chmod(0o444)
    assert errors(*ALL) == {"a.py": "was not fixed: the file is read-only"}
    assert found() == {("hardcoded-device", "a.py", 2)}


def test_an_edit_that_the_user_saves_meanwhile_is_kept(project, monkeypatch):
    def plan_slowly(*arguments):
        planned = plan.plan_fixes(*arguments)
        write(project, {"a.py": CUDA + "new = 1\n"})
        return planned

    write(project, {"a.py": CUDA})
    monkeypatch.setattr(command, "plan_fixes", plan_slowly)
    assert "changed meanwhile" in errors(*ALL)["a.py"]
    assert (project / "a.py").read_text() == CUDA + "new = 1\n"


def test_git_applies_a_diff_of_a_symlinked_file(project):
    write(project, {"real/a.py": "import torch\ntorch.cuda.synchronize()\n"})
    (project / "link.py").symlink_to("real/a.py")
    subprocess.run(["git", "apply"], input=run("--diff").stdout_bytes, cwd=project, check=True)
    assert found() == set()


def test_a_dictionary_of_keys_is_not_split(project):
    source = (
        "import flax, jax\ndef run(model, key, x):\n    rngs = {'dropout': key}\n"
        "    return model.apply({}, x, rngs=rngs), model.apply({}, -x, rngs=rngs)\n"
    )
    write(project, {"a.py": source})
    assert run("--fix", "--unsafe-fixes").exit_code == 1
    assert (project / "a.py").read_text() == source


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("torch.ones(2).to(device).numpy()", "torch.ones(2).to(device).cpu().numpy()"),
        ("torch.ones(2).double().to(device)", "torch.ones(2).double().float().to(device)"),
    ],
)
def test_a_conversion_is_inserted(project, before, after):
    header = "import torch\ndevice = 'mps' if torch.backends.mps.is_available() else 'cpu'\n"
    write(project, {"a.py": header + before})
    assert run("--fix", "--unsafe-fixes").exit_code == 0
    assert (project / "a.py").read_text() == header + after
