import torch

HAS_ACCELERATOR = torch.cuda.is_available()


def on_card():
    return torch.cuda.device_count() > 0


def require():
    if not torch.cuda.is_available():
        raise SystemExit("no GPU")
