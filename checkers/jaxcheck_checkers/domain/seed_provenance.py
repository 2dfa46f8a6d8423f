"""Where a seed comes from. A literal has no sources; any other value has a set of these bits."""

import operator
from functools import reduce

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.name_heuristics import is_epoch_name, is_rank_name, is_seed_name

SEED_OPTION = 1
SETTING = 2  # any other option, which is the same for the whole run and on every rank
RANK = 4
WORKER = 8  # the id or seed of a DataLoader's worker
UNKNOWN = 16  # it may differ between ranks, or from one iteration to the next
OVERLAPS = 32  # a rank or worker plus the epoch: neighbours repeat each other, one epoch apart
_TRACKED = SEED_OPTION | RANK | WORKER


def get_sources(value: v.Value | None) -> int:
    if type(value) is v.Derived:
        return value.sources
    if type(value) is v.Option:
        if is_seed_name(value.name):
            return SEED_OPTION
        return (
            RANK
            if is_rank_name(value.name)
            else SETTING
            if value.from_user and value.name
            else UNKNOWN
        )
    if type(value) is v.OneOf:
        return reduce(operator.or_, map(get_sources, value.options))
    return 0 if type(value) is v.Constant or value is v.FIXED else UNKNOWN


def has_seed_option(value: v.Value | None) -> bool:
    return bool(get_sources(value) & SEED_OPTION)


def is_literal_seed(value: v.Value | None) -> bool:
    return not get_sources(value) and value != v.NONE


def is_steady(value: v.Value | None) -> bool:
    """Whether a seed is given, and is the same each time that this process uses it."""
    return not get_sources(value) & (UNKNOWN | WORKER) and v.NONE not in ops.get_alternatives(
        value or v.NONE
    )


def derive_number(node: ir.Operation, operands: list[v.Value]) -> v.Value:
    """Return the result of arithmetic on numbers."""
    parts = [get_sources(operand) for operand in operands]
    sources = reduce(operator.or_, parts, 0)
    if not sources & _TRACKED:
        return v.UNKNOWN
    if node.operator == "Add":
        is_epoch = [is_epoch_name(ir.get_last_name(operand)) for operand in node.operands]
        is_unscaled = [
            part & (RANK | WORKER) and type(operand) is not ir.Operation
            for part, operand in zip(parts, node.operands, strict=True)
        ]
        sources |= OVERLAPS if any(is_epoch) and any(is_unscaled) else 0
    elif node.operator != "Mod":
        sources &= ~OVERLAPS
    return v.Derived(sources)
