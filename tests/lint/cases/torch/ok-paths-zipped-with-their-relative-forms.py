# rules: unordered-input
import os


def listing(root, add_base):
    paths = [os.path.join(root, name) for name in os.listdir(root)]
    short = [os.path.relpath(path, root) for path in paths]
    if add_base:
        short = [os.path.join("base", path) for path in short]
    return dict(zip(paths, short))
