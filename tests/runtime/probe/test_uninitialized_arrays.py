import pytest
from runtime.checking import marked, run
from support import write


@pytest.mark.parametrize(
    ("initialization", "expected"), [("pass", [("uninitialized-memory", 3)]), ("state[:] = 1", [])]
)
def test_unwritten_array_differs_although_the_heap_repeats(project, initialization, expected):
    source = f"""
        import numpy as np
        np.ones(16).sum()  # NumPy hands this block out again
        state = np.empty(16)
        {initialization}
    """
    write(project, {"train.py": marked(source)})
    causes = run("train.py")[1]["cpu-repeat"].get("causes", ())
    assert [(cause["source"], cause["line"]) for cause in causes] == expected
