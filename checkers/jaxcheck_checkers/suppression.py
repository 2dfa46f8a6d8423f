"""Comments that hide findings: our own, and pylint's."""

import ast
import io
import re
import tokenize
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import groupby

from msgspec import Struct

from jaxcheck_checkers.frontend.document import Document, parse_any_version
from jaxcheck_checkers.policy import format_unknown_rule, get_selectors
from jaxcheck_checkers.process_limits import use_raised_limits
from jaxcheck_checkers.rules import get_rules
from jaxcheck_checkers.session import LintResult

_JAXCHECK_COMMENT = re.compile(r"#\s*jaxcheck\s*:\s*([^#]*)")
_IGNORE = re.compile(r"ignore(?P<file>-file)?\s*(?:\[(?P<words>[^\]]*)\]|$|-+\s)")
_PYLINT_COMMENT = re.compile(r"\bpylint:\s*([^;#\n]+)")
_PYLINT_ACTION = re.compile(r"\b(disable-next|disable|enable|skip-file)\b\s*=?")
_LAYOUT = frozenset({tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER})


class _Span(Struct):
    """Of two spans that cover a line and a rule, the later one decides."""

    first: int
    last: int
    rules: frozenset[str]
    hides: bool = True


def hide_suppressed(result: LintResult, runtime_sources: Collection[str]) -> None:
    """Move the findings that a comment covers to `result.suppressed`.

    The same comment accepts a cause at run time, so `runtime_sources` are valid names in it.
    """
    findings, result.findings = result.findings, []
    for path, in_file in groupby(findings, lambda finding: finding.location.path):
        comments = _Comments(result.documents[path])
        with use_raised_limits():
            spans = [*comments.iter_pylint_spans(), *comments.iter_jaxcheck_spans(runtime_sources)][
                ::-1
            ]
        result.notices += [f"{path}, {mistake}" for mistake in comments.errors]
        for finding in in_file:
            line = comments.document.get_program_line(finding.location)
            covering = (s for s in spans if s.first <= line <= s.last and finding.rule in s.rules)
            is_hidden = next((span.hides for span in covering), False)
            (result.suppressed if is_hidden else result.findings).append(finding)


class _Comments:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.end = len(document.lines)
        self.errors: list[str] = []

    @cached_property
    def tokens(self) -> list[tokenize.TokenInfo]:
        tokens = []
        with suppress(tokenize.TokenError, SyntaxError):  # it is stricter than the parser
            for token in tokenize.generate_tokens(io.StringIO(self.document.code).readline):
                if token.type not in _LAYOUT:
                    tokens.append(token)
        return tokens

    @cached_property
    def statements(self) -> list[tuple[int, int]]:
        """The first and last line of each logical line, apart from a leading docstring."""
        found, first = [], 0
        for token in self.tokens:
            if token.type == tokenize.NEWLINE and first:
                found.append((first, token.start[0]))
                first = 0
            elif token.type not in (tokenize.COMMENT, tokenize.NEWLINE, tokenize.STRING) or (
                found and token.type == tokenize.STRING
            ):
                first = first or token.start[0]
        return found

    def _iter_matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, bool, str]]:
        """Yield each match's line, whether its comment stands alone there, and its words."""
        for token in self.tokens:
            if token.type == tokenize.COMMENT:
                for words in pattern.findall(token.string):
                    yield token.start[0], not token.line[: token.start[1]].strip(), words.strip()

    def iter_jaxcheck_spans(self, runtime_sources: Collection[str]) -> Iterator[_Span]:
        if "jaxcheck" not in self.document.code:
            return
        for line, stands_alone, text in self._iter_matches(_JAXCHECK_COMMENT):
            directive, place = _IGNORE.match(text), self.document.describe_line(line)
            if directive is None:
                self.errors.append(f"{place}: expected `# jaxcheck: ignore[rule]`")
                continue
            words = ["ALL"] if directive["words"] is None else _split_selectors(directive["words"])
            self.errors += [
                f"{place}: {format_unknown_rule(w)}"
                for w in words
                if w not in get_selectors() and w not in runtime_sources
            ]
            rules = frozenset().union(*(get_selectors().get(word, ()) for word in words))
            reach = (1, self.end) if directive["file"] else self._get_line_range(line, stands_alone)
            yield _Span(*reach, rules)

    def _get_line_range(self, line: int, stands_alone: bool) -> tuple[int, int]:
        statement = next((entry for entry in self.statements if entry[1] >= line), (line, line))
        if line < statement[0]:
            is_header = self.statements[0] == statement
            return ((1, self.end) if is_header else statement) if stands_alone else (line, line)
        # Formatters move a trailing comment to either end of a statement that they wrap.
        return statement if line in statement else (line, line + stands_alone)

    def iter_pylint_spans(self) -> Iterator[_Span]:
        # Most files' comments are about pylint's own messages, and need no tokenizing.
        if not any(
            _parse_pylint_actions(text) for text in _PYLINT_COMMENT.findall(self.document.code)
        ):
            return
        for line, _, text in self._iter_matches(_PYLINT_COMMENT):
            for action, rules, is_all in _parse_pylint_actions(text):
                if action == "skip-file" or (action == "disable" and is_all):
                    yield _Span(1, self.end, rules)
                    return
                if action == "disable-next":
                    yield _Span(line + 1, line + 1, rules)
                else:
                    hides = action == "disable"
                    yield _Span(line, self._find_scope_end(line, hides), rules, hides)

    @cached_property
    def tree(self) -> ast.Module:
        return parse_any_version(self.document.code)

    def _find_scope_end(self, line: int, covers_definition: bool) -> int:
        """Pylint's comment holds to the end of the innermost node around it."""
        ends = [self.end]
        for node in ast.walk(self.tree):
            first, last = getattr(node, "lineno", 0), getattr(node, "end_lineno", 0)
            if first <= line <= last:
                is_definition = isinstance(
                    node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
                )
                if covers_definition and is_definition and first == line:
                    return last
                ends.append(last)
        return min(ends)


def _split_selectors(text: str) -> list[str]:
    return re.findall(r"[\w-]+", text)


def _parse_pylint_actions(text: str) -> list[tuple[str, frozenset[str], bool]]:
    """Return each action that touches our rules, those rules, and whether it said `all`."""
    parts, actions = _PYLINT_ACTION.split(text)[1:], []
    for action, listed in zip(parts[::2], parts[1::2], strict=True):
        words = {word.lower() for word in _split_selectors(listed)}
        rules = frozenset(
            rule.name
            for rule in get_rules().values()
            if action == "skip-file" or words & {"all", "jaxcheck", rule.name, rule.id.lower()}
        )
        if rules:
            actions.append((action, rules, "all" in words))
    return actions
