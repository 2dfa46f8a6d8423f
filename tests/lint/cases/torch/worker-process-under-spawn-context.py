# rules: missing-seed
# expect-anywhere: missing-seed
import torch
import torch.multiprocessing as mp


def work(rank):
    print(torch.rand(1))


if __name__ == "__main__":
    torch.manual_seed(0)
    process = mp.get_context("spawn").Process(target=work, args=(0,))
    process.start()
