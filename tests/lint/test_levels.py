"""Which findings fail a run, and which are only notes."""

import pytest
from support import write

from jaxcheck_checkers.grouping import merge_findings
from jaxcheck_checkers.session import lint

DRAW = "import numpy as np\n\ndef draw():\n    return np.random.rand(3)\n"
SEED = "import numpy as np\nnp.random.seed(0)\n"


def list_severities(project, rule, files, name=""):
    write(project, files)
    findings = merge_findings(lint([project / name], use_cache=False).findings)
    return [finding.severity for finding in findings if finding.rule == rule]


@pytest.mark.parametrize("name", ["", "tasks/maze.py"])
@pytest.mark.parametrize(("loader", "expected"), [("importlib", "note"), ("os", "warning")])
def test_seed_covers_modules_that_a_package_imports_by_name(project, loader, expected, name):
    files = {
        "train.py": SEED + "import tasks\n",
        "tasks/__init__.py": f"import {loader}\n",
        "tasks/maze.py": DRAW,
    }
    assert list_severities(project, "global-rng", files, name) == [expected]


def test_seed_covers_what_a_module_imported_by_name_imports(project):
    files = {
        "train.py": SEED + "import tasks\n",
        "tasks/__init__.py": "import importlib\n",
        "tasks/maze.py": "",
        "shared/__init__.py": "",
        "shared/noise.py": DRAW,
    }
    for source, expected in ("", "warning"), ("import shared.noise\n", "note"):
        write(project, files | {"tasks/maze.py": source})
        assert [finding.severity for finding in lint([project]).findings] == [expected]


def test_checkout_directory_is_importable_as_a_package(project):
    script = SEED + f"from {project.name}.tasks import noise\nnoise.draw()\n"
    files = {"experiments/train.py": script, "tasks/noise.py": DRAW}
    assert list_severities(project, "global-rng", files) == ["note"]


def test_project_root_is_searched_even_if_it_is_a_package(project):
    files = {
        **dict.fromkeys(["__init__.py", "models/__init__.py", "shared/__init__.py"], ""),
        "train.py": SEED + "import models.net\n",
        "models/net.py": "import shared.noise\n",
        "shared/noise.py": DRAW,
    }
    assert list_severities(project, "global-rng", files) == ["note"]


def test_seed_in_a_main_function_that_a_framework_calls(project):
    script = (
        "import numpy as np, sacred, noise\nexperiment = sacred.Experiment()\n"
        "@experiment.main\ndef main(seed):\n    np.random.seed(seed)\n    noise.draw()\n"
        "experiment.run_commandline()\n"
    )
    files = {"train.py": script, "noise.py": DRAW}
    assert list_severities(project, "global-rng", files) == ["note"]


def test_seed_is_found_when_a_script_imports_its_own_class(project):
    script = (
        "import numpy as np\nfrom noise import draw\n"
        "class Run:\n    def __init__(self):\n        np.random.seed(0)\n        draw()\n"
        "if __name__ == '__main__':\n    from train import Run as Own\n    Own()\n"
    )
    assert list_severities(project, "global-rng", {"train.py": script, "noise.py": DRAW}) == [
        "note"
    ]


def test_library_that_seeds_its_own_stream_gives_a_note(project):
    module = DRAW + "\ndef reset(seed):\n    np.random.seed(seed)\n"
    files = {"package/__init__.py": "", "package/data.py": module}
    assert list_severities(project, "global-rng", files) == ["note"]


@pytest.mark.parametrize(("directory", "expected"), [("third_party", "note"), ("src", "warning")])
def test_findings_in_vendored_code_are_notes(project, directory, expected):
    files = {f"{directory}/move.py": "def move(x):\n    return x.cuda()\n"}
    assert list_severities(project, "hardcoded-device", files) == [expected]


@pytest.mark.parametrize(("name", "expected"), [("plot_paths", "note"), ("draw", "warning")])
def test_draw_in_a_plotting_function_is_a_note(project, name, expected):
    files = {"package/__init__.py": "", "package/paths.py": DRAW.replace("draw", name)}
    assert list_severities(project, "global-rng", files) == [expected]


@pytest.mark.parametrize(("use_count", "finding_count"), [(2, 4), (3, 2)])
def test_many_device_uses_are_one_finding_for_each_function(project, use_count, finding_count):
    body = "    x = x.cuda()\n" * use_count
    files = {"move.py": f"def train(x):\n{body}def evaluate(x):\n{body}"}
    assert list_severities(project, "hardcoded-device", files) == ["warning"] * finding_count


@pytest.mark.parametrize(("seeds_workers", "expected"), [(False, ["note"]), (True, [])])
def test_lightning_workers_flag_separates_augmentation_by_rank(project, seeds_workers, expected):
    script = f"""
import lightning, torch

class Images(torch.utils.data.Dataset):
    def __getitem__(self, index):
        return torch.rand(3)

lightning.seed_everything(0, workers={seeds_workers})
loader = torch.utils.data.DataLoader(Images(), num_workers=2)
lightning.Trainer(strategy="ddp").fit(lightning.LightningModule(), loader)
"""
    assert list_severities(project, "shared-rank-seed", {"train.py": script}) == expected


UNSEEDED_SCRIPT = "import helpers\nhelpers.used()\n"
HELPERS = "def used():\n    pass\n\ndef place(x):\n    return x.cuda()\n"
PLACER = "def used():\n    pass\n\nclass Placer:\n    def run(self, x):\n        return x.cuda()\n"


@pytest.mark.parametrize("name", ["", "helpers.py"])
@pytest.mark.parametrize(
    ("script", "helpers", "expected"),
    [
        (UNSEEDED_SCRIPT, HELPERS, "note"),
        (UNSEEDED_SCRIPT, HELPERS + "def unused(x):\n    place(x)\n", "note"),
        (UNSEEDED_SCRIPT, PLACER, "note"),
        (UNSEEDED_SCRIPT + "hooks = ['helpers:place']\n", HELPERS, "warning"),
        (UNSEEDED_SCRIPT, HELPERS.replace("def place", "@register\ndef place"), "warning"),
        (UNSEEDED_SCRIPT + "getattr(helpers, input())\n", PLACER, "warning"),
        ("print(1)\n", HELPERS, "warning"),
    ],
)
def test_unreferenced_definition_in_a_scripts_import_is_a_note(
    project, script, helpers, expected, name
):
    files = {"train.py": script, "helpers.py": helpers}
    assert list_severities(project, "hardcoded-device", files, name) == [expected]


@pytest.mark.parametrize("name", ["", "tasks/maze.py"])
@pytest.mark.parametrize(
    ("script", "target", "expected"),
    [
        ("train.py", "input()", "note"),
        ("train.py", "'os'", "warning"),
        ("other/train.py", "input()", "warning"),
    ],
)
def test_seed_covers_modules_that_a_script_imports_by_name(project, script, target, expected, name):
    files = {
        script: f"{SEED}import importlib\nimportlib.import_module({target})\n",
        "tasks/__init__.py": "",
        "tasks/maze.py": DRAW,
    }
    assert list_severities(project, "global-rng", files, name) == [expected]


@pytest.mark.parametrize(("directory", "expected"), [("docs", "note"), ("tools", "error")])
def test_unseeded_script_in_an_ancillary_directory_is_a_note(project, directory, expected):
    files = {f"{directory}/sample.py": "import random\nprint(random.random())\n"}
    assert list_severities(project, "missing-seed", files) == [expected]


@pytest.mark.parametrize(("worker_count", "expected"), [(2, "note"), (0, "warning")])
def test_torch_seed_covers_the_streams_of_loader_workers(project, worker_count, expected):
    script = (
        "import torch, noise\ntorch.manual_seed(0)\n"
        f"torch.utils.data.DataLoader(wrap('draw'), num_workers={worker_count})\n"
    )
    files = {"train.py": script, "noise.py": DRAW}
    assert list_severities(project, "global-rng", files) == [expected]


@pytest.mark.parametrize(("prefix", "expected"), [("", "note"), ("STATE = ", "error")])
def test_warm_up_call_in_an_import_is_a_note(project, prefix, expected):
    library = f"import numpy as np\ndef solve(x):\n    return x\n{prefix}solve(np.random.rand(3))\n"
    files = {"train.py": "import solver\n", "solver.py": library}
    assert list_severities(project, "missing-seed", files) == [expected]


@pytest.mark.parametrize(("attribute", "expected"), [("np_random", "note"), ("size", "warning")])
def test_global_draw_for_an_object_without_a_generator_is_a_note(project, attribute, expected):
    source = DRAW.replace("():\n", f"(env):\n  if not hasattr(env, {attribute!r}):\n")
    assert list_severities(project, "global-rng", {"noise.py": source}) == [expected]


@pytest.mark.parametrize(
    ("call", "expected"), [("noise.draw()", "warning"), ("hooks['draw']()", "note")]
)
def test_training_script_warns_only_of_the_draws_that_it_reaches(project, call, expected):
    script = f"import numpy, noise\nnumpy.random.rand(2)\n{call}\nloss.backward()\n"
    files = {"train.py": script, "noise.py": DRAW}
    assert list_severities(project, "global-rng", files, "noise.py") == [expected]


@pytest.mark.parametrize(("name", "expected"), [("test_shapes", "note"), ("place", "warning")])
def test_smoke_test_of_an_imported_module_is_a_note(project, name, expected):
    library = f"def {name}(x):\n    x.cuda()\nif __name__ == '__main__':\n    {name}(1)\n"
    files = {"train.py": "import net\n", "net.py": library}
    assert list_severities(project, "hardcoded-device", files) == [expected]


@pytest.mark.parametrize(("parent", "expected"), [("glue/src", "note"), ("src", "warning")])
def test_findings_in_a_nested_copy_of_a_library_are_notes(project, parent, expected):
    files = {f"{parent}/transformers/move.py": "def move(x):\n    return x.cuda()\n"}
    assert list_severities(project, "hardcoded-device", files) == [expected]


@pytest.mark.parametrize(("update", "expected"), [("", "note"), ("optimizer.step()", "error")])
def test_imported_network_that_tries_itself_out_is_a_note(project, update, expected):
    network = f"""
import torch

class Net(torch.nn.Module):
    def __init__(self):
        self.layer = torch.nn.Linear(1, 1)

if __name__ == "__main__":
    Net().layer(torch.ones(1)).backward()
    {update}
"""
    files = {"train.py": "import net\n", "net.py": network}
    assert list_severities(project, "missing-seed", files) == [expected]
