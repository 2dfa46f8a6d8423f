# rules: repeated-stream
import torch
from zoo import build_model


def train(rate):
    torch.manual_seed(0)
    model = build_model()
    optimizer = torch.optim.SGD(model.parameters(), rate)
    model(torch.randn(4, 4)).sum().backward()
    optimizer.step()


for trial in range(10):
    train(0.1 * trial)
