# rules: key-reuse
import jax.random as jr

key = jr.key(0)
for epoch in range(2):
    epoch_key = jr.fold_in(key, epoch)
    for step in range(3):
        print(jr.normal(jr.fold_in(epoch_key, 7)))  # expect: key-reuse
