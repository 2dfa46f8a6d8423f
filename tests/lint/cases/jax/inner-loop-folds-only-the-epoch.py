# rules: key-reuse
import jax.random as jr

key = jr.key(0)
for epoch in range(2):
    for step in range(3):
        print(jr.normal(jr.fold_in(key, epoch)))  # expect: key-reuse
