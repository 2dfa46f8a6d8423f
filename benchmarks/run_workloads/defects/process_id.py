import os

VALUES = [os.getpid() % 101 / 101]
