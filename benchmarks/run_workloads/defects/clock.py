import time

VALUES = [time.time() % 7]
