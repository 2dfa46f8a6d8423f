# rules: jit-stale-capture
import jax


def count_batches():
    return len(open(__file__).read())


@jax.jit
def mean_loss(total):
    return total / batches


batches = count_batches()
for epoch in range(2):
    batches = count_batches()
    print(mean_loss(1.0))
