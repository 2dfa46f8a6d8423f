# rules: late-seed
# expect-anywhere: late-seed

from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

model = GPT2LMHeadModel(GPT2Config(n_layer=1))
Trainer(model=model, args=TrainingArguments("out", seed=1)).train()
