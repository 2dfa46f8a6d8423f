# rules: unordered-input
import os


def index(labels, root):
    classes = list({int(label) for label in labels})
    sizes = {name: len(name) for name in os.listdir(root)}
    files = os.listdir(root)
    files = sorted(files)
    return classes[0], dict(enumerate(classes)), sizes["a"], files[:2]
