"""Whether the memory that `empty` returns is filled before it is read."""

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import (
    list_attribute_names,
    map_statement_parents,
    walk_body,
)
from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import ExternalCall
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.aliases import parse_name_set
from jaxcheck_checkers.name_heuristics import is_initializer_function

_ARITHMETIC = parse_name_set("Add Sub Mult Div MatMult Pow")
_READING_METHODS = parse_name_set("add_ mul_ sub_ scatter_add_ index_add_ sum mean")
_PASSIVE_METHODS = parse_name_set("to cuda float half double requires_grad_")
# They fill every parameter, whatever its name.
_BULK_FILLERS = ("load_state_dict", "from_pretrained", "load_from_checkpoint", "post_init")
_PARAMETER_LISTS = parse_name_set("parameters named_parameters state_dict _parameters")


def has_no_elements(call: ExternalCall) -> bool:
    sizes = ops.get_known_items(call.first) or call.arguments.positional
    return (
        not sizes
        or v.Constant(0) in sizes
        or call.arguments.keywords.get("device") == v.Constant("meta")
    )


def _skip_passive_calls(node: ir.Node, parents: dict[ir.Node, ir.Node]) -> ir.Node:
    while type(parent := parents.get(node)) is ir.Attribute and parent.name in _PASSIVE_METHODS:
        node = parents[parent]
    return node


def find_read_before_fill(call: ExternalCall) -> ir.Node | None:
    """Return the first use of a local variable that holds the result, if it is arithmetic."""
    parents = map_statement_parents(call.frame, call.node)
    assignment = parents.get(_skip_passive_calls(call.node, parents))
    if type(assignment) is not ir.Assign or type(target := assignment.targets[0]) is not ir.Name:
        return None
    if target.name in call.frame.code.captured:
        return None
    uses = [
        node
        for node in walk_body(call.frame)
        if type(node) is ir.Name and node.name == target.name and node.line > call.node.line
    ]
    first = min(uses, key=lambda node: (node.line, node.column), default=None)
    if first is None:
        return None
    parents = map_statement_parents(call.frame, first)
    parent = parents.get(first)
    if type(parent) is ir.Subscript and parent.base is first:
        parent = parents.get(parent)
    is_read = (
        (type(parent) is ir.Operation and parent.operator in _ARITHMETIC)
        or (type(parent) is ir.Assign and parent.augmented)
        or (type(parent) is ir.Attribute and parent.name in _READING_METHODS)
    )
    return first if is_read else None


def find_parameter_name(call: ExternalCall) -> str:
    """Return `x` for `self.x = Parameter(empty(...))`, also within a `ParameterList`."""
    if not call.frame.function or not call.frame.function.owner:
        return ""
    parents = map_statement_parents(call.frame, call.node)
    node = parents.get(_skip_passive_calls(call.node, parents))
    if (
        type(node) is not ir.Call
        or ir.get_last_name(node) != "Parameter"
        or (
            "requires_grad" in node.keywords
            and ir.unparse(node.keywords["requires_grad"]) != "True"
        )
    ):
        return ""
    while isinstance(node, ir.Call | ir.Comprehension | ir.Display | ir.Attribute):
        if type(node) is ir.Call and ir.get_last_name(node) not in {
            "Parameter",
            "ParameterList",
            *_PASSIVE_METHODS,
        }:
            return ""
        node = parents.get(node)
    target = node.targets[0] if type(node) is ir.Assign else None
    return target.name if type(target) is ir.Attribute else ""


def may_be_filled(project: Project, call: ExternalCall, name: str) -> bool:
    """Whether any code that this entry point runs, or any method of the class, may fill `name`."""
    if any(project.calls(methods=_BULK_FILLERS)):
        return True
    owner = call.frame.function.owner if call.frame.function else None
    if owner is None or any(
        not base.startswith("torch.nn.Module") for base in owner.external_bases if base
    ):
        return True  # a library's base class may fill it
    filled = project.get_cache(_FilledNames)
    members = (member for kind in owner.mro for member in kind.fields.values())
    functions = [member.node for member in members if type(member) is v.Function]
    functions += [frame.code for frame in project.frames if frame.function]
    return any(name in filled[code] or "*" in filled[code] for code in functions)


class _FilledNames(dict[ir.Function, set[str]]):
    """The attributes that a function may fill, with `*` if it fills parameters in a loop."""

    def __missing__(self, code: ir.Function) -> set[str]:
        names: set[str] = set()
        nodes = list(ir.walk(code))
        for node in nodes:
            last_name = ir.get_last_name(node)
            if type(node) is ir.Call and (
                (last_name.endswith("_") and not last_name.endswith("__"))
                or is_initializer_function(ir.unparse(node.function).replace("__init__", ""))
            ):
                names |= list_attribute_names(node) | {"<fills>"}
            elif (
                type(node) is ir.Assign
                and node.targets
                and (
                    type(node.targets[0]) is ir.Subscript
                    or ir.get_last_name(node.targets[0]) == "data"
                )
            ):
                names |= list_attribute_names(node.targets[0]) | {"<fills>"}
        mentioned = list_attribute_names(code)
        if "<fills>" in names and code.name not in ("forward", "__init__"):
            names |= mentioned  # it may reach the attribute through a variable
        elif "<fills>" in names:
            names.update(
                *(list_attribute_names(node.source) for node in nodes if type(node) is ir.Loop)
            )
        self[code] = names | (
            {"*"} if "<fills>" in names and not _PARAMETER_LISTS.isdisjoint(mentioned) else set()
        )
        return self[code]
