# rules: unordered-input
import os


def split(text, held_out):
    words = set(text.split()) - set(held_out)
    return list(words)[:10]  # expect: unordered-input


def characters(path):
    text = open(path).read()
    chars = list(set(text))  # expect: unordered-input
    return {c: i for i, c in enumerate(chars)}


def counted(root):
    label = {}
    for name in os.listdir(root):  # expect: unordered-input
        label[name] = len(label)
    return label
