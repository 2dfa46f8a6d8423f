# rules: nondeterministic-setting
import torch


def work(rank):
    torch.backends.cudnn.benchmark = True  # expect: nondeterministic-setting


def main(args):
    if args.spawn:
        torch.multiprocessing.spawn(work)
    else:
        work(0)
