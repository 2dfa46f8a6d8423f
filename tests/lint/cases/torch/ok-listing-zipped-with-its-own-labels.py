# rules: unordered-input
import os


def examples(root):
    names, labels = [], []
    for position, name in enumerate(os.listdir(root)):
        if position % 100 == 0:
            print("scanned", position)
        names.append(name)
        labels.append(name[0])
    return sorted(zip(names, labels))
