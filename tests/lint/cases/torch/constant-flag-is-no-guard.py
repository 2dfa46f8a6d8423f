# rules: hardcoded-device

USE_CUDA = True


def place(x):
    if USE_CUDA:
        x = x.cuda()  # expect: hardcoded-device
    return x


def wrong_exception(x):
    try:
        return x.cuda()  # expect: hardcoded-device
    except RuntimeError:
        return x


def by_rank(x, rank):
    return x.to(f"cuda:{rank}")  # expect: hardcoded-device
