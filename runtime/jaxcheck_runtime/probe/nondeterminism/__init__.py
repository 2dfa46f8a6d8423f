"""Sources of nondeterminism: each is observed, perturbed or overridden as configured."""
