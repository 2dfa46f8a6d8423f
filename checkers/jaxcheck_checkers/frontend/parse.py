"""Turn one file into its facts, or into the reason why it has none."""

import ast
import os
import stat
from collections.abc import Mapping
from importlib.util import decode_source
from pathlib import Path

from msgspec import Struct, field, msgpack

from jaxcheck_checkers.frontend.digests import Digests, compute_digests
from jaxcheck_checkers.frontend.document import (
    Document,
    UnreadableFileError,
    parse_any_version,
)
from jaxcheck_checkers.frontend.ir import Import, Source
from jaxcheck_checkers.frontend.lower_statements import lower_module

MAX_FILE_BYTES = 20_000_000
MAX_NOTEBOOK_BYTES = 500_000_000  # most of a notebook is pictures

_SOURCE_DECODER = msgpack.Decoder(Source)
_SIGNS_OF_PYTHON_2 = ("Missing parentheses in call to", "leading zeros in decimal integer")


class ParsedModule(Struct, array_like=True, gc=False):
    """The imports are at hand; the code stays packed until the analysis reaches this file."""

    imports: list[Import] = []
    packed: bytes = b""
    error: str = ""  # with `packed`, it is about a part of the file
    names: dict[str, int] = {}  # as `lower_module` returns them
    digests: Digests = field(default_factory=Digests)

    def unpack(self) -> Source:
        return _SOURCE_DECODER.decode(self.packed)


class Documents(dict[Path, Document]):
    """Opens each file on first use. `unsaved` takes the place of what is on disk."""

    def __init__(self, unsaved: Mapping[Path, bytes] | None = None) -> None:
        self.unsaved = unsaved or {}

    def __missing__(self, path: Path) -> Document:
        self[path] = open_document(path, self.content(path))
        return self[path]

    def content(self, path: Path) -> bytes:
        return self.unsaved[path] if path in self.unsaved else read_bytes(path)


def is_notebook(path: Path) -> bool:
    return path.name.lower().endswith(".ipynb")


def read_bytes(path: Path) -> bytes:
    limit = MAX_NOTEBOOK_BYTES if is_notebook(path) else MAX_FILE_BYTES
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):  # opening a named pipe would wait for ever
            raise UnreadableFileError("is not a regular file")
        if status.st_size > limit:
            raise UnreadableFileError(f"is larger than the limit of {limit // 10**6} MB")
        return path.read_bytes()
    except OSError as error:
        raise UnreadableFileError(f"cannot be read: {error.strerror}") from None


def open_document(path: Path, content: bytes) -> Document:
    if is_notebook(path):
        from jaxcheck_checkers.frontend.notebook import read_notebook

        return read_notebook(content)
    if b"\0" in content:
        raise UnreadableFileError(
            "holds null bytes: it is binary data or UTF-16, which Python cannot run"
        )
    try:
        return Document(decode_source(content))
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise UnreadableFileError(
            f"cannot be decoded ({error}); save it as UTF-8, or name its encoding in a coding line"
        ) from None


def parse_module(document: Document) -> ParsedModule:
    try:
        try:
            tree = parse_any_version(document.code)
        except SyntaxError as error:
            return ParsedModule(error=_format_syntax_error(error, document))
        except ValueError as error:
            return ParsedModule(error=f"cannot be parsed: {error}")
        if document.cells:
            _assign_cell_results(tree, document)
        source, imports, names = lower_module(tree)
        cell_error = (
            _format_syntax_error(document.cell_error, document) + "; the other cells were checked"
            if document.cell_error
            else ""
        )
        digests = compute_digests(tree, document.code, source, imports)
        return ParsedModule(imports, msgpack.encode(source), cell_error, names, digests)
    except (RecursionError, MemoryError):
        return ParsedModule(error="is nested too deeply to be parsed")
    except Exception as error:  # one file must not cost the others their findings
        return ParsedModule(error=format_internal_error("reading it", error))


def _assign_cell_results(tree: ast.Module, document: Document) -> None:
    """A cell's last value is not dropped: Jupyter shows it, and stores it in `_`."""
    last = {document.get_cell_and_line(s.lineno)[0]: index for index, s in enumerate(tree.body)}
    for index in last.values():
        if isinstance(shown := tree.body[index], ast.Expr):
            target = ast.copy_location(ast.Name("_", ast.Store()), shown)
            tree.body[index] = ast.copy_location(ast.Assign([target], shown.value), shown)


def _format_syntax_error(error: SyntaxError, document: Document) -> str:
    where = f" on {document.describe_line(error.lineno)}" if error.lineno else ""
    if error.msg.startswith(_SIGNS_OF_PYTHON_2):
        return f"looks like Python 2{where} ({error.msg}); port it, or list it under `exclude`"
    return f"cannot be parsed{where}: {error.msg}"


def format_internal_error(doing: str, error: Exception) -> str:
    if os.environ.get("JAXCHECK_DEBUG"):
        raise error
    return (
        f"jaxcheck failed while {doing} ({error!r}). This is a bug in jaxcheck;"
        " set JAXCHECK_DEBUG=1 for the traceback"
    )
