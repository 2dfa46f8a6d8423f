"""What the autograd graph of a loss tells before it is run."""

import math
from typing import Any, NamedTuple

import torch

# On several CPU threads these add up in the order of arrival.
_RACY_NODES = ("IndexBackward", "IndexPutBackward", "TakeBackward", "PutBackward", "UnsafeIndex")
_PARALLEL_GRAIN_SIZE = 1 << 15  # elements; torch leaves less than this to one thread


class GraphSummary(NamedTuple):
    leaves: list[torch.Tensor]
    may_race: bool


def read_graph(losses: list[torch.Tensor]) -> GraphSummary:
    nodes: list[Any] = [loss.grad_fn for loss in losses if loss.grad_fn]
    seen = set(nodes)
    for node in nodes:
        for child, _ in node.next_functions:
            if child is not None and child not in seen:
                seen.add(child)
                nodes.append(child)
    leaves = [node.variable for node in nodes if type(node).__name__ == "AccumulateGrad"]
    return GraphSummary(leaves, torch.get_num_threads() > 1 and any(map(_is_racy, nodes)))


def _is_racy(node: Any) -> bool:
    if not type(node).__name__.startswith(_RACY_NODES):
        return False
    results = getattr(node, "_input_metadata", None)  # torch 2.4 does not tell their sizes
    return results is None or any(math.prod(x.shape) >= _PARALLEL_GRAIN_SIZE for x in results)
