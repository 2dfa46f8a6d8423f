import os
import subprocess

import pytest

UNSHARE_AS_USER = ["unshare", "--map-user=1000", "--map-group=1000"]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """The temporary directory of the checks."""
    (directory := tmp_path / "t").mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    return directory


@pytest.fixture(params=["overlay", "user-namespace", "view"])
def isolation(request, monkeypatch, scratch):
    """A command prefix that selects each sandbox backend in turn."""
    monkeypatch.setenv("JAXCHECK_ISOLATION", request.param)
    if request.param in ("best", "view"):
        return []
    if subprocess.run([*UNSHARE_AS_USER, "unshare", "-rm", "true"]).returncode:
        pytest.skip("needs user namespaces")
    if request.param == "overlay" and os.geteuid():
        pytest.skip("needs root")
    return UNSHARE_AS_USER if request.param == "user-namespace" else []
