"""No report format holds a secret from the arguments, the environment or the source."""

import os
import random
import string
from pathlib import Path

import pytest
from support import jaxcheck, write

from jaxcheck.reports.redaction import PLACEHOLDER, redact
from jaxcheck_runtime.protocol.trace import Failure
from jaxcheck_runtime.report import Check, Report, Verdict


@pytest.mark.parametrize("output_format", ["text", "json"])
def test_crash_report_holds_no_secret_and_no_workflow_command(project, output_format):
    source = """
        import os, sys
        login = dict(api_key="source-secret")
        print(sys.argv[2], sys.argv[3].partition("=")[2], os.environ["SERVICE_TOKEN"])
        print("::error::forged ##[error]forged", "dotenv-secret")
        raise RuntimeError(os.environ["DATABASE_URL"])
    """
    settings = '[tool.jaxcheck]\nscripts = ["train.py --token first-secret hub.apiKey=2nd-secret"]'
    dotenv = "export PASSWORD='dotenv-secret' # comment"
    write(project, {"train.py": source, "pyproject.toml": settings, ".env": dotenv})
    variables = {"SERVICE_TOKEN": "variable-secret", "DATABASE_URL": "pg://me:url-secret@db/x"}
    arguments = "run", "--format", output_format, "--html", "report.html"
    output = jaxcheck(*arguments, env=os.environ | variables).stdout
    for text in (output, Path("report.html").read_text()):
        assert "pg://me:[redacted]@db/x" in text
        assert "-secret" not in text
    assert "##[" not in output
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())


def test_secret_is_removed_in_any_spelling_and_when_truncated(monkeypatch):
    generator = random.Random(0)
    for _ in range(200):
        secret = "x" + "".join(generator.choices(string.ascii_letters + "\\'\"%/+ é", k=30)) + "x"
        monkeypatch.setenv("MY_API_KEY", secret)
        output = f"{secret!r} {[secret]}\nlong line {secret[: generator.randint(8, 31)]}\nend"
        check = Check("name", Verdict.FAILED, error=Failure(secret, output=output))
        error = redact(Report((check,))).checks[0].error
        assert error.message == PLACEHOLDER
        assert error.output.count(PLACEHOLDER) == 3


@pytest.mark.parametrize(
    "text",
    [
        "key = jax.random.key(0)",
        "sample(key=subkey_1234, eos_token='<|endoftext|>', pad_token='[PAD]')",
        "train.py --max-tokens 4096 --tokenizer gpt2-large --sort-key length --use-token true",
        "token = tokenizer.encode(text)",
        "login(token=os.environ['HF_TOKEN'])",
        "KeyError: 'layers.0.key'",
        "Basic configuration is missing",
    ],
)
def test_ordinary_text_is_kept(text, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "true")
    assert redact(text) == text
