"""Reduce expressions and signatures, keeping track of what each scope binds and mentions."""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from jaxcheck_checkers.frontend import ir

CONSTRUCTORS = frozenset({"__init__", "__post_init__", "__new__", "setup"})
_TENSOR_ATTRIBUTES = frozenset(
    {"device", "is_cuda", "shape", "size", "dim", "dtype", "view", "unsqueeze", "permute", "float"}
)
_MAX_STRING_LENGTH = 40
_MAX_FLAGS_LENGTH = 400
_COLLECTIONS = {
    "list": "list",
    "sequence": "list",
    "iterable": "list",
    "set": "set",
    "frozenset": "set",
}
_KINDS: dict[type, str] = {
    ast.Tuple: "tuple",
    ast.List: "list",
    ast.Set: "set",
    ast.ListComp: "list",
    ast.SetComp: "set",
    ast.DictComp: "dict",
    ast.GeneratorExp: "iterator",
}


class _Scope:
    def __init__(self, name: str) -> None:
        self.name = name
        self.bound: list[str] = []
        self.mentioned: set[str] = set()
        self.mentioned_inside: set[str] = set()
        self.global_names: set[str] = set()
        self.declared_outer: set[str] = set()
        self.rebound: set[str] = set()
        self.tested: set[str] = set()
        self.shaped: set[str] = set()
        self.placed: set[str] = set()
        self.is_generator = False

    def list_bound_since(self, mark: int) -> list[str]:
        return list(dict.fromkeys(self.bound[mark:]))


def create_opaque(node: ast.expr | ast.stmt, *operands: ir.Expr) -> ir.Operation:
    return ir.Operation(node.lineno, node.col_offset, "Opaque", list(operands))


class ExpressionLowering(ABC):
    """Methods are named after the `ast` class that they reduce."""

    def __init__(self) -> None:
        self.scope = _Scope("<module>")
        self.imports: list[ir.Import] = []
        self.changing: set[str] = set()

    def expr(self, node: ast.expr) -> ir.Expr:
        return _EXPRESSIONS[type(node)](self, node)

    def exprs(self, items: Iterable[ast.expr]) -> list[ir.Expr]:
        return [_EXPRESSIONS[type(item)](self, item) for item in items]

    def optional(self, node: ast.expr | None) -> ir.Expr | None:
        return None if node is None else self.expr(node)

    @abstractmethod
    def block(self, statements: list[ast.stmt]) -> list[ir.Stmt]: ...

    def close_scope(self, line: int, column: int, body: list[ir.Stmt]) -> ir.Function:
        scope = self.scope
        own = frozenset(scope.bound) - scope.declared_outer
        return ir.Function(
            line,
            column,
            scope.name,
            [],
            [],
            None,
            None,
            [],
            body,
            own,
            own & scope.mentioned_inside,
            frozenset(scope.rebound),
            frozenset(scope.global_names),
            scope.is_generator,
            own & scope.tested,
            own & scope.shaped,
            own & scope.placed,
        )

    def function(self, node: ast.FunctionDef | ast.Lambda, name: str) -> ir.Function:
        signature = node.args
        ordered = signature.posonlyargs + signature.args
        padding: list[ast.expr | None] = [None] * (len(ordered) - len(signature.defaults))
        positional = list(map(self.parameter, ordered, [*padding, *signature.defaults]))
        keyword_only = list(map(self.parameter, signature.kwonlyargs, signature.kw_defaults))
        star = signature.vararg.arg if signature.vararg else None
        double_star = signature.kwarg.arg if signature.kwarg else None

        outer, inner = self.scope, _Scope(name)
        self.scope = inner
        inner.bound += [parameter.name for parameter in positional + keyword_only]
        inner.bound += filter(None, (star, double_star))
        if isinstance(node, ast.Lambda):
            body: list[ir.Stmt] = [ir.Return(node.lineno, node.col_offset, self.expr(node.body))]
        else:
            body = self.block(node.body)
        function = self.close_scope(node.lineno, node.col_offset, body)
        self.scope = outer

        function.positional, function.keyword_only = positional, keyword_only
        function.star, function.double_star = star, double_star
        outer.mentioned_inside |= (inner.mentioned | inner.mentioned_inside) - function.local_names
        outer.tested |= inner.tested - function.local_names
        outer.rebound |= inner.rebound | inner.declared_outer.intersection(inner.bound)
        return function

    def parameter(self, node: ast.arg, default: ast.expr | None) -> ir.Parameter:
        annotation = self.annotation(node.annotation)
        return ir.Parameter(
            node.lineno, node.col_offset, node.arg, self.optional(default), annotation
        )

    def annotation(self, node: ast.expr | None) -> ir.Expr | None:
        """Keep an annotation only where it names one class, or a collection of strings."""
        match node:
            case ast.Name() | ast.Attribute():
                return self.expr(node)
            case ast.Constant(str(text)) if text.isidentifier():
                return ir.Name(node.lineno, node.col_offset, text)
            case ast.Subscript(_, ast.Tuple([kind, ast.Constant(str())])):  # Float[Array, "n"]
                return self.annotation(kind)
            case ast.Subscript(ast.Name(outer) | ast.Attribute(attr=outer), ast.Name("str")):
                kind_name = _COLLECTIONS.get(outer.lower())
                text_node = ir.Operation(node.lineno, node.col_offset, "Format", [])
                spread = ir.Starred(node.lineno, node.col_offset, text_node)
                return (
                    ir.Display(node.lineno, node.col_offset, kind_name, [spread])
                    if kind_name
                    else None
                )
        return None

    def Constant(self, node: ast.Constant) -> ir.Expr:
        value = node.value
        if type(value) is str:
            if len(value) > _MAX_STRING_LENGTH and not value.startswith("--"):  # prose, not a flag
                return ir.Operation(node.lineno, node.col_offset, "Format", [])
            value = value[:_MAX_FLAGS_LENGTH]
            if not value.isascii():  # a lone surrogate cannot be stored
                value = value.encode(errors="replace").decode()
        elif type(value) is int:
            value = value if value < 2**63 else float(2**63)
        elif not (value is None or isinstance(value, bool | float)):
            return create_opaque(node)
        return ir.Literal(node.lineno, node.col_offset, value)

    def Name(self, node: ast.Name) -> ir.Expr:
        if type(node.ctx) is ast.Store:
            self.scope.bound.append(node.id)
        else:
            self.scope.mentioned.add(node.id)
        return ir.Name(node.lineno, node.col_offset, node.id)

    def Attribute(self, node: ast.Attribute) -> ir.Expr:
        if type(node.ctx) is ast.Store and self.scope.name not in CONSTRUCTORS:
            self.changing.add(node.attr)
        if node.attr in _TENSOR_ATTRIBUTES and type(node.value) is ast.Name:
            names = self.scope.placed if node.attr in ("device", "is_cuda") else self.scope.shaped
            names.add(node.value.id)
        return ir.Attribute(node.lineno, node.col_offset, self.expr(node.value), node.attr)

    def Subscript(self, node: ast.Subscript) -> ir.Expr:
        base, index = self.expr(node.value), self.expr(node.slice)
        if type(index) is ir.Name:
            self.scope.tested.add(index.name)
        return ir.Subscript(node.lineno, node.col_offset, base, index)

    def Slice(self, node: ast.Slice) -> ir.Expr:
        bounds = [
            self.expr(bound) if bound else ir.Literal(node.lineno, node.col_offset, None)
            for bound in (node.lower, node.upper, node.step)
        ]
        return ir.Operation(node.lineno, node.col_offset, "Slice", bounds)

    def Call(self, node: ast.Call) -> ir.Expr:
        function, arguments = self.expr(node.func), self.exprs(node.args)
        call = ir.Call(node.lineno, node.col_offset, function, arguments, {}, [])
        if type(function) is ir.Name and function.name == "getattr":
            self.scope.tested.update(part.name for part in arguments[1:2] if type(part) is ir.Name)
        for keyword in node.keywords:
            if keyword.arg:
                call.keywords[keyword.arg] = self.expr(keyword.value)
            else:
                call.spread.append(self.expr(keyword.value))
        return call

    def Starred(self, node: ast.Starred) -> ir.Expr:
        return ir.Starred(node.lineno, node.col_offset, self.expr(node.value))

    def Tuple(self, node: ast.Tuple | ast.List | ast.Set) -> ir.Expr:
        return ir.Display(node.lineno, node.col_offset, _KINDS[type(node)], self.exprs(node.elts))

    List = Set = Tuple

    def Dict(self, node: ast.Dict) -> ir.Expr:
        keys = list(map(self.optional, node.keys))
        return ir.DictDisplay(node.lineno, node.col_offset, keys, self.exprs(node.values))

    def BinOp(self, node: ast.BinOp) -> ir.Expr:
        operator, left, rights = type(node.op), node.left, [node.right]
        while type(left) is ast.BinOp and (type(left.op) is operator or len(rights) > 8):
            rights.append(left.right)
            operator = operator if type(left.op) is operator else ast.operator
            left = left.left
        operands = self.exprs([left, *reversed(rights)])
        return ir.Operation(node.lineno, node.col_offset, operator.__name__, operands)

    def UnaryOp(self, node: ast.UnaryOp) -> ir.Expr:
        operand = self.expr(node.operand)
        if type(node.op) is ast.Not:
            return ir.Logic(node.lineno, node.col_offset, "Not", [operand])
        number = operand.value if type(operand) is ir.Literal else None
        if type(node.op) is ast.USub and isinstance(number, int | float):
            return ir.Literal(node.lineno, node.col_offset, -number)
        return ir.Operation(node.lineno, node.col_offset, type(node.op).__name__, [operand])

    def BoolOp(self, node: ast.BoolOp) -> ir.Expr:
        operator = type(node.op).__name__
        return ir.Logic(node.lineno, node.col_offset, operator, self.exprs(node.values))

    def Compare(self, node: ast.Compare) -> ir.Expr:
        operands = self.exprs([node.left, *node.comparators])
        self.scope.tested.update(part.name for part in operands if type(part) is ir.Name)
        pairs: list[ir.Expr] = [
            ir.Compare(node.lineno, node.col_offset, type(operator).__name__, left, right)
            for operator, left, right in zip(node.ops, operands, operands[1:], strict=False)
        ]
        return pairs[0] if len(pairs) == 1 else ir.Logic(node.lineno, node.col_offset, "And", pairs)

    def IfExp(self, node: ast.IfExp) -> ir.Expr:
        test, then, otherwise = self.exprs([node.test, node.body, node.orelse])
        return ir.Choice(node.lineno, node.col_offset, test, then, otherwise)

    def JoinedStr(self, node: ast.JoinedStr) -> ir.Expr:
        parts = (
            part.value if isinstance(part, ast.FormattedValue) else part
            for part in node.values
            if not isinstance(part, ast.Constant) or part.value == "cuda:"
        )
        return ir.Operation(node.lineno, node.col_offset, "Format", self.exprs(parts))

    def Lambda(self, node: ast.Lambda) -> ir.Expr:
        return self.function(node, "<lambda>")

    def ListComp(self, node: ast.ListComp | ast.DictComp) -> ir.Expr:
        line, column, bound = node.lineno, node.col_offset, self.scope.bound
        clauses, binds = [], []
        for clause in node.generators:
            mark = len(bound)
            target = self.expr(clause.target)
            binds += bound[mark:]
            del bound[mark:]  # the targets are private to the comprehension
            source, tests = self.expr(clause.iter), self.exprs(clause.ifs)
            clauses.append(ir.Clause(line, column, target, source, tests))
        if isinstance(node, ast.DictComp):
            element: ir.Expr = ir.Display(line, column, "tuple", self.exprs([node.key, node.value]))
        else:
            element = self.expr(node.elt)
        return ir.Comprehension(line, column, _KINDS[type(node)], element, clauses, binds)

    SetComp = DictComp = GeneratorExp = ListComp

    def NamedExpr(self, node: ast.NamedExpr) -> ir.Expr:
        self.scope.bound.append(node.target.id)
        target = ir.Name(node.lineno, node.col_offset, node.target.id)
        return ir.Walrus(node.lineno, node.col_offset, target, self.expr(node.value))

    def Await(self, node: ast.Await) -> ir.Expr:
        return self.expr(node.value)

    def Yield(self, node: ast.Yield | ast.YieldFrom) -> ir.Expr:
        self.scope.is_generator = True
        value = self.optional(node.value) or create_opaque(node)
        return ir.Yield(node.lineno, node.col_offset, value, isinstance(node, ast.YieldFrom))

    YieldFrom = Yield


_EXPRESSIONS: dict[type, Callable[[ExpressionLowering, Any], ir.Expr]] = {
    kind: getattr(ExpressionLowering, kind.__name__, lambda _, node: create_opaque(node))
    for kind in ast.expr.__subclasses__()
}
