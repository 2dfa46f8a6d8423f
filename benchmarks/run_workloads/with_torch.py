from contextlib import ExitStack

import torch
from torch import nn
from workload import batches, options

torch.manual_seed(options.seed)
layers = [
    nn.Sequential(nn.Linear(options.width, options.width), nn.GELU()) for _ in range(options.depth)
]
model = nn.Sequential(*layers)
optimizer = torch.optim.AdamW(model.parameters())


def set_state(weights, optimizer_state):
    model.load_state_dict(weights)
    if not options.lose_optimizer:
        optimizer.load_state_dict(optimizer_state)


for batch in batches(lambda: (model.state_dict(), optimizer.state_dict()), set_state):
    with ExitStack() as stack:
        if options.op_log:
            from jaxcheck_runtime.probe.pytorch.dispatch_modes import OpLog

            stack.enter_context(OpLog())
        if options.debug_mode:
            from torch.utils._debug_mode import DebugMode

            stack.enter_context(DebugMode())
            stack.enter_context(DebugMode.log_tensor_hashes())
        optimizer.zero_grad()
        model(torch.from_numpy(batch)).square().mean().backward()
        optimizer.step()
