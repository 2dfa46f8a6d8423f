# rules: hardcoded-device
import torch


def evaluate(model, device="cuda"):
    return model.to(device)


evaluate(torch.nn.Linear(2, 2), "cuda" if torch.cuda.is_available() else "cpu")
