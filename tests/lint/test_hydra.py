import pytest
from lint_command import errors, found, run
from support import write

from jaxcheck_checkers.frontend.yaml_config import compose_config

FILES = {
    "train.py": """
        import hydra
        import torch
        @hydra.main(version_base=None, config_path="conf", config_name="train")
        def main(cfg):
            torch.manual_seed(cfg.seed)
            hydra.utils.instantiate(cfg.data).sample().backward()
        if __name__ == "__main__":
            main()
    """,
    "sources.py": """
        import numpy as np
        class Noisy:
            def sample(self):
                return np.random.normal(size=3)
        class Plain:
            def sample(self):
                return np.zeros(3)
    """,
    "conf/train.yaml": "defaults: [_self_, data: noisy, extra: fast]\nseed: 1\nrate: 1\n",
    "conf/data/noisy.yaml": "defaults:\n  - base\n_target_: sources.Noisy\n",
    "conf/data/base.yaml": "_target_: sources.Plain\nsize: 3\n",
    "conf/extra/fast.yaml": "# @package _global_\nrate: 2\n",
}
UNSEEDED = {("missing-seed", "train.py", 6)}


def test_target_is_followed_and_a_changed_file_refreshes_the_cache(project):
    write(project, FILES)
    assert found() == UNSEEDED
    write(project, {"conf/data/noisy.yaml": "_target_: sources.Plain\n"})
    assert found("train.py") == set()


def test_a_configuration_file_stands_for_its_scripts(project):
    write(project, FILES | {"other.yaml": "a: 1"})
    assert found("conf/data/base.yaml") == UNSEEDED
    assert run("--force-exclude", "other.yaml").exit_code == 0


@pytest.mark.parametrize(
    ("content", "reason"),
    [("rate: [1\n", "is not valid YAML"), ("a: &a [*a, *a, *a, *a]\n", "more than the limit")],
)
def test_a_bad_file_is_named_and_hides_no_finding(project, content, reason):
    write(project, FILES | {"conf/extra/fast.yaml": content})
    assert reason in errors()["conf/extra/fast.yaml"]
    assert "missing-seed" in run().stdout


def test_composition_agrees_with_hydra(project):
    hydra, omegaconf = pytest.importorskip("hydra"), pytest.importorskip("omegaconf")
    write(project, FILES)
    with hydra.initialize_config_dir(str(project / "conf"), version_base=None):
        expected = omegaconf.OmegaConf.to_container(hydra.compose("train"))
    assert compose_config(project / "conf", "train").tree == expected
