"""Plant faults in real code, and count how many lint finds: `recall.py [--seed N] DIRECTORY...`.

The places are chosen from the syntax alone, so the choice owes nothing to the analysis. A
planted fault counts as found if lint gives an error or warning of the right rule that it did not
give before. The sources are not changed.
"""

import argparse
import ast
import random
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jaxcheck_checkers.session import lint

RULES = {
    "seed": {"missing-seed", "late-seed", "unseeded-generator"},
    "split": {"key-reuse", "constant-key"},
    "draw": {"jit-host-random"},
}
# Each seeding call, and text that shows a script to draw from its stream.
SEEDS = {
    "torch.manual_seed": r"torch\.rand|nn\.(Linear|Conv|Embedding|LSTM)|shuffle=True",
    "np.random.seed": r"np\.random\.(?!seed|default_rng|RandomState|Generator)[a-z]",
    "random.seed": r"(?<![.\w])random\.(random|choice|shuffle|sample|randint|uniform)\(",
}
TRACER = re.compile(r"(?<!torch\.)\b(jit|filter_jit|pmap|scan|fori_loop|while_loop)\b(?!\.)")


@dataclass(frozen=True)
class Mutant:
    kind: str
    path: Path
    line: int
    edits: tuple[tuple[ast.stmt, str], ...]  # each statement, and the text that replaces it

    def apply(self) -> bytes:
        """Keep every other line where it is, so that findings can be compared."""
        lines = self.path.read_text("utf-8").split("\n")
        for node, text in self.edits:
            padding = [""] * (node.end_lineno - node.lineno)
            lines[node.lineno - 1 : node.end_lineno] = [" " * node.col_offset + text, *padding]
        return "\n".join(lines).encode()


def calls(node: ast.AST) -> Iterator[ast.Call]:
    return (part for part in ast.walk(node) if isinstance(part, ast.Call))


def without_seed(path: Path, tree: ast.Module, text: str) -> Iterator[Mutant]:
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.Expr)]
    for name, draw in SEEDS.items():
        found = [node for node in statements if ast.unparse(node).startswith(f"{name}(")]
        if found and re.search(draw, text) and re.search(r"__main__|parse_args|^exec", text, re.M):
            yield Mutant("seed", path, found[0].lineno, tuple((node, "pass") for node in found))


def without_split(path: Path, function: ast.FunctionDef) -> Iterator[Mutant]:
    """Turn `a, b = split(key)` into `a = b = key`, where calls go on to take two of them."""
    for node in ast.walk(function):
        match node:
            case ast.Assign([ast.Tuple(names)], ast.Call(callee, [key, *_])) if re.search(
                r"(random|jr)\.split$", ast.unparse(callee)
            ) and not any(isinstance(name, ast.Starred) for name in names):
                taken = {
                    ast.unparse(argument)
                    for call in calls(function)
                    if call.lineno > node.end_lineno
                    for argument in [*call.args, *(keyword.value for keyword in call.keywords)]
                }
                targets = [ast.unparse(name) for name in names]
                if len(taken.intersection(targets)) >= 2:
                    text = " = ".join([*targets, ast.unparse(key)])
                    yield Mutant("split", path, node.lineno, ((node, text),))


def with_draw(path: Path, tree: ast.Module, functions: list[ast.FunctionDef]) -> Iterator[Mutant]:
    """Add a draw to a function that is traced, or that a traced one in its file calls."""
    handed = {
        ast.unparse(argument)
        for call in calls(tree)
        if TRACER.search(ast.unparse(call.func))
        and re.match(r"jax|lax|eqx|nnx|jit", ast.unparse(call.func))
        for argument in call.args
    }
    roots = [
        function
        for function in functions
        if function.name in handed
        or any(TRACER.search(ast.unparse(decorator)) for decorator in function.decorator_list)
    ]
    called = {ast.unparse(call.func) for root in roots for call in calls(root)}
    names = Counter(function.name for function in functions)
    for function in functions:
        last = function.body[-1]
        is_traced = function in roots or function.name in called
        if is_traced and names[function.name] == 1 and isinstance(last, ast.Return):
            text = f"import numpy.random; numpy.random.rand(); {ast.unparse(last)}"
            yield Mutant("draw", path, last.lineno, ((last, text),))


def mutants(path: Path) -> Iterator[Mutant]:
    text = path.read_text("utf-8")
    tree = ast.parse(text)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    yield from without_seed(path, tree, text)
    yield from with_draw(path, tree, functions)
    splits = {m.line: m for function in functions for m in without_split(path, function)}
    yield from splits.values()


def findings(path: Path, content: bytes | None = None) -> set[tuple[str, int, str]]:
    result = lint([path], unsaved={path: content} if content else {})
    return {
        (finding.rule, finding.location.line, finding.message)
        for finding in result.findings
        if finding.severity != "note"
    }


unmutated = cache(findings)


def is_found(mutant: Mutant) -> bool:
    new = findings(mutant.path, mutant.apply()) - unmutated(mutant.path)
    return any(rule in RULES[mutant.kind] for rule, _, _ in new)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--each", type=int, default=34, help="places for each kind of fault")
    options = parser.parse_args()
    paths = sorted(
        path.resolve() for directory in options.directories for path in directory.rglob("*.py")
    )
    # Tests are left out: they reuse keys on purpose, and are no entry points.
    paths = [path for path in paths if not re.search(r"/tests?/|/test_|_test\.py", str(path))]
    pool = [mutant for path in paths for mutant in mutants(path)]
    random.Random(options.seed).shuffle(pool)
    for kind in RULES:
        chosen = [mutant for mutant in pool if mutant.kind == kind][: options.each]
        missed = [mutant for mutant in chosen if not is_found(mutant)]
        for mutant in missed:
            print(f"  missed: {mutant.path}:{mutant.line}")
        print(f"{kind}: {len(chosen) - len(missed)} of {len(chosen)} found", flush=True)


if __name__ == "__main__":
    main()
