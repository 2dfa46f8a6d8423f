"""Run a notebook's cells in order, as Jupyter's "Run All" does."""

import ast
import builtins
import functools
import inspect
import sys
from typing import Any

from jaxcheck_runtime import call_stack
from jaxcheck_runtime.probe.fallback_imports import add_fallback_packages
from jaxcheck_runtime.protocol.notebook import Cell, load_notebook

_IPYTHON_PACKAGES = (
    *("IPython", "traitlets", "prompt_toolkit", "wcwidth", "pygments", "ipython_pygments_lexers"),
    *("stack_data", "executing", "asttokens", "pure_eval", "decorator", "typing_extensions"),
    *("pexpect", "ptyprocess", "matplotlib_inline"),
)


def main() -> None:
    del sys.argv[0]
    add_fallback_packages(*_IPYTHON_PACKAGES)
    namespace = vars(sys.modules["__main__"])
    vars(builtins).update(get_ipython=_get_shell, display=_display)
    path = call_stack.get_real_path(sys.argv[0])
    for cell in load_notebook(path):
        for code in _compile_cell(cell, path):
            result = eval(code, namespace)
            if code.co_flags & inspect.CO_COROUTINE:
                _get_event_loop().run_until_complete(result)


def _compile_cell(cell: Cell, path: str) -> list[Any]:
    """The value of a last expression is shown, which makes it a result."""
    statements = ast.parse("\n" * cell.line_offset + cell.source, path).body
    is_shown = bool(statements) and isinstance(statements[-1], ast.Expr)
    split = len(statements) - (is_shown and not cell.source.rstrip().endswith(";"))
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    codes = [compile(ast.Module(statements[:split], []), path, "exec", flags)]
    return codes + [
        compile(ast.Interactive([x]), path, "single", flags) for x in statements[split:]
    ]


def _display(*values: object, **_: object) -> None:
    for value in values:
        print(repr(value))


@functools.cache
def _get_event_loop() -> Any:
    import asyncio

    return asyncio.new_event_loop()


@functools.cache
def _get_shell() -> Any:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell: Any = InteractiveShell.instance(
        config=Config(HistoryManager={"enabled": False}), user_module=sys.modules["__main__"]
    )
    shell.enable_gui = lambda *_: None
    shell.register_magic_function(lambda _: None, magic_name="matplotlib")  # there is no display
    vars(builtins)["display"] = _display
    return shell
