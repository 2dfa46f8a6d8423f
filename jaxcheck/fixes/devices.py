"""Fixes for portability.

Each tests for CUDA where the device is used. A test at the top of the file would start CUDA
before the script has set `CUDA_VISIBLE_DEVICES`, or forked.
"""

import ast
import re

from jaxcheck.fixes.names import resolve_module_name
from jaxcheck.fixes.source_file import Edit, NoFix, SourceFile, require
from jaxcheck_checkers.finding import Finding

# Where a conditional expression needs no parentheses.
_UNPARENTHESIZED_PARENTS = (
    ast.keyword,
    ast.arguments,
    ast.Assign,
    ast.AnnAssign,
    ast.Return,
    ast.Call,
)


def _create_cuda_test(source_file: SourceFile, at: ast.AST) -> tuple[str, list[Edit]]:
    cuda, imports = resolve_module_name(source_file, "torch.cuda", at)
    return f"{cuda}.is_available()", imports


def guard_cuda_call(source_file: SourceFile, finding: Finding) -> list[Edit]:
    """Put a call whose result is unused behind a test. Where it worked, it still runs."""
    calls = source_file.at(finding.location, ast.Call)
    require(len(calls) == 1 and isinstance(source_file.parents[calls[0]], ast.Expr))
    statement = source_file.get_statement(calls[0])
    # Such a call may be there to raise, and `pin_memory()` alone does nothing.
    require(re.search(r"synchronize|set_|reset_|ipc_collect|nvtx", ast.unparse(calls[0].func)))
    require(not any(map(_may_expect_failure, source_file.ancestors(statement))))
    assert statement.end_lineno
    require(";" not in source_file.lines[statement.end_lineno - 1])
    indent, (test, imports) = (
        source_file.get_indent(statement),
        _create_cuda_test(source_file, statement),
    )
    step = next(iter(re.findall(r":[ \t]*\r?\n+([ \t]+)\S", source_file.text)), "    ")
    step = "\t" if "\t" in indent else step.replace("\t", "    ") if indent else step
    start = source_file.start(statement)
    return [*imports, Edit(start, start, f"if {test}:{source_file.newline}{indent}{step}")]


def _may_expect_failure(node: ast.AST) -> bool:
    if isinstance(node, ast.With):
        return any(re.search("(?i)raises|suppress", ast.unparse(item)) for item in node.items)
    return isinstance(node, ast.Try | ast.TryStar)


def choose_device(source_file: SourceFile, finding: Finding) -> list[Edit]:
    for call in source_file.at(finding.location, ast.Call):
        if isinstance(call.func, ast.Attribute) and call.func.attr == "cuda":
            return _replace_cuda_method(source_file, call)
    return _add_fallback(source_file, finding, r"cuda(:\d*)?", "cpu")


def choose_backend(source_file: SourceFile, finding: Finding) -> list[Edit]:
    return _add_fallback(source_file, finding, "nccl", "gloo")


def _replace_cuda_method(source_file: SourceFile, call: ast.Call) -> list[Edit]:
    require(all(keyword.arg in ("non_blocking", "memory_format") for keyword in call.keywords))
    test, edits = _create_cuda_test(source_file, call)
    name_end = source_file.end(call.func)
    require(source_file.text[name_end] == "(")
    edits.append(Edit(name_end - len("cuda"), name_end, "to"))
    match call.args:
        case []:
            comma = ", " if call.keywords else ""
            return [*edits, Edit(name_end + 1, name_end + 1, f'"cuda" if {test} else "cpu"{comma}')]
        case [ast.Constant(int(index)) as argument]:
            return [*edits, source_file.replace(argument, f'"cuda:{index}" if {test} else "cpu"')]
    raise NoFix  # a variable may be None, which `cuda` and `to` read differently


def _add_fallback(
    source_file: SourceFile, finding: Finding, pattern: str, fallback: str
) -> list[Edit]:
    for literal in source_file.at(finding.location, ast.expr):
        match literal:
            case ast.Constant(str(text)) | ast.JoinedStr([ast.Constant(str(text)), *_]):
                require(re.fullmatch(pattern, text))
                parent = source_file.parents[literal]
                # `torch.device("cpu", 1)` and `["cuda", "cpu"]` would make no sense.
                require(not isinstance(parent, ast.List | ast.Tuple | ast.Set))
                require(not _has_separate_index(source_file, literal))
                test, imports = _create_cuda_test(source_file, literal)
                quote = source_file.source(literal)[-1]
                left, right = ("", "") if isinstance(parent, _UNPARENTHESIZED_PARENTS) else "()"
                choice = f" if {test} else {quote}{fallback}{quote}{right}"
                return imports + source_file.wrap(literal, left, choice)
    raise NoFix


def _has_separate_index(source_file: SourceFile, literal: ast.expr) -> bool:
    call = next(
        (entry for entry in source_file.ancestors(literal) if isinstance(entry, ast.Call)), None
    )
    is_device = call and ast.unparse(call.func).rpartition(".")[2] == "device"
    return bool(call and is_device and len(call.args) + len(call.keywords) > 1)


def add_map_location(source_file: SourceFile, finding: Finding) -> list[Edit]:
    calls = source_file.at(finding.location, ast.Call)
    require(calls and len(calls[0].args) < 2)
    call = calls[0]
    require(not any(isinstance(argument, ast.Starred) for argument in call.args))
    require(all(keyword.arg not in (None, "map_location") for keyword in call.keywords))
    require(ast.unparse(call.func).endswith("load") and (call.args or call.keywords))
    location, imports = '"cpu"', list[Edit]()
    if not _is_copied_into_a_model(source_file, call):  # then the code may count on where it lands
        test, imports = _create_cuda_test(source_file, call)
        location = f'None if {test} else "cpu"'
    given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    last = max(map(source_file.end, given))
    # Step over parentheses that belong to the last argument.
    rest = re.sub(
        r"#.*", lambda found: " " * len(found[0]), source_file.text[last : source_file.end(call)]
    )
    last += rest[:-1].rfind(")") + 1
    return [*imports, Edit(last, last, f", map_location={location}")]


def _is_copied_into_a_model(source_file: SourceFile, call: ast.Call) -> bool:
    """Whether the checkpoint goes straight to `load_state_dict`, and nowhere else."""
    uses: list[ast.AST] = [call]
    match source_file.parents[call]:
        case ast.Assign([ast.Name(name) as target]):
            names = (node for node in source_file.parents if isinstance(node, ast.Name))
            uses = [node for node in names if node.id == name and node is not target]
    for use in uses:
        while isinstance(use := source_file.parents[use], ast.Subscript):
            pass
        if not (isinstance(use, ast.Call) and ast.unparse(use.func).endswith(".load_state_dict")):
            return False
    return True


def add_cpu_call(source_file: SourceFile, finding: Finding) -> list[Edit]:
    """`.cpu()` returns a CPU tensor itself, so a program that worked keeps its meaning."""
    return _insert_method_before(source_file, finding, "numpy", "cpu")


def add_float_call(source_file: SourceFile, finding: Finding) -> list[Edit]:
    return _insert_method_before(source_file, finding, "to", "float")


def _insert_method_before(
    source_file: SourceFile, finding: Finding, method: str, inserted: str
) -> list[Edit]:
    calls = [
        call
        for call in source_file.at(finding.location, ast.Call)
        if isinstance(call.func, ast.Attribute) and call.func.attr == method
    ]
    require(len(calls) == 1)
    offset = source_file.end(calls[0].func) - len(method)
    return [Edit(offset, offset, f"{inserted}().")]
