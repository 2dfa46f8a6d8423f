"""Reads MODEL DTYPE DEFECT from a file. Defects act inside the model, unseen in the inputs."""

import sys
from pathlib import Path

import torch
from torch import nn

name, dtype, defect = Path(sys.argv[1]).read_text().split()
torch.manual_seed(0)
VOCABULARY_SIZE = 256


def create_transformers_model(class_name, **options):
    import transformers

    model_class = getattr(transformers, class_name)
    return model_class(model_class.config_class(**options))


class WordLanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY_SIZE, 64)
        self.lstm = nn.LSTM(64, 64, num_layers=2, dropout=0.2, batch_first=True)
        self.head = nn.Linear(64, VOCABULARY_SIZE)

    def forward(self, tokens):
        return (self.head(self.lstm(self.embedding(tokens))[0]),)


MODELS = {
    "resnet-18": lambda: create_transformers_model(
        "ResNetForImageClassification",
        layer_type="basic",
        embedding_size=16,
        hidden_sizes=[16, 32, 64, 128],
        depths=[2, 2, 2, 2],
        num_labels=10,
    ),
    "mobilenet-v2": lambda: create_transformers_model(
        "MobileNetV2ForImageClassification",
        depth_multiplier=0.35,
        finegrained_output=False,
        num_labels=10,
    ),
    "gpt-2": lambda: create_transformers_model(
        "GPT2LMHeadModel",
        vocab_size=VOCABULARY_SIZE,
        n_embd=64,
        n_layer=4,
        n_head=4,
        use_cache=False,
    ),
    "bert": lambda: create_transformers_model(
        "BertForMaskedLM",
        vocab_size=VOCABULARY_SIZE,
        hidden_size=64,
        intermediate_size=256,
        num_hidden_layers=4,
        num_attention_heads=4,
    ),
    "lstm": WordLanguageModel,
}
is_vision = name in ("resnet-18", "mobilenet-v2")


if (name, dtype) == ("lstm", "bfloat16"):  # oneDNN needs AVX-512 for this
    torch.backends.mkldnn.enabled = False


class Loss(nn.Module):
    def __init__(self):
        super().__init__()
        self.model = MODELS[name]()

    def forward(self, inputs, labels):
        if defect == "row":
            inputs = torch.cat([inputs[1:2], inputs[1:]])
        if defect == "batch":
            row_count = 30 + min(2, torch.get_num_threads())
            inputs, labels = inputs[:row_count], labels[:row_count]
        with torch.autocast("cpu", torch.bfloat16, enabled=dtype == "bfloat16"):
            logits = self.model(inputs)[0]
        return nn.functional.cross_entropy(logits.float().flatten(0, -2), labels.flatten())


compute_loss = Loss().train()
scale = 1.01 if defect == "rate" else 1.0
if is_vision:
    optimizer = torch.optim.SGD(compute_loss.parameters(), 0.1 * scale, 0.9, weight_decay=5e-4)
else:
    optimizer = torch.optim.AdamW(compute_loss.parameters(), 1e-3 * scale)
while True:
    if is_vision:
        batch = torch.rand(32, 3, 32, 32), torch.randint(10, (32,))
    else:
        batch = torch.randint(VOCABULARY_SIZE, (2, 32, 16))
    optimizer.zero_grad()
    compute_loss(*batch).backward()
    optimizer.step()
