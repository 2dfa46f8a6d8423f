# rules: unsaved-rng-state
import torch


def save(state, path):
    torch.save(state, path)  # expect: unsaved-rng-state


def checkpoint(model, opt, epoch):
    save(dict(net=model.state_dict(), opt=opt.state_dict(), epoch=epoch), "last.pt")
