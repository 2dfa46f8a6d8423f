from left import *
from left import missing


def double(x):
    return 2 * x
