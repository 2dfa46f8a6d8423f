"""Calls that no rule looks at. Most calls are among these, so they are not kept."""

from jaxcheck_checkers.library_specs.aliases import parse_name_set, qualify_names

IGNORED_CALLS = (
    parse_name_set(
        "isinstance issubclass hasattr getattr setattr callable len super type str repr format"
        " range"
        " int float bool abs round min max sum any all list tuple set frozenset sorted reversed"
        " enumerate zip vars ValueError TypeError KeyError ImportError RuntimeError"
        " NotImplementedError AttributeError OSError warnings.warn"
    )
    | qualify_names("os.path", "join exists isfile isdir dirname basename splitext abspath")
    | qualify_names(
        "torch", "cat stack matmul where einsum sum mean sqrt exp log sigmoid tanh clamp"
    )
    | qualify_names("torch.nn", "LayerNorm ReLU GELU Identity ModuleList Sequential")
    | qualify_names("copy", "copy deepcopy")
)
IGNORED_METHODS = parse_name_set(
    "__init__ get pop items keys values append extend setdefault copy join strip lstrip rstrip"
    " startswith endswith format lower upper view size dim transpose permute unsqueeze squeeze"
    " expand contiguous flatten sum mean float detach clone masked_fill warning_once"
)
