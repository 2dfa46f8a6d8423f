"""Changes that keep a program's meaning keep its findings."""

import ast
import builtins
import random
import re
from collections import Counter

import pytest
from lint_cases import CASES, spots
from support import write

SOURCES = {
    case.name: case.files["experiment.py"] for case in CASES if "experiment.py" in case.files
}
# Where nothing else tells, the analysis goes by names like these, so they are left as they are.
TELLING = re.compile(
    r"target|cache|stack|fn$|metrics|params|convert|seed$|dummy|device$|State|^_|^self$"
    r"|features$|^create_|_port$|^colors$|^evaluate$|^eval_|_crop$|^scheduler$"
)


def findings(project, files):
    """Count findings by rule, since their lines and files move."""
    for old in project.glob("*.py"):
        old.unlink()
    write(project, files)
    return Counter(rule for rule, _, _ in spots(project))


def rewrite(tree, mapping):
    for node in ast.walk(tree):
        for field in {
            ast.Name: ["id"],
            ast.arg: ["arg"],
            ast.FunctionDef: ["name"],
            ast.ClassDef: ["name"],
        }.get(type(node), []):
            setattr(node, field, mapping.get(getattr(node, field), getattr(node, field)))
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [mapping.get(name, name) for name in node.names]


def imported(tree):
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    return [(node, alias) for node in nodes for alias in node.names if alias.name != "*"]


def bound_name(alias):
    return alias.asname or alias.name.partition(".")[0]


def renamed(tree, rng):
    nodes = list(ast.walk(tree))
    own = {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.name for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    # These are also spelled as attributes, keywords or text, which would have to change too.
    pinned = {getattr(node, "attr", None) for node in nodes} | set(dir(builtins))
    pinned |= {node.arg for node in nodes if isinstance(node, ast.keyword)}
    pinned |= {
        str(node.value).strip("-").replace("-", "_")
        for node in nodes
        if isinstance(node, ast.Constant)
    }
    pinned |= {bound_name(alias) for _, alias in imported(tree)}
    free = sorted(name for name in own - pinned if not TELLING.search(name))
    rewrite(tree, {name: f"z{rng.randrange(10**9)}" for name in free})
    return {"experiment.py": ast.unparse(tree)}


def aliased(tree, rng):
    """Give each import a new name; `import a.b` keeps its own, as `a` may be used through it."""
    shadowed = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    shadowed |= {bound_name(a) for _, a in imported(tree) if "." in a.name and not a.asname}
    mapping = {}
    for _, alias in imported(tree):
        if (old := bound_name(alias)) not in shadowed:
            alias.asname = mapping.setdefault(old, f"z{rng.randrange(10**9)}")
    rewrite(tree, mapping)
    return {"experiment.py": ast.unparse(tree)}


def moved(tree, rng):
    """Move a definition that needs nothing but imports to a module of its own."""
    imports = [node for node in tree.body if isinstance(node, ast.Import | ast.ImportFrom)]
    rest = [node for node in tree.body if node not in imports]

    def is_movable(definition):
        others = [node for node in rest if node is not definition]
        globals_ = {getattr(node, "name", None) for node in others}
        globals_ |= {
            part.id
            for node in others
            if not isinstance(node, ast.FunctionDef | ast.ClassDef)
            for part in ast.walk(node)
            if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)
        }
        parts = list(ast.walk(definition))
        own = {part.arg for part in parts if isinstance(part, ast.arg)}
        used = {part.id for part in parts if isinstance(part, ast.Name)} - own
        return not used & globals_ and not any(isinstance(part, ast.Global) for part in parts)

    movable = [d for d in rest if isinstance(d, ast.FunctionDef | ast.ClassDef) and is_movable(d)]
    if not movable:
        return None
    chosen = rng.choice(movable)
    tree.body[tree.body.index(chosen)] = ast.parse(f"from moved import {chosen.name}").body[0]
    return {
        "experiment.py": ast.unparse(tree),
        "moved.py": ast.unparse(ast.Module([*imports, chosen], [])),
    }


@pytest.fixture(scope="module")
def original_findings():
    """The findings of each unchanged source, filled in by the first test that needs them."""
    return {}


@pytest.mark.parametrize("change", [renamed, aliased, moved])
@pytest.mark.parametrize("seed", range(2))
def test_findings_survive(change, seed, project, original_findings):
    rng, tried, differing = random.Random(seed), 0, {}
    for name, source in SOURCES.items():
        if changed := change(ast.parse(source), rng):
            tried += 1
            if name not in original_findings:
                original = {"experiment.py": ast.unparse(ast.parse(source))}
                original_findings[name] = findings(project, original)
            before = original_findings[name]
            if (after := findings(project, changed)) != before:
                differing[name] = (dict(before - after), dict(after - before))
    assert tried > 150
    assert differing == {}
