import click
import pytest
from lint_command import CUDA, NOISE, TRACED, errors, found, found_by_pylint, run, run_pylint
from support import python, write

from jaxcheck.settings import configured_scripts

BOTH = CUDA + "\nimport torch\n\ndef load(path):\n    return torch.load(path)\n" + NOISE
DEVICE, LOAD, NOTE = "hardcoded-device", "load-without-map-location", "global-torch-rng"


def configure(directory, text):
    write(directory, {"pyproject.toml": f"[tool.jaxcheck]\n{text}"})


def paths(*arguments):
    return {path for _, path, _ in found(*arguments)}


@pytest.mark.parametrize(
    ("settings", "flags", "expected"),
    [
        ("", [], {DEVICE, LOAD, NOTE}),
        ('select = ["portability"]', [], {DEVICE, LOAD}),
        ('ignore = ["W7941", "seeds"]', [], {LOAD}),
        (f'select = ["seeds", "{LOAD}"]\nignore = ["portability"]', [], {LOAD, NOTE}),
        ('select = ["seeds", "portability"]\nignore = ["portability"]', [], {NOTE}),
        (f'ignore = ["{DEVICE}"]', ["--select", "portability"], {DEVICE, LOAD}),
        ('select = ["portability"]', ["--ignore", LOAD], {DEVICE}),
        ("", ["--select", f"{LOAD},{NOTE}", "--select", DEVICE], {DEVICE, LOAD, NOTE}),
        ('per-file-ignores = {"a*.py" = ["portability"], "b.py" = ["ALL"]}', [], {NOTE}),
    ],
)
def test_selection(project, settings, flags, expected):
    write(project, {"a.py": BOTH})
    configure(project, settings)
    assert {rule for rule, _, _ in found(*flags)} == expected


TOML = '[tool.jaxcheck]\nexclude = ["données"]\nignore = ["seeds"]\n'
YAML = "exclude:\n  - données\nignore: [seeds]\nscripts:\n"


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("pyproject.toml", TOML, "utf-8"),
        ("pyproject.toml", TOML.replace("\n", "\r\n"), "utf-8-sig"),
        (".jaxcheck.yaml", YAML, "utf-8"),
        (".jaxcheck.yml", YAML.replace("\n", "\r\n"), "utf-8-sig"),
        (".jaxcheck.yaml", YAML.replace("\n", "\r\n"), "utf-16"),
    ],
)
def test_every_form_gives_the_same_result(project, name, text, encoding):
    write(project, {"a.py": CUDA + NOISE, "données/b.py": CUDA})
    (project / name).write_bytes(text.encode(encoding))
    assert found() == {(DEVICE, "a.py", 2)}


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("pyproject.toml", b"[tool.jaxcheck]\nfail_on = 'note'", "did you mean 'fail-on'?"),
        ("pyproject.toml", b"[tool.jaxcheck]\nextend-exclude = []", "did you mean 'exclude'?"),
        ("pyproject.toml", b"[tool.jaxcheck.zzz]", "the keys are select, ignore"),
        ("pyproject.toml", b"[tool.jaxcheck]\nignore = ['key_reuse']", "mean 'key-reuse'?"),
        ("pyproject.toml", b"[tool.jaxcheck]\nselect = [", "end of document"),
        ("pyproject.toml", b"[jaxcheck]\nselect = []", "belong under `[tool.jaxcheck]`"),
        ("pyproject.toml", TOML.encode("utf-16"), "save it as UTF-8"),
        (".jaxcheck.yaml", YAML.encode("cp1252"), "save it as UTF-8"),
        (".jaxcheck.yaml", b"select: keys", "Expected `array`, got `str` - at `select`"),
        (".jaxcheck.yaml", b"fail-on: info", "choose error, warning or note"),
        (".jaxcheck.yaml", b"per-file-ignores: {a.py: [seed]}", "did you mean 'seeds'?"),
        (".jaxcheck.yaml", b"exclude:\n\t- a", "line 2"),
        (".jaxcheck.yaml", b"- select", "Expected `object`"),
        (".jaxcheck.yaml", b"exclude: ['!']", "not a valid pattern"),
        (".jaxcheck.yaml", b"jit-wrappers: [fast()]", "as it is imported"),
        (".jaxcheck.yaml", b'scripts: ["a \'b"]', "cannot be split"),
    ],
)
def test_a_mistake_names_the_file_and_the_cure(project, name, content, words):
    write(project, {"a.py": "x = 1\n"})
    (project / name).write_bytes(content)
    done = run("--format", "json")
    assert (done.exit_code, done.stdout) == (2, "")
    assert done.stderr.startswith(f"Error: {name}: ")
    assert words in done.stderr


def test_a_selection_that_cannot_find_anything_is_no_pass(project):
    write(project, {"a.py": CUDA})
    assert "did you mean 'portability'?" in run("--select", "portable").stderr
    assert run("--select", "keys", "--ignore", "keys").exit_code == 2


def test_the_nearest_settings_apply_from_any_working_folder(project, monkeypatch):
    write(project, {"a.py": CUDA, "sub/b.py": CUDA, "other/c.py": CUDA, "other/pyproject.toml": ""})
    configure(project, 'ignore = ["portability"]')
    write(project, {"sub/.jaxcheck.yaml": "ignore: [seeds]"})
    assert paths() == {"sub/b.py"}
    monkeypatch.chdir(project.parent)
    assert paths("project") == {"project/sub/b.py"}


def test_yaml_outranks_toml_and_says_so(project):
    write(project, {"a.py": CUDA, ".jaxcheck.yaml": ""})
    configure(project, 'ignore = ["portability"]')
    assert paths() == {"a.py"}
    assert "pyproject.toml are not used" in run().stderr


@pytest.mark.parametrize("pattern", ["old", "old/", "./old", "old/*", "old/**", "old\\v1", "b.py"])
def test_exclude(project, pattern):
    write(project, {"a.py": CUDA, "old/v1/b.py": CUDA})
    configure(project, f"exclude = ['{pattern}']")
    assert paths() == paths("--force-exclude", "a.py", "old/v1/b.py") == {"a.py"}
    assert paths("old/v1/b.py") == {"old/v1/b.py"}
    assert run("--force-exclude", "old/v1/b.py").exit_code == 0


def test_an_excluded_folder_is_context_and_its_faults_are_not_ours(project):
    write(project, {f"old/{name}": "(" for name in (".jaxcheck.yaml", "broken.py")} | TRACED)
    configure(project, "exclude = ['train.py', 'old']")
    assert found() == {("jit-side-effect", "helpers.py", 2)}


def test_discovery(project):
    skipped = ["build/a.py", "src/made_1.py", "src/deep/local.py", "env/lib/a.py", "conda/a.py"]
    skipped += [".hidden/a.py", "node_modules/a.py", "._a.py", "mine.py"]
    kept = ["a.py", "local.py", "src/made_keep.py", "src/env/a.py"]
    write(project, dict.fromkeys(skipped + kept, CUDA))
    write(project, {"env/pyvenv.cfg": "", "conda/conda-meta/history": ""})
    write(project, {".git/info/exclude": "mine.py", "src/.gitignore": "!made_keep.py\nlocal.py"})
    (project / ".gitignore").write_bytes(b"\xef\xbb\xbf/build/\r\n# caf\xe9\r\nbad\\\r\nmade_*\r\n")
    assert paths() == set(kept)
    assert paths("src") == {"src/made_keep.py", "src/env/a.py"}
    assert paths("build", "src/made_1.py") == {"build/a.py", "src/made_1.py"}


def test_finding_no_file_is_no_pass(project):
    assert run().exit_code == 2
    assert errors() == {".": "no .py or .ipynb file found"}
    write(project, {"a.py": CUDA})
    configure(project, "exclude = ['*.py']")
    assert errors() == {".": "the settings exclude every file"}


def test_a_projects_own_wrappers_and_helpers(project):
    files = {
        "fast.py": "from company import speed\n\n@speed.up\ndef step(w):\n    print(w)\n",
        "main.py": "import torch, company\n\ncompany.prepare()\nprint(torch.nn.Linear(2, 2))\n",
    }
    write(project, files)
    assert found() == {("missing-seed", "main.py", 4)}
    configure(project, "jit-wrappers = ['company.speed.up']\nseeding-helpers = ['company.prepare']")
    assert found() == found_by_pylint(*files) == {("jit-side-effect", "fast.py", 5)}


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_pylint_honours_the_settings(project, jobs):
    files = {"a.py": BOTH, "old/b.py": BOTH, "c.py": BOTH, "d.py": BOTH}
    write(project, files)
    configure(
        project,
        "ignore = ['seeds']\nexclude = ['old']\nbaseline = 'known.json'\n"
        f"per-file-ignores = {{'c.py' = ['{LOAD}']}}",
    )
    run("--write-baseline", "known.json", "d.py")
    expected = {(DEVICE, "a.py", 2), (LOAD, "a.py", 7), (DEVICE, "c.py", 2)}
    assert found_by_pylint("-j", jobs, *files) == found() == expected


@pytest.mark.parametrize(
    ("level", "source", "fails"),
    [
        ("error", CUDA, False),
        ("warning", CUDA, True),
        ("warning", NOISE, False),
        ("note", NOISE, True),
    ],
)
def test_the_failure_level_holds_in_both_interfaces(project, level, source, fails):
    write(project, {"a.py": source})
    configure(project, f"fail-on = '{level}'")
    status, messages = run_pylint("a.py")
    assert len(messages) == 1
    assert bool(status) == bool(run().exit_code) == fails
    assert run("--fail-on", "note").exit_code == 1


def test_pylint_fails_once_on_bad_settings_and_ignores_them_when_disabled(project):
    write(project, {"a.py": CUDA, "b.py": CUDA})
    configure(project, "selct = []")
    status, messages = run_pylint("a.py", "b.py", enable=DEVICE)
    assert status and [m["message"].endswith("mean 'select'?") for m in messages] == [True]
    assert run_pylint("a.py", enable="jaxcheck-error,unused-import") == (0, [])


def test_scripts_are_relative_to_the_working_folder(project, monkeypatch):
    assert configured_scripts() == []
    scripts = r"""['src\train.py --name "a b" #1', ["eval.py", "x y"], "-m pkg.main"]"""
    configure(project, f"scripts = {scripts}")
    (project / "src").mkdir()
    monkeypatch.chdir("src")
    expected = [["train.py", "--name", "a b", "#1"], ["../eval.py", "x y"], ["-m", "pkg.main"]]
    assert configured_scripts() == expected
    configure(project, "script = []")
    with pytest.raises(click.UsageError, match="did you mean 'scripts'"):
        configured_scripts()


def test_settings_need_no_pylint():
    code = "import sys, jaxcheck.settings; print({'pylint', 'astroid'} & set(sys.modules))"
    assert python("-c", code).stdout == "set()\n"


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("pyproject.toml", "[tool.JaxCheck]\nignore = []\n", "not `[tool.JaxCheck]`"),
        ("pyproject.toml", "[tool.jax-check]\nignore = []\n", "not `[tool.jax-check]`"),
        (".jaxcheck.yaml", "ignore: [keys]\nignore: [seeds]\n", "'ignore' is repeated on line 2"),
        (".jaxcheck.yaml", "exclude: ['{project}/old']\n", "is an absolute path"),
        (".jaxcheck.yaml", "exclude: ['C:/project/old']\n", "is an absolute path"),
    ],
)
def test_a_setting_that_would_be_ignored_is_an_error(project, name, content, reason):
    write(project, {name: content.format(project=project), "a.py": ""})
    result = run()
    assert result.exit_code == 2 and reason in result.stderr
