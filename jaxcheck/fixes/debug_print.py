"""The fix for `print` in traced code."""

import ast
import json

from jaxcheck.fixes.names import is_builtin, resolve_module_name
from jaxcheck.fixes.source_file import Edit, NoFix, SourceFile, require
from jaxcheck_checkers.finding import Finding


def use_debug_print(source_file: SourceFile, finding: Finding) -> list[Edit]:
    calls = source_file.at(finding.location, ast.Call)
    require(calls and ast.unparse(calls[0].func) == "print" and "torch." not in finding.message)
    call = calls[0]
    require(is_builtin(source_file, "print", call) and all(k.arg == "flush" for k in call.keywords))
    require(call.end_lineno == call.lineno or "#" not in source_file.source(call))
    values: list[str] = []
    template = " ".join(_build_template(source_file, argument, values) for argument in call.args)
    debug, imports = resolve_module_name(source_file, "jax.debug", call)
    arguments = ", ".join([json.dumps(template, ensure_ascii=False), *values])
    return [*imports, source_file.replace(call, f"{debug}.print({arguments})")]


def _build_template(source_file: SourceFile, node: ast.expr, values: list[str]) -> str:
    """Return a format string for `node`, and add what it formats to `values`."""
    match node:
        case ast.Constant(str(text)):
            require("{" not in text and "}" not in text)  # JAX misreads an escaped brace
            return text
        case ast.JoinedStr(parts):
            return "".join(_build_template(source_file, part, values) for part in parts)
        case ast.FormattedValue(value, conversion, specification):
            fields = specification.values if isinstance(specification, ast.JoinedStr) else []
            require(all(isinstance(field, ast.Constant) for field in fields))
            _require_plain_value(value)
            values.append(ast.unparse(value))
            converted = "" if conversion == -1 else f"!{chr(conversion)}"
            suffix = "".join(":" + _build_template(source_file, field, []) for field in fields)
            return f"{{{converted}{suffix}}}"
    _require_plain_value(node)
    values.append(source_file.source(node))
    return "{}"


def _require_plain_value(node: ast.expr) -> None:
    """Text that is made while tracing would show tracers on every call."""
    for part in ast.walk(node):
        match part:
            case (
                ast.Starred()
                | ast.GeneratorExp()
                | ast.JoinedStr()
                | ast.BinOp(left=ast.Constant(str()))
                | ast.Call(ast.Name("str" | "repr" | "format") | ast.Attribute(attr="format"))
            ):
                raise NoFix
