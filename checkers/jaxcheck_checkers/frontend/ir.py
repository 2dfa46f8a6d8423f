"""The reduced syntax that the analysis reads in place of Python's own tree.

It has a third of the node kinds, knows which names each block binds, and is plain data: it
is cached without pickle. Chains (`a + b + c`, `elif`) are flat, so
depth follows indentation, not length.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import astuple


class Node(Struct, tag=True, array_like=True, gc=False, eq=False):
    line: int
    column: int


class Literal(Node):
    value: str | int | float | bool | None


class Name(Node):
    name: str


class Attribute(Node):
    base: Expr
    name: str


class Subscript(Node):
    base: Expr
    index: Expr


class Call(Node):
    function: Expr
    arguments: list[Expr]
    keywords: dict[str, Expr]
    spread: list[Expr]  # **mappings

    @property
    def has_starred(self) -> bool:
        return any(type(argument) is Starred for argument in self.arguments)


class Starred(Node):
    value: Expr


class Display(Node):
    kind: str  # tuple, list or set
    items: list[Expr]


class DictDisplay(Node):
    keys: list[Expr | None]  # None stands for **
    values: list[Expr]


class Operation(Node):
    """Arithmetic by its `ast` name; also `Slice`, `Format` (an f-string) and `Opaque`."""

    operator: str
    operands: list[Expr]


class Compare(Node):
    operator: str
    left: Expr
    right: Expr


class Logic(Node):
    operator: str  # And, Or or Not
    operands: list[Expr]


class Choice(Node):
    test: Expr
    then: Expr
    otherwise: Expr


class Clause(Node):
    target: Expr
    source: Expr
    tests: list[Expr]


class Comprehension(Node):
    kind: str  # list, set, dict or iterator
    element: Expr
    clauses: list[Clause]
    binds: list[str]


class Walrus(Node):
    target: Name
    value: Expr


class Yield(Node):
    value: Expr
    delegates: bool


class Parameter(Node):
    name: str
    default: Expr | None
    annotation: Expr | None


class Function(Node):
    """A `def`, a lambda (named `<lambda>`) or the body of a module."""

    name: str
    positional: list[Parameter]
    keyword_only: list[Parameter]
    star: str | None
    double_star: str | None
    decorators: list[Expr]
    body: list[Stmt]
    local_names: frozenset[str]
    captured: frozenset[str]  # own names that inner functions mention
    rebound: frozenset[str]  # names assigned from inner functions, by `global` or `nonlocal`
    global_names: frozenset[str]
    is_generator: bool
    tested: frozenset[str]  # own names that it compares, or looks something up by
    shaped: frozenset[str] = frozenset()  # own names that it uses as tensors, as in `x.shape`
    placed: frozenset[str] = frozenset()  # own names whose device it reads

    @property
    def parameters(self) -> list[Parameter]:
        return self.positional + self.keyword_only

    @property
    def parameter_names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]


class Define(Node):
    function: Function


class ClassDef(Node):
    name: str
    bases: list[Expr]
    decorators: list[Expr]
    body: list[Stmt]
    binds: list[str]
    fields: list[Parameter]  # annotated names, as dataclasses read them
    changing: frozenset[str]  # attributes assigned outside the constructor


class Assign(Node):
    targets: list[Expr]
    value: Expr
    augmented: bool = False  # `x += 1` is held as `x = x + 1`


class Evaluate(Node):
    value: Expr


class Return(Node):
    value: Expr


class Leave(Node):
    kind: str  # raise, break or continue
    exception: str = ""  # the last part of its name


class Arm(Node):
    test: Expr
    body: list[Stmt]


class If(Node):
    """Also `match`, and `assert`, which is held as `if not test: raise`."""

    arms: list[Arm]
    otherwise: list[Stmt]
    binds: list[str]


class Loop(Node):
    target: Expr | None  # None for `while`, whose test is then the source
    source: Expr
    body: list[Stmt]
    otherwise: list[Stmt]
    binds: list[str]


class With(Node):
    managers: list[Expr]
    targets: list[Expr | None]
    body: list[Stmt]


class Handler(Node):
    catches: list[str]  # last parts of the exceptions' names
    body: list[Stmt]


class Try(Node):
    body: list[Stmt]
    handlers: list[Handler]
    otherwise: list[Stmt]
    final: list[Stmt]
    binds: list[str]


class Import(Node):
    module: str
    level: int
    member: str | None  # None for `import module`
    alias: str | None

    @property
    def bound_name(self) -> str:
        return self.alias or self.member or self.module.partition(".")[0]


Expr = (
    Literal
    | Name
    | Attribute
    | Subscript
    | Call
    | Starred
    | Display
    | DictDisplay
    | Operation
    | Compare
    | Logic
    | Choice
    | Comprehension
    | Walrus
    | Yield
    | Function
)
Stmt = Define | ClassDef | Assign | Evaluate | Return | Leave | If | Loop | With | Try | Import


class Source(Struct, array_like=True):
    """One file. The `__main__` block is kept apart, because importing does not run it."""

    code: Function
    main: list[Stmt]


def unparse(node: Node) -> str:
    """Return an expression much as the user wrote it, with the details elided."""
    match node:
        case Name():
            return node.name
        case Attribute():
            return f"{unparse(node.base)}.{node.name}"
        case Subscript():
            return f"{unparse(node.base)}[{unparse(node.index)}]"
        case Call():
            return f"{unparse(node.function)}({'...' if node.arguments or node.keywords else ''})"
        case Literal():
            return repr(node.value)
        case Function():
            return node.name
    return "..."


def get_last_name(node: Node) -> str:
    """Return `c` for `a.b.c`, `c()` or `a["c"]`."""
    if type(node) is Name or type(node) is Attribute:
        return node.name
    if type(node) is Call:
        return get_last_name(node.function)
    if type(node) is Subscript:
        index = node.index
        if type(index) is Literal and isinstance(index.value, str):
            return index.value
        return get_last_name(node.base)
    return ""


def get_root_name(node: Node) -> Name | None:
    """Return `a` for `a.b[0].c`."""
    while type(node) is Attribute or type(node) is Subscript:
        node = node.base
    return node if type(node) is Name else None


def list_children(node: Node) -> list[Node]:
    if type(node) is Name or type(node) is Literal:
        return []
    if type(node) is Attribute:
        return [node.base]
    if type(node) is Call:
        return [node.function, *node.arguments, *node.keywords.values(), *node.spread]
    children = []
    for value in astuple(node)[2:]:
        if isinstance(value, Node):
            children.append(value)
        elif type(value) is list:
            children += [item for item in value if isinstance(item, Node)]
    return children


def walk(node: Node) -> Iterator[Node]:
    pending = [node]
    while pending:
        current = pending.pop()
        yield current
        pending.extend(list_children(current))


def list_literal_arguments(node: Node) -> list[object]:
    if type(node) is not Call:
        return []
    arguments = (*node.arguments, *node.keywords.values())
    return [argument.value for argument in arguments if type(argument) is Literal]


def find_stored_counter(loop: Loop) -> Node | None:
    """Return where a loop stores at, or stores, a variable that it increments by a literal."""
    assignments = [node for node in walk(loop) if type(node) is Assign]
    counters = {
        get_last_name(node.targets[0])
        for node in assignments
        if node.augmented
        and type(node.targets[0]) is Name
        and type(node.value) is Operation
        and type(node.value.operands[1]) is Literal
    }
    for node in assignments:
        if type(target := node.targets[0]) is Subscript:
            for part in (target.index, node.value):
                if type(part) is Name and part.name in counters:
                    return part
    return None
