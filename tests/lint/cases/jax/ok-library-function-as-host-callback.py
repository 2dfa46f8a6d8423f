# rules: jit-side-effect
import jax
import wandb


@jax.jit
def step(metrics):
    jax.experimental.io_callback(wandb.log, None, metrics)
    jax.debug.callback(print, metrics)
    return metrics
