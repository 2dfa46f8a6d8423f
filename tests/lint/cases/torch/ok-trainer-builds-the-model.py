# rules: late-seed, missing-seed

from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments


def build():
    return GPT2LMHeadModel(GPT2Config(n_layer=1))


Trainer(model_init=build, args=TrainingArguments("out")).train()
