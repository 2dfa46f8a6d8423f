"""Questions that the events of a frame leave open, answered from the syntax of its function."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import takewhile
from typing import TypeGuard, get_args

from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.contexts import Scope
from jaxcheck_checkers.domain.events import ExternalCall, Write
from jaxcheck_checkers.domain.frames import Event, Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.aliases import parse_name_set
from jaxcheck_checkers.library_specs.host_effects import LOG_METHODS
from jaxcheck_checkers.name_heuristics import is_incidental_name, is_seed_name

_SHOWING = LOG_METHODS | {"print"}
_SHAPE_QUERIES = parse_name_set("shape size len numel ndim dim dtype device type")
_BLOCK_PARTS = (*get_args(ir.Stmt), ir.Arm, ir.Handler)
_TEXT_BUILDERS = parse_name_set("str join format")


def walk_body(frame: Frame) -> Iterator[ir.Node]:
    """Yield every node of a frame's code, with a module's `__main__` block."""
    for statement in frame.code.body + ([] if frame.function else frame.module.source.main):
        yield from ir.walk(statement)


def _iter_statements(
    candidates: Sequence[ir.Node], line: int, kinds: tuple[type, ...] = _BLOCK_PARTS
) -> Iterator[ir.Node]:
    """Yield the nested statements and branches that start last up to `line`, outermost first."""
    while earlier := [node for node in candidates if node.line <= line]:
        yield (found := max(earlier, key=lambda node: node.line))
        candidates = [child for child in ir.list_children(found) if isinstance(child, kinds)]


def _find_statement(frame: Frame, line: int) -> ir.Node:
    """Return the innermost statement, or branch, that starts at or before `line`."""
    body = [*frame.code.body, *([] if frame.function else frame.module.source.main)]
    return [frame.code, *_iter_statements(body, line)][-1]


def map_parents(nodes: Iterable[ir.Node]) -> dict[ir.Node, ir.Node]:
    return {child: node for node in nodes for child in ir.list_children(node)}


def map_statement_parents(frame: Frame, node: ir.Node) -> dict[ir.Node, ir.Node]:
    """Return the parent of each node in the statement that holds `node`."""
    return map_parents(ir.walk(_find_statement(frame, node.line)))


def list_enclosing_functions(module: v.Module, line: int) -> list[str]:
    """Return the names of the functions around `line`, outermost first."""
    body = [*module.source.code.body, *module.source.main]
    statements = _iter_statements(body, line, (*_BLOCK_PARTS, ir.Function))
    return [node.name for node in statements if type(node) is ir.Function]


def list_statement_words(event: Event) -> list[str]:
    """Return the names and strings in the statement of an event."""
    return [
        str(node.value) if type(node) is ir.Literal else ir.get_last_name(node)
        for node in ir.walk(_find_statement(event.frame, event.node.line))
    ]


def list_statement_targets(event: Event) -> list[str]:
    """Return what the statement of an event assigns to, as it is written."""
    statement = _find_statement(event.frame, event.node.line)
    return list(map(ir.unparse, statement.targets)) if type(statement) is ir.Assign else []


def mentions_name(node: ir.Node, names: Collection[str]) -> bool:
    return any(type(part) is ir.Name and part.name in names for part in ir.walk(node))


def list_assigned_names(event: Event) -> list[str]:
    """Return the variables and attributes that the expression of an event is assigned to."""
    return [
        ir.get_last_name(target)
        for node in walk_body(event.frame)
        if type(node) is ir.Assign and node.value is event.node
        for target in node.targets
    ]


def classify_draw_use(event: Event) -> str:
    """Return "unused" if a drawn value only times a pause, builds a name or gives a shape.

    Return "incidental" if only the names of its variables or function suggest so, or else "".
    """

    def classify(node: ir.Node, is_first_hop: bool) -> str:
        parents = map_statement_parents(event.frame, node)
        while not isinstance(
            parent := parents.get(node), ir.Assign | ir.Evaluate | ir.Return | None
        ):
            name = ir.get_last_name(parent)
            is_text = type(parent) is ir.Operation and parent.operator == "Format"
            # Flax's `init` reads only the shape of its example input.
            if name in ("sleep", "init") or (
                type(parent) is ir.Attribute and name in _SHAPE_QUERIES
            ):
                return "unused"
            if type(parent) is ir.Call and _declares_seed_option(parent):
                return "unused"
            if is_text or (type(parent) is ir.Call and name in _TEXT_BUILDERS):
                return "incidental"
            if not isinstance(parent, ir.Operation | ir.Call | ir.Attribute | ir.Comprehension):
                return ""
            node = parent
        if type(parent) is ir.Evaluate and is_first_hop and _is_warm_up(event, parent):
            return "incidental"
        if type(parent) is not ir.Assign or not is_first_hop:
            return ""
        target = parent.targets[0]
        is_scalar = type(event) is ExternalCall and (
            type(event.result) is v.Entropy or event.method == "sample"
        )
        if type(target) is ir.Name and event.frame.function and is_scalar:
            uses = {
                classify(use, False)
                for use in walk_body(event.frame)
                if type(use) is ir.Name and use.name == target.name and use is not target
            }
            if uses and "" not in uses:
                return min(uses)
        return "incidental" if is_incidental_name(ir.get_last_name(target)) else ""

    if use := classify(event.node, True):
        return use
    shuffled = event.get_argument_node(0) if _is_shuffle(event) else event.frame.code
    names = (event.frame.code.name, ir.get_last_name(shuffled))
    return "incidental" if any(map(is_incidental_name, names)) else ""


def _declares_seed_option(call: ir.Call) -> bool:
    """A drawn default stands in for a seed that the user did not give."""
    is_declaration = ir.get_last_name(call).startswith(("DEFINE_", "add_argument"))
    return is_declaration and any(
        is_seed_name(str(text)) for text in ir.list_literal_arguments(call)[:1]
    )


def _is_warm_up(event: Event, statement: ir.Evaluate) -> bool:
    """Recognise an import that calls its own function on random input, and drops the result."""
    frame = event.frame
    return (
        frame.function is None
        and not frame.analysis.is_for_script
        and type(call := statement.value) is ir.Call
        and type(call.function) is ir.Name
        and call.function.name in frame.code.local_names
        and call is not event.node
    )


def is_only_example_input(frame: Frame, target: ir.Name) -> bool:
    """Whether a variable is only passed to Flax's `init`, which reads nothing but its shape."""
    nodes = list(walk_body(frame))
    examples = {
        argument
        for node in nodes
        if type(node) is ir.Call and is_init_call(node)
        for argument in (*node.arguments[1:], *node.keywords.values())
    }
    uses = {node for node in nodes if type(node) is ir.Name and node.name == target.name} - {target}
    return bool(uses) and uses <= examples


def is_init_call(node: ir.Call) -> bool:
    """Recognise `model.init(...)`, also under a transform as in `vmap(model.init)(...)`."""
    callee = node.function
    callee = callee.arguments[0] if type(callee) is ir.Call and callee.arguments else callee
    return type(callee) is ir.Attribute and callee.name == "init"


def find_defaulted_parameter(event: Event) -> ir.Parameter | None:
    """Return the parameter whose default is the expression of `event`."""
    statement = _find_statement(event.frame, event.node.line)
    parameters = statement.function.parameters if type(statement) is ir.Define else []
    return next((entry for entry in parameters if entry.default is event.node), None)


def _is_shuffle(event: Event) -> TypeGuard[ExternalCall]:
    return type(event) is ExternalCall and event.name.endswith("random.shuffle")


def iter_shown_names(node: ir.Node) -> Iterator[str]:
    """Yield the variables whose values an expression shows, rather than just their shapes."""
    if type(node) is ir.Name:
        yield node.name
    elif ir.get_last_name(node) not in _SHAPE_QUERIES:
        for child in ir.list_children(node):
            yield from iter_shown_names(child)


def is_counter_only_shown(event: Event) -> bool:
    """Whether the index of an `enumerate`, whose argument is `event.node`, is just displayed."""
    for loop in walk_body(event.frame):
        if (
            type(loop) is ir.Loop
            and type(loop.target) is ir.Display
            and event.node in ir.walk(loop.source)
        ):
            counter = ir.get_last_name(loop.target.items[0])
            return not any(_stores_name(statement, counter) for statement in loop.body)
    return False


def _stores_name(node: ir.Node, name: str) -> bool:
    if type(node) is ir.Call and ir.get_last_name(node) in _SHOWING:
        return False
    if type(node) is ir.Arm and all(
        type(statement) is ir.Evaluate and ir.get_last_name(statement.value) in _SHOWING
        for statement in node.body
    ):
        return False
    is_name = type(node) is ir.Name and node.name == name
    return is_name or any(_stores_name(child, name) for child in ir.list_children(node))


def is_restored(write: Write) -> bool:
    """Recognise `old = x`, then `x = ...`, then `x = old`."""
    copies = {
        (ir.unparse(target), ir.unparse(node.value))
        for node in walk_body(write.frame)
        if type(node) is ir.Assign
        for target in node.targets
    }
    written = ir.unparse(write.node)
    return any(target == written and (source, target) in copies for target, source in copies)


def reads_attribute(frame: Frame, name: str) -> bool:
    """Whether a frame's code mentions an attribute on a line that does not assign it."""
    nodes = list(walk_body(frame))
    targets = (target for node in nodes if type(node) is ir.Assign for target in node.targets)
    lines = {target.line for target in targets if ir.get_last_name(target) == name}
    return any(
        type(node) is ir.Attribute and node.name == name and node.line not in lines
        for node in nodes
    )


def is_accumulation(write: Write) -> bool:
    """Whether the new value depends on the old one."""
    if write.assignment is None:
        return write.method not in ("", "setdefault")
    return ir.unparse(write.node) in map(ir.unparse, ir.walk(write.assignment.value))


def iter_returned_names(frame: Frame) -> Iterator[str]:
    for node in walk_body(frame):
        if type(node) is ir.Return:
            items = node.value.items if type(node.value) is ir.Display else [node.value]
            yield from (item.name for item in items if type(item) is ir.Name)


def is_used_whole_after(frame: Frame, names: set[str], line: int) -> bool:
    """Whether a variable is returned or passed on after `line`, and not merely looked into."""
    nodes = list(walk_body(frame))
    bases = {
        node.base for node in nodes if type(node) is ir.Subscript or type(node) is ir.Attribute
    }
    return any(
        type(node) is ir.Name and node.name in names and node.line > line and node not in bases
        for node in nodes
    )


def is_used_as_container(event: Event) -> bool:
    """Whether the function indexes, iterates over or searches the expression of `event`."""
    text = ir.unparse(event.node)
    containers = (
        node.right
        if type(node) is ir.Compare and node.operator.endswith("In")
        else getattr(node, "base", None) or getattr(node, "source", None)
        for node in walk_body(event.frame)
    )
    return any(node and ir.unparse(node) == text for node in containers)


def list_argument_sources(frame: Frame, arguments: Iterable[ir.Expr]) -> list[ir.Node]:
    """Return `arguments`, and the expressions assigned to those that are variables."""
    sources: list[ir.Node] = list(arguments)
    names = {node.name for node in sources if type(node) is ir.Name}
    return sources + [
        node.value
        for node in walk_body(frame)
        if type(node) is ir.Assign and not names.isdisjoint(map(ir.get_last_name, node.targets))
    ]


def has_slice(node: ir.Node) -> bool:
    return any(type(part) is ir.Operation and part.operator == "Slice" for part in ir.walk(node))


def iter_tests(scope: Scope) -> Iterator[ir.Node]:
    """Yield the conditions of the branches around a scope."""
    for outer in scope.chain():
        if outer.kind in ("then", "else") and outer.node:
            yield getattr(outer.node, "test", outer.node)


def is_first_iteration_only(scope: Scope, loop: Scope) -> bool:
    """Whether `scope` lies behind `step == 0` or `state is None` within `loop`."""
    return any(
        inner.kind == "then"
        and type(test := getattr(inner.node, "test", None)) is ir.Compare
        and type(test.left) is not ir.Operation
        and (test.operator, ir.unparse(test.right)) in (("Eq", "0"), ("Is", "None"))
        for inner in takewhile(lambda inner: inner is not loop, scope.chain())
    )


def is_behind_seed_test(event: Event) -> bool:
    """Whether a branch around `event` tests a seed, even one whose outcome is known."""
    return any(
        is_seed_name(ir.get_last_name(node))
        for test in iter_tests(event.scope)
        for node in ir.walk(test)
    )


def is_fallback_seed(event: Event) -> bool:
    """Whether a draw is assigned to a seed, in a branch on whether one was given."""
    if not event.scope.guards & Guard.SEED_TEST:
        return False
    statement = _find_statement(event.frame, event.node.line)
    return type(statement) is ir.Assign and any(
        is_seed_name(ir.get_last_name(target)) for target in statement.targets
    )


def is_loop_invariant(node: ir.Node, loop: ir.Loop | ir.Clause) -> bool:
    """Whether an expression calls nothing, and names nothing that the loop assigns."""
    assigned = {
        ir.unparse(part)
        for statement in ir.walk(loop)
        for target in (
            statement.targets
            if type(statement) is ir.Assign
            else [getattr(statement, "target", None)]
        )
        if target
        for part in ir.walk(target)
    }
    return not any(
        type(part) is ir.Call
        or (type(part) is not ir.Literal and ir.unparse(part) in assigned - {"..."})
        for part in ir.walk(node)
    )


def list_attribute_names(node: ir.Node) -> set[str]:
    """Return the attributes that code mentions, by name or as a string."""
    parts = list(ir.walk(node))
    strings = {str(part.value) for part in parts if type(part) is ir.Literal}
    return strings | {part.name for part in parts if type(part) is ir.Attribute}


def iter_incremented_attributes(function: ir.Function) -> Iterator[ir.Attribute]:
    """Yield each `self.x` that a method adds a literal to."""
    for node in ir.walk(function):
        if type(node) is ir.Assign and node.targets:
            target, value = node.targets[0], node.value
            pairs = (
                zip(target.items, value.items, strict=False)
                if type(target) is ir.Display and type(value) is ir.Display
                else [(target, value)]
            )
            for part, source in pairs:
                if (
                    type(part) is ir.Attribute
                    and ir.unparse(part.base) == "self"
                    and type(source) is ir.Operation
                    and source.operator == "Add"
                    and ir.unparse(source.operands[0]) == ir.unparse(part)
                    and type(source.operands[-1]) is ir.Literal
                ):
                    yield part


def is_read_outside_output(frame: Frame, names: Collection[str]) -> bool:
    """Whether an attribute or entry with one of these names is read for more than a message."""

    def is_read(node: ir.Node) -> bool:
        if (type(node) is ir.Operation and node.operator == "Format") or (
            type(node) is ir.Call and ir.get_last_name(node) in _SHOWING | _TEXT_BUILDERS
        ):
            return False
        is_spread = type(node) is ir.Call and any(
            ir.get_last_name(part) in ("vars", "__dict__", "asdict") for part in node.spread
        )
        is_match = isinstance(node, ir.Attribute | ir.Subscript) and ir.get_last_name(node) in names
        return is_spread or is_match or any(map(is_read, ir.list_children(node)))

    return any(map(is_read, frame.code.body + ([] if frame.function else frame.module.source.main)))
