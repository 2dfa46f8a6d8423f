"""Reads MODEL DTYPE DEFECT from a file. Defects are compiled in, unseen in the inputs."""

import functools
import os
import sys
from pathlib import Path

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax

name, dtype, defect = Path(sys.argv[1]).read_text().split()
Dense = functools.partial(nn.Dense, dtype=dtype)
Conv = functools.partial(nn.Conv, use_bias=False, dtype=dtype)


class ResNet(nn.Module):
    """The CIFAR network of He et al., with eight layers."""

    @nn.compact
    def __call__(self, images):
        norm = functools.partial(nn.BatchNorm, use_running_average=False, dtype=dtype)
        hidden = nn.relu(norm()(Conv(16, (3, 3))(images)))
        for width, stride in ((16, 1), (32, 2), (64, 2)):
            residual = nn.relu(norm()(Conv(width, (3, 3), stride)(hidden)))
            residual = norm()(Conv(width, (3, 3))(residual))
            skip = hidden if stride == 1 else Conv(width, (1, 1), stride)(hidden)
            hidden = nn.relu(skip + residual)
        return Dense(10)(hidden.mean((1, 2)))


class VisionTransformer(nn.Module):
    @nn.compact
    def __call__(self, images):
        hidden = Conv(64, (4, 4), 4)(images).reshape(len(images), -1, 64)
        hidden += self.param("positions", nn.initializers.normal(0.02), hidden.shape[1:])
        for _ in range(2):
            hidden += nn.SelfAttention(4, dtype=dtype)(nn.LayerNorm(dtype=dtype)(hidden))
            hidden += Dense(64)(nn.gelu(Dense(128)(nn.LayerNorm(dtype=dtype)(hidden))))
        return Dense(10)(nn.LayerNorm(dtype=dtype)(hidden).mean(1))


class GruClassifier(nn.Module):
    @nn.compact
    def __call__(self, images):
        hidden = images.reshape(len(images), 16, -1)
        for _ in range(2):
            hidden = nn.RNN(nn.GRUCell(64, dtype=dtype))(hidden)
        return Dense(10)(hidden[:, -1])


@jax.jit
def train_step(params, statistics, optimizer_state, images, labels):
    if defect == "row":
        images = images.at[0].set(images[1])
    if defect == "batch":
        row_count = 30 + min(2, len(os.sched_getaffinity(0)))
        images, labels = images[:row_count], labels[:row_count]

    def compute_loss(params):
        logits, updated = model.apply(
            {"params": params, **statistics}, images, mutable=list(statistics)
        )
        loss = optax.softmax_cross_entropy_with_integer_labels(logits.astype("float32"), labels)
        return loss.mean(), (updated, (logits.argmax(-1) == labels).mean())

    (loss, (statistics, accuracy)), gradients = jax.value_and_grad(compute_loss, has_aux=True)(
        params
    )
    updates, optimizer_state = optimizer.update(gradients, optimizer_state, params)
    return optax.apply_updates(params, updates), statistics, optimizer_state, loss, accuracy


model = {"resnet-8": ResNet, "vit": VisionTransformer, "gru": GruClassifier}[name]()
statistics = jax.jit(model.init)(jax.random.key(0), jnp.ones((1, 16, 16, 3)))
params = statistics.pop("params")
scale = 1.01 if defect == "rate" else 1.0
optimizer = optax.sgd(0.1 * scale, 0.9) if name == "resnet-8" else optax.adamw(1e-3 * scale)
optimizer_state = optimizer.init(params)
generator = np.random.default_rng(0)
while True:
    batch = generator.standard_normal((32, 16, 16, 3), np.float32), generator.integers(10, size=32)
    params, statistics, optimizer_state, *_ = train_step(
        params, statistics, optimizer_state, *batch
    )
