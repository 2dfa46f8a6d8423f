import random

VALUES = [random.random()]
