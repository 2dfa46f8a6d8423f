from .base import *


class Agent(Base):
    def policy(self, x):
        print(x)  # expect: jit-side-effect
        return x
