"""Each way of spelling a source is caught, confirmed, and placed at its line."""

import itertools
import random

import pytest
from runtime.checking import marked, repeat
from support import write

from jaxcheck_runtime.diagnosis.minimize import minimize_candidates
from jaxcheck_runtime.diagnosis.set_iteration import iterates_over_a_set

PRELUDE = "import datetime, glob, os, pathlib, random, secrets, time, uuid, numpy as np"
DECOYS = "print(time.time(), os.getpid(), uuid.uuid4(), os.listdir())"
SPELLINGS = [
    ("python-rng", "random.random()"),
    ("numpy-rng", "np.random.rand()"),
    ("numpy-rng", "np.random.set_state(np.random.get_state()) or np.random.rand()"),
    ("os-entropy", "np.random.default_rng().random()"),
    ("os-entropy", "np.random.RandomState().rand()"),
    ("os-entropy", "np.random.seed() or np.random.rand()"),
    ("os-entropy", "random.seed() or random.random()"),
    ("os-entropy", "secrets.randbits(60)"),
    ("clock", "int(time.time())"),
    ("clock", "time.perf_counter_ns()"),
    ("clock", "datetime.datetime.now().minute"),
    ("clock", "datetime.date.today().toordinal()"),
    ("clock", "int(time.strftime('%H%M'))"),
    ("process-id", "os.getpid()"),
    ("process-id", "__import__('multiprocessing').current_process().pid"),
    ("hash-order", "[ord(letter) for letter in set('abcdefgh')]"),
    ("hash-order", "hash('seed')"),
    ("address-order", "id(np)"),
    ("file-order", "[len(name) for name in glob.glob('data/*')]"),
    ("file-order", "[len(path.name) for path in pathlib.Path('data').iterdir()]"),
    ("file-order", "[len(name) for name in next(os.walk('data'))[2]]"),
]


@pytest.mark.parametrize(("source", "expression"), SPELLINGS)
def test_spelling(project, source, expression):
    script = marked(f"{PRELUDE}\n{DECOYS}\nstate = {expression}\n{DECOYS}")
    write(project, {"train.py": script, "data/a": "", "data/bb": ""})
    (cause,) = repeat("train.py")["causes"]
    assert (cause["source"], cause["line"], cause["confirmed"]) == (source, 3, True)


SCRIPTS = {
    "a set of two, which two runs may order alike": (
        "hash-order",
        """
        print(list({"x", "y", "z", "w", "v"}))
        state = list(set(["spam", "ham"])).index("spam")  # origin
        """,
    ),
    "a set made on one line and read on another": (
        "hash-order",
        """
        unique = set("abcdefgh")
        state = [
            ord(letter)
            for letter in unique  # origin
        ]
        """,
    ),
    "a draw for a name, before the one that matters": (
        "python-rng",
        """
        import random
        name = str(random.random())
        state = random.random()  # origin
        """,
    ),
    "a seed beside a stopwatch": (
        "clock",
        """
        import time
        start = time.time()
        state = time.time_ns()  # origin
        assert time.time() - start < 1000
        """,
    ),
    "threads that append under a lock": (
        "scheduling",
        """
        import threading, time
        state, lock = [], threading.Lock()
        def load(reader):
            for row in range(12):
                time.sleep(0.001)
                with lock:
                    state.append(12 * reader + row)
        threads = [threading.Thread(target=load, args=(k,)) for k in range(8)]
        for thread in threads:
            thread.start()  # origin
        for thread in threads:
            thread.join()
        """,
    ),
    "threads that share a seeded stream": (
        "scheduling",
        """
        import random
        from concurrent.futures import ThreadPoolExecutor
        random.seed(0)
        with ThreadPoolExecutor(4) as pool:
            state = list(pool.map(lambda _: random.random(), range(96)))  # origin
        """,
    ),
    "futures taken as they complete": (
        "scheduling",
        """
        from concurrent.futures import ThreadPoolExecutor, as_completed
        with ThreadPoolExecutor(4) as pool:
            futures = [pool.submit(abs, number) for number in range(24)]
            state = [future.result() for future in as_completed(futures)]  # origin
        """,
    ),
    "a forked child, which Python reseeds": (
        "python-rng",
        """
        import multiprocessing, random
        random.seed(0)
        def draw(_):
            return random.random()  # origin
        with multiprocessing.get_context("fork").Pool(1) as pool:
            state = pool.map(draw, range(4))
        """,
    ),
    "a device that no pin reaches": (
        "unknown",
        """
        state = list(open("/dev/urandom", "rb").read(8))  # origin
        """,
    ),
}


@pytest.mark.parametrize(("source", "script"), SCRIPTS.values(), ids=SCRIPTS)
def test_script(project, source, script):
    write(project, {"train.py": marked(script)})
    (cause,) = repeat("train.py")["causes"]
    assert (cause["source"], cause["confirmed"]) == (source, source != "unknown")
    assert cause["code"].endswith("# origin")


def test_sources_that_never_reach_the_state_are_no_alarm(project):
    uses = "\n".join(f"print({expression})" for _, expression in SPELLINGS)
    write(project, {"train.py": marked(f"{PRELUDE}\n{uses}\nstate = 1"), "data/a": ""})
    assert repeat("train.py")["verdict"] == "identical"


def test_two_lines_of_one_source_are_both_named(project):
    source = (
        "import os\na = os.urandom(8)\nb = os.urandom(8)\nc = os.urandom(8)\nstate = list(a + c)"
    )
    write(project, {"train.py": marked(source)})
    assert [cause["line"] for cause in repeat("train.py")["causes"]] == [2, 4]


def test_the_search_finds_exactly_the_culprits():
    choices = random.Random(0)
    for size in range(1, 13):
        for guilty in (set(choices.sample(range(size), n)) for n in range(1, size + 1)):
            found = minimize_candidates(range(size), lambda overrides: guilty <= set(overrides))  # noqa: B023
            assert found == sorted(guilty)


def test_the_search_accuses_nobody_if_nothing_cures():
    experiments = itertools.count()
    assert minimize_candidates(range(50), lambda _: next(experiments) < 0) == []
    assert next(experiments) <= 4


@pytest.mark.parametrize(
    ("source", "is_suspect"),
    [
        ("for name in set(names) - frozen: pass", True),
        ("self.tags = {tag for tag in tags}\norder = list(self.tags)", True),
        ("seed = hash(name)", True),
        ("order = sorted(list(set(names)))", False),
        ("if name in {'a', 'b'}: print(len(set(names)))", False),
        ("def __hash__(self): return hash(self.key)", False),
    ],
)
def test_only_a_set_whose_order_may_matter_earns_extra_runs(tmp_path, source, is_suspect):
    (tmp_path / "train.py").write_text(source)
    assert iterates_over_a_set(str(tmp_path / "train.py")) == is_suspect
