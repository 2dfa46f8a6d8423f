"""What the two workloads share: their options, their defects and their report."""

import argparse
import importlib
import json
import pickle
import resource
import statistics
import time
from pathlib import Path

import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--depth", type=int, default=4)
parser.add_argument("--batch", type=int, default=64)
parser.add_argument("--steps", type=int, default=3)
parser.add_argument("--defect", help="a module in defects/")
parser.add_argument("--log", help="a file to append the median step time and peak memory to")
parser.add_argument("--debug-mode", action="store_true", help="hash ops with torch's DebugMode")
parser.add_argument("--op-log", action="store_true", help="hash ops as jaxcheck does")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--data-seed", type=int)
parser.add_argument("--checkpoint", type=Path, help="saved halfway, and resumed from if it exists")
parser.add_argument("--exit-after-save", action="store_true")
parser.add_argument("--lose-optimizer", action="store_true", help="do not restore its state")
options = parser.parse_args()
IS_RESUMED = bool(options.checkpoint and options.checkpoint.exists())


def batches(get_state, set_state):
    weights = 1
    if options.defect:  # each is a module, since even unused code can cause extra runs
        values = importlib.import_module(f"defects.{options.defect}").VALUES
        weights = np.resize(values, options.width)
    np.random.seed(options.seed if options.data_seed is None else options.data_seed)
    times, half = [], options.steps // 2
    if IS_RESUMED:
        stream_state, state = pickle.loads(options.checkpoint.read_bytes())
        np.random.set_state(stream_state)
        set_state(*state)
    for step in range(half * IS_RESUMED, options.steps):
        batch = (np.random.randn(options.batch, options.width) * weights).astype(np.float32)
        started = time.perf_counter()
        yield batch
        times.append(time.perf_counter() - started)
        if options.checkpoint and step + 1 == half:
            options.checkpoint.write_bytes(pickle.dumps((np.random.get_state(), get_state())))
            if options.exit_after_save:
                return
    if options.log:
        with open(options.log, "a") as file:  # noqa: PTH123
            print(json.dumps([statistics.median(times), peak_memory()]), file=file)


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
