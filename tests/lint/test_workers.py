"""Forked workers. Each test uses a new process, since one that has loaded JAX never forks."""

import json
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")


def run_with_three_workers(code: str, *arguments: object) -> object:
    """Return the JSON value that `code` prints."""
    setup = (
        "import json, os, sys\n"
        "from jaxcheck_checkers import workers\n"
        "workers.count_available_workers = lambda: 3\n"
    )
    command = [sys.executable, "-c", setup + textwrap.dedent(code), *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True, timeout=60).stdout)


def test_each_item_is_claimed_once_and_every_worker_gathers_all():
    gathered = run_with_three_workers(
        """
        def task(worker):
            return sum(worker.gather_all(list(worker.claim_items(range(101)))), [])
        print(json.dumps(workers.run_in_workers(task, 8)))
        """
    )
    assert [sorted(items) for items in gathered] == [list(range(101))] * 3


def test_task_runs_again_in_the_parent_when_a_worker_dies():
    results = run_with_three_workers(
        """
        parent = os.getpid()
        def task(worker):
            items = list(worker.claim_items(range(5)))
            if os.getpid() != parent:
                os._exit(9)
            return worker.gather_all(items)
        print(json.dumps(workers.run_in_workers(task, 3)))
        """
    )
    assert results == [[[0, 1, 2, 3, 4]]]


def test_guard_in_one_worker_covers_the_helper_in_another(tmp_path):
    (tmp_path / ".git").mkdir()
    for index in range(12):
        (tmp_path / f"helper{index}.py").write_text("def move(x):\n    return x.cuda()\n")
        condition = "torch.cuda.is_available()" if index % 2 else "True"
        (tmp_path / f"script{index}.py").write_text(
            f"import torch\nfrom helper{index} import move\nif {condition}:\n    move(None)\n"
        )
    names = run_with_three_workers(
        """
        from pathlib import Path
        from jaxcheck_checkers import project_checker, session
        from jaxcheck_checkers.frontend import loader
        project_checker._BYTES_PER_WORKER = loader._BYTES_PER_WORKER = 1
        findings = session.lint([Path(sys.argv[1])], use_cache=False).findings
        print(json.dumps([finding.location.path.stem for finding in findings]))
        """,
        tmp_path,
    )
    assert sorted(names) == sorted(f"helper{index}" for index in range(0, 12, 2))
