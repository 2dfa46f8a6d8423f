# verdict: identical
# suite: slow
import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments, set_seed
set_seed(0)
model = BertForSequenceClassification(BertConfig(vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16))
data = [{"input_ids": torch.randint(50, (8,)), "labels": i % 2} for i in range(64)]
Trainer(model, TrainingArguments("out", max_steps=1000, report_to=[], save_steps=1), train_dataset=data).train()
