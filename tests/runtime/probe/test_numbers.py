import random

import pytest

from jaxcheck_runtime.probe.results.numbers import extract_numbers


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("step 10 | loss 2.31 | step time 41.20ms", "10 2.31"),
        ("Epoch 3/10 in 0.52 sec, acc=91.5%", "3/10 91.5"),
        ('{"score": 0.5, "seconds": 1.25, "run": "run-123456"}', "0.5"),
        ("loss 0.5 seconds 1.25", "0.5"),
        ("tensor([[-1.0e-03, nan]], grad_fn=<AddmmBackward0>)", "-1.0e-03 nan"),
        ("2027-01-06 12:30:45,123 saved /tmp/a1/3/model-7.pt after 3 epochs", "3"),
        ("Wed Jan  6 12:30:45 mean 0.3±0.1 or 0.4+/-0.2", "0.3 0.1 0.4 0.2"),
        ("<Net at 0x7f12ab> 3.2 GB, 12.5 it/s, eta 0:01:02, job_id=77", ""),
        ("started 1700000000.5 as 20270106123045 on localhost:29500", ""),
        ("\x1b[32mtest_loss:0.25\x1b[0m", "0.25"),
        ("0.1,0.2;3", "0.1 0.2 3"),
        ("run 0.93", "0.93"),
        ("Test accuracy is 0.75.", "0.75"),
    ],
)
def test_only_results_are_extracted(line, expected):
    assert extract_numbers(line, has_read_clock=True) == expected.split()


def test_time_is_a_result_in_a_script_that_reads_no_clock():
    assert extract_numbers("mean waiting time: 3.5", has_read_clock=False) == ["3.5"]


def test_result_is_kept_beside_any_timing():
    generator = random.Random(0)
    timings = ["time {:.2f}", "{:.1f}s", "elapsed={:.3f}", "({:.0f} ms)", "{:.1f} it/s"]
    results = ["loss {}", "acc={}", "'f1': {}", "val/loss: {}"]
    for _ in range(300):
        value = repr(generator.uniform(-100, 100))
        parts = [generator.choice(timings).format(generator.random() * 9) for _ in range(2)]
        parts.insert(generator.randrange(3), generator.choice(results).format(value))
        line = generator.choice([" ", ", ", " | ", "\t"]).join(parts)
        assert value in extract_numbers(line, has_read_clock=True), line
