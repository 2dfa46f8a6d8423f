class Base:
    def act(self, x):
        return self.policy(x)
