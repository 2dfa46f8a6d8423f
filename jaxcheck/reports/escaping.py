"""Keep users' text from acting as a command to a terminal or to a CI runner."""

import re

# Control characters, line separators, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# GitHub obeys `::name::` after any indentation. It obeys `##[name]` anywhere in a line, as
# Azure Pipelines does `##vso[name]` and TeamCity `##teamcity[name]`.
_LINE_COMMAND = re.compile(r"^(\s*):(?=:[a-zA-Z].*::)")
_INLINE_COMMAND = re.compile(r"#(?=#(?:vso|teamcity)?\[)")


def escape_unprintable(text: str) -> str:
    """Write each character that a terminal or a CI runner would obey as a Python escape."""
    text = _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    return _INLINE_COMMAND.sub(r"\\x23", _LINE_COMMAND.sub(r"\1\\x3a", text))


def escape_json(document: str) -> str:
    """Return an equivalent JSON document in which a CI runner finds no command."""
    return _INLINE_COMMAND.sub(r"\\u0023", document)


def has_ci_command(line: str) -> bool:
    return bool(_LINE_COMMAND.match(line) or _INLINE_COMMAND.search(line))
