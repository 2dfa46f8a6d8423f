# rules: ignored-seed
import argparse

import torch
from simulator import Simulator


def make_simulator(task, seed):  # expect: ignored-seed
    return Simulator(task)


def make_seeded_simulator(task, seed):
    return Simulator(task, seed=seed)


def make_replay(task, seed):
    del seed
    return Simulator(task, replay=True)


parser = argparse.ArgumentParser()
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
torch.manual_seed(args.seed)
make_simulator("walk", args.seed)
make_seeded_simulator("walk", args.seed)
make_replay("walk", args.seed)
