"""Rewrite syntax that is newer than the running Python into older syntax, line for line."""

import re

import tree_sitter_python
from tree_sitter import Language, Node, Parser


def downgrade_syntax(code: str) -> str:
    """Drop type parameters and `type` statements, and simplify f-strings and `except` clauses.

    The result means the same to the analysis. Only columns after a rewritten string can move.
    """
    source = re.sub(r"(?m)^(\s*)lazy +(?=import |from )", r"\1", code).encode(errors="replace")
    root = Parser(Language(tree_sitter_python.language())).parse(source).root_node
    return (source[: root.start_byte] + _rewrite_span(root, source)).decode()


def _blank(text: bytes) -> bytes:
    return re.sub(rb"[^\n]", b" ", text)


def _rewrite_span(node: Node, source: bytes) -> bytes:
    text = source[node.start_byte : node.end_byte]
    if (
        node.type == "type_alias_statement"
        and node.children[1].text
        and node.children[1].text[:1] != b"("
    ):
        return b"(" + _blank(text)[2:] + b")"
    if node.type in ("string", "concatenated_string"):
        return _rewrite_string(node, source)
    parts, offset = [], node.start_byte
    for child in node.children:
        parts += [source[offset : child.start_byte], _rewrite_child(node, child, source)]
        offset = child.end_byte
    rewritten = b"".join([*parts, source[offset : node.end_byte]])
    if node.type == "except_clause" and any(child.type == "," for child in node.children):
        return re.sub(rb"^(except\*?) ([^:]*):", rb"\1(\2):", rewritten, count=1)
    return rewritten


def _rewrite_child(parent: Node, child: Node, source: bytes) -> bytes:
    type_parameters = parent.child_by_field_name("type_parameters")
    if type_parameters is None:
        return _rewrite_span(child, source)
    # The parenthesis that follows the type parameters takes their place, to span their lines.
    following = type_parameters.next_sibling
    has_parentheses = following is not None and following.type != ":"
    if child == type_parameters:
        blank = _blank(source[child.start_byte : child.end_byte])
        return b"(" + (blank[1:] if has_parentheses else blank[2:] + b")")
    rewritten = _rewrite_span(child, source)
    return b" " + rewritten[1:] if has_parentheses and child == following else rewritten


def _rewrite_string(node: Node, source: bytes) -> bytes:
    """Turn `f"{a} and {b}"` into `(""%(a,b,))`, which is text made from the same values."""
    text = source[node.start_byte : node.end_byte]
    strings = node.children if node.type == "concatenated_string" else [node]
    fields = [
        child for string in strings for child in string.children if child.type == "interpolation"
    ]
    if not fields and not re.match(rb"(?i)r?t", text):
        return text
    parts, offset = [b'(""%('], node.start_byte
    for expression in filter(None, (field.child_by_field_name("expression") for field in fields)):
        parts += [
            b"\n" * source.count(b"\n", offset, expression.start_byte),
            b"(",
            _rewrite_span(expression, source),
            b"),",
        ]
        offset = expression.end_byte
    return b"".join([*parts, b"\n" * source.count(b"\n", offset, node.end_byte), b"))"])
