# rules: hardcoded-device
class Normalizer:
    def cuda(self):
        self.mean = self.mean.cuda()
