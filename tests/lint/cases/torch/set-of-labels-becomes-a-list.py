# rules: unordered-input
import glob
import random
from pathlib import Path


def classes(rows):
    names = list({row.strip() for row in rows})  # expect: unordered-input
    return {name: i for i, name in enumerate(names)}


def first_half(root):
    files = [f for f in Path(root).glob("*.png")]  # expect: unordered-input
    return files[: len(files) // 2]


def shuffled(root):
    files = glob.glob(root)  # expect: unordered-input
    random.Random(0).shuffle(files)
    return files
