# rules: unportable-dtype
import torch

device = "cuda" if torch.cuda.is_available() else "cpu"
signal = torch.ones(8).to(device).half()
print(torch.fft.fft(signal))  # expect: unportable-dtype
print(torch.fft.fft(signal.float()))
