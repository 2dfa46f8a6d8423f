"""Reduce Python's syntax tree to `nodes`, in one walk."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable
from typing import Any

from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.frontend.lower_expressions import ExpressionLowering, create_opaque


def lower_module(tree: ast.Module) -> tuple[ir.Source, list[ir.Import], dict[str, int]]:
    """Return the file's reduced form, every import in it, and the names that it binds.

    A name that only one import binds maps to the index of that import, and any other to -1.
    Columns count bytes, from 0.
    """
    lowering = _Lowering()
    body: list[ir.Stmt] = []
    main: list[ir.Stmt] = []
    import_indices = {}
    for statement in tree.body:
        if isinstance(statement, ast.If) and _is_main_test(statement.test):
            main += lowering.block(statement.body)
            body += lowering.block(statement.orelse)
            continue
        start = len(lowering.imports)
        target = main if main and not _is_definition(statement) else body
        target += lowering.block([statement])
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for index, node in enumerate(lowering.imports[start:], start):
                import_indices[node.bound_name] = index
    code = lowering.close_scope(1, 0, body)
    counts = Counter([*lowering.scope.bound, *code.rebound])
    names = {
        name: import_indices.get(name, -1) if count == 1 else -1 for name, count in counts.items()
    }
    return ir.Source(code, main), lowering.imports, names


def _is_main_test(test: ast.expr) -> bool:
    match test:
        case ast.Compare(left, [ast.Eq()], [right]):
            return {ast.unparse(left), ast.unparse(right)} == {"__name__", "'__main__'"}
        case ast.BoolOp(ast.And(), operands):
            return any(map(_is_main_test, operands))
    return False


def _is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return not isinstance(statement.value, ast.Call)
    return not isinstance(statement, ast.Expr | ast.For | ast.While | ast.With)


class _Lowering(ExpressionLowering):
    """Methods are named after the `ast` class that they reduce."""

    def block(self, statements: list[ast.stmt]) -> list[ir.Stmt]:
        lowered: list[ir.Stmt] = []
        for statement in statements:
            if handler := _STATEMENTS.get(type(statement)):
                lowered += handler(self, statement)
        return lowered

    def FunctionDef(self, node: ast.FunctionDef) -> list[ir.Stmt]:
        function = self.function(node, node.name)
        function.decorators = self.exprs(node.decorator_list)
        self.scope.bound.append(node.name)
        return [ir.Define(node.lineno, node.col_offset, function)]

    AsyncFunctionDef = FunctionDef

    def ClassDef(self, node: ast.ClassDef) -> list[ir.Stmt]:
        outer_changing, self.changing = self.changing, set()
        mark = len(self.scope.bound)
        body = self.block(node.body)
        binds = self.scope.list_bound_since(mark)
        self.scope.bound[mark:] = [node.name]
        fields = [
            ir.Parameter(s.lineno, s.col_offset, s.target.id, None, self.annotation(s.annotation))
            for s in node.body
            if isinstance(s, ast.AnnAssign) and isinstance(s.target, ast.Name)
        ]
        changing, self.changing = frozenset(self.changing), outer_changing
        bases, decorators = self.exprs(node.bases), self.exprs(node.decorator_list)
        line, column = node.lineno, node.col_offset
        return [
            ir.ClassDef(line, column, node.name, bases, decorators, body, binds, fields, changing)
        ]

    def Assign(self, node: ast.Assign) -> list[ir.Stmt]:
        value = self.expr(node.value)
        return [ir.Assign(node.lineno, node.col_offset, self.exprs(node.targets), value)]

    def AnnAssign(self, node: ast.AnnAssign) -> list[ir.Stmt]:
        if node.value is None:
            return []
        value = self.expr(node.value)
        return [ir.Assign(node.lineno, node.col_offset, [self.expr(node.target)], value)]

    def AugAssign(self, node: ast.AugAssign) -> list[ir.Stmt]:
        line, column, target = node.lineno, node.col_offset, self.expr(node.target)
        value = ir.Operation(line, column, type(node.op).__name__, [target, self.expr(node.value)])
        return [ir.Assign(line, column, [target], value, augmented=True)]

    def Delete(self, node: ast.Delete) -> list[ir.Stmt]:
        """`del name` only mentions the name, which marks a parameter as unused on purpose."""
        line, column = node.lineno, node.col_offset
        return [
            ir.Evaluate(line, column, target)
            if type(target) is ir.Name
            else ir.Assign(line, column, [target], create_opaque(node))
            for target in self.exprs(node.targets)
        ]

    def Expr(self, node: ast.Expr) -> list[ir.Stmt]:
        if isinstance(node.value, ast.Constant):
            return []
        return [ir.Evaluate(node.lineno, node.col_offset, self.expr(node.value))]

    def Return(self, node: ast.Return) -> list[ir.Stmt]:
        value = self.optional(node.value) or ir.Literal(node.lineno, node.col_offset, None)
        return [ir.Return(node.lineno, node.col_offset, value)]

    def Raise(self, node: ast.Raise) -> list[ir.Stmt]:
        kind = node.exc.func if isinstance(node.exc, ast.Call) else node.exc
        name = getattr(kind, "attr", None) or getattr(kind, "id", "")
        return [ir.Leave(node.lineno, node.col_offset, "raise", name)]

    def Break(self, node: ast.Break | ast.Continue) -> list[ir.Stmt]:
        return [ir.Leave(node.lineno, node.col_offset, type(node).__name__.lower())]

    Continue = Break

    def Assert(self, node: ast.Assert) -> list[ir.Stmt]:
        line, column = node.lineno, node.col_offset
        failed = ir.Logic(line, column, "Not", [self.expr(node.test)])
        arm = ir.Arm(line, column, failed, [ir.Leave(line, column, "raise")])
        return [ir.If(line, column, [arm], [], [])]

    def If(self, node: ast.If) -> list[ir.Stmt]:
        mark, arms = len(self.scope.bound), []
        rest: list[ast.stmt] = [node]
        while len(rest) == 1 and isinstance(link := rest[0], ast.If):
            test = self.expr(link.test)
            arms.append(ir.Arm(link.lineno, link.col_offset, test, self.block(link.body)))
            rest = link.orelse
        otherwise = self.block(rest)
        return [
            ir.If(node.lineno, node.col_offset, arms, otherwise, self.scope.list_bound_since(mark))
        ]

    def Match(self, node: ast.Match) -> list[ir.Stmt]:
        line, column, mark = node.lineno, node.col_offset, len(self.scope.bound)
        subject = self.expr(node.subject)
        # The tests mention the subject again, which must not repeat a call in it.
        tested = subject if ir.get_root_name(subject) else create_opaque(node)
        arms: list[ir.Arm] = []
        otherwise: list[ir.Stmt] = []
        for case in node.cases:
            names = [getattr(part, "name", None) for part in ast.walk(case.pattern)]
            captures: list[ir.Expr] = [ir.Name(line, column, name) for name in names if name]
            self.scope.bound += filter(None, names)
            body = [ir.Assign(line, column, captures, create_opaque(node)), *self.block(case.body)]
            test: ir.Expr = create_opaque(node, *self.exprs(filter(None, [case.guard])))
            match case.pattern:
                case ast.MatchAs(pattern=None) if case.guard is None:
                    otherwise = body
                    break
                case ast.MatchValue(value) if case.guard is None:
                    test = ir.Compare(line, column, "Eq", tested, self.expr(value))
            arms.append(ir.Arm(case.pattern.lineno, column, test, body))
        binds = self.scope.list_bound_since(mark)
        return [ir.Evaluate(line, column, subject), ir.If(line, column, arms, otherwise, binds)]

    def For(self, node: ast.For | ast.While) -> list[ir.Stmt]:
        mark = len(self.scope.bound)
        if isinstance(node, ast.While):
            target, source = None, self.expr(node.test)
        else:
            target, source = self.expr(node.target), self.expr(node.iter)
        body, otherwise = self.block(node.body), self.block(node.orelse)
        binds = self.scope.list_bound_since(mark)
        return [ir.Loop(node.lineno, node.col_offset, target, source, body, otherwise, binds)]

    AsyncFor = While = For

    def With(self, node: ast.With) -> list[ir.Stmt]:
        managers = self.exprs(item.context_expr for item in node.items)
        targets = [self.optional(item.optional_vars) for item in node.items]
        return [ir.With(node.lineno, node.col_offset, managers, targets, self.block(node.body))]

    AsyncWith = With

    def Try(self, node: ast.Try) -> list[ir.Stmt]:
        mark = len(self.scope.bound)
        body, handlers = self.block(node.body), []
        for handler in node.handlers:
            self.scope.bound += filter(None, [handler.name])
            kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
            catches = [
                ir.get_last_name(self.expr(kind)) if kind else "BaseException" for kind in kinds
            ]
            handlers.append(ir.Handler(handler.lineno, 0, catches, self.block(handler.body)))
        otherwise, final = self.block(node.orelse), self.block(node.finalbody)
        binds = self.scope.list_bound_since(mark)
        return [ir.Try(node.lineno, node.col_offset, body, handlers, otherwise, final, binds)]

    TryStar = Try

    def Import(self, node: ast.Import | ast.ImportFrom) -> list[ir.Stmt]:
        line, column = node.lineno, node.col_offset
        imports = [
            ir.Import(line, column, alias.name, 0, None, alias.asname)
            if isinstance(node, ast.Import)
            else ir.Import(line, column, node.module or "", node.level, alias.name, alias.asname)
            for alias in node.names
        ]
        self.scope.bound += [a.asname or a.name.partition(".")[0] for a in node.names]
        self.imports += imports
        return list(imports)

    ImportFrom = Import

    def Global(self, node: ast.Global | ast.Nonlocal) -> list[ir.Stmt]:
        if self.scope.name != "<module>":
            self.scope.declared_outer.update(node.names)
            if isinstance(node, ast.Global):
                self.scope.global_names.update(node.names)
        return []

    Nonlocal = Global


_STATEMENTS: dict[type, Callable[[_Lowering, Any], list[ir.Stmt]]] = {
    kind: getattr(_Lowering, kind.__name__)
    for kind in ast.stmt.__subclasses__()
    if hasattr(_Lowering, kind.__name__)
}
