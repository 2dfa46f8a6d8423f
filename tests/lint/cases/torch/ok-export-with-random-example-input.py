# rules: missing-seed
import torch

model = torch.nn.Linear(4, 2)
model.load_state_dict(torch.load("model.pt", map_location="cpu"))
example = torch.randn(1, 4)
print(model(example))
torch.onnx.export(model, example, "model.onnx")
