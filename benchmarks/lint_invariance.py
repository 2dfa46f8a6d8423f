"""Check on real projects that findings depend only on the code: `lint_invariance.py DIRECTORY...`.

Each project is linted whole, with its scripts renamed so that their order is reversed, with an
unrelated script added, and for a sample of its files one at a time.
"""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

from jaxcheck_checkers.frontend.loader import load_modules
from jaxcheck_checkers.frontend.parse import Documents
from jaxcheck_checkers.imports.module_index import ModuleIndex
from jaxcheck_checkers.session import lint

UNRELATED_SCRIPT = """
import random, gymnasium, numpy, torch
random.seed(0); numpy.random.seed(0); torch.set_default_device("cuda")
def start(env, sampler):
    env.reset(seed=0); sampler.set_epoch(0)
"""


def list_findings(paths: list[Path]) -> set[tuple[object, ...]]:
    return {
        (
            finding.location.path,
            finding.location.cell,
            finding.location.line,
            finding.location.column,
            finding.rule,
            finding.severity,
        )
        for finding in lint(paths, use_cache=False).findings
    }


def rename_scripts(project: Path) -> dict[Path, Path]:
    """Rename the files that nothing imports, and return their old paths by their new ones."""
    paths = [*project.rglob("*.py"), *project.rglob("*.ipynb")]
    index = ModuleIndex(project, load_modules(paths, None, Documents()))
    scripts = [
        path
        for key, path in index.paths.items()
        if path.suffix == ".py"
        and not index.loaders.get(key)
        and not index.is_test(key)
        and not path.name.startswith(("_", "setup"))
        and not index.hydra_users
    ]
    return {
        path.rename(path.with_name(f"a{9999 - number}.py")): path
        for number, path in enumerate(scripts)
    }


def check_project(project: Path, file_count: int) -> None:
    expected = list_findings([project])
    flagged = sorted({finding[0] for finding in expected})
    sample = random.Random(0).sample(flagged, min(file_count, len(flagged)))
    alone = set().union(*(list_findings([path]) for path in sample))
    differences = {"alone": alone ^ {finding for finding in expected if finding[0] in sample}}
    old_paths = rename_scripts(project)
    added = project / "a0_unrelated.py"
    added.write_text(UNRELATED_SCRIPT)
    changed = {
        (old_paths.get(path, path), *rest)
        for path, *rest in list_findings([project])
        if path != added
    }
    differences["renamed and added"] = changed ^ expected
    print(
        f"{project.name}: {len(expected)} findings, {len(sample)} files alone, {len(old_paths)}"
        " renamed"
    )
    for name, findings in differences.items():
        print(f"  {name}: {len(findings)} differ", *(f"\n    {finding}" for finding in findings))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--files", type=int, default=8, help="how many files to lint alone")
    options = parser.parse_args()
    for directory in options.directories:
        with tempfile.TemporaryDirectory() as scratch:
            project = Path(scratch, directory.resolve().name).resolve()
            shutil.copytree(directory, project, ignore=shutil.ignore_patterns(".git"))
            (project / ".git").mkdir()
            check_project(project, options.files)


if __name__ == "__main__":
    main()
