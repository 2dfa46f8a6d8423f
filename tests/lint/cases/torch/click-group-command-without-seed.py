# rules: missing-seed
# expect-anywhere: missing-seed
import numpy as np

import click


@click.group()
def cli():
    pass


@cli.command()
@click.option("--size", default=2)
def sample(size):
    print(np.random.rand(size))


if __name__ == "__main__":
    cli()
