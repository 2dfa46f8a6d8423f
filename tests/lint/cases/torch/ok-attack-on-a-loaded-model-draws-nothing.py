# rules: missing-seed
import torch


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)


model = Net()
model.load_state_dict(torch.load("model.pt", map_location="cpu"))
inputs = torch.ones(4, requires_grad=True)
model.layer(inputs).backward()
print(inputs.grad)
