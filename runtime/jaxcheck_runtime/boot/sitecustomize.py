"""Python imports this at start-up, in the script and in every process that it starts.

That may be another Python than jaxcheck's, so nothing here may assume a recent one.
"""

import importlib.util
import json
import os
import sys
from pathlib import Path

_HERE = Path(__file__).parent


def _install() -> None:
    # By path: the script's Python need not have jaxcheck, nor the same release of it.
    spec = importlib.util.spec_from_file_location("jaxcheck_runtime", _HERE.parent / "__init__.py")
    assert spec
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    importlib.import_module("jaxcheck_runtime.probe.install").install()


if "JAXCHECK_RUN_CONFIG" in os.environ:
    try:
        _install()
    except Exception as error:
        # Python would print this and go on, and nobody would know that the script was unwatched.
        _reason = f"the probe could not start in {sys.executable}: {error!r}"
        Path(
            json.loads(os.environ["JAXCHECK_RUN_CONFIG"])["directory"], "probe-load-failed"
        ).write_bytes(_reason.encode(errors="replace"))

# The script must see the `sys.path`, and the `sitecustomize`, that plain Python gives it.
sys.path[:] = [entry for entry in sys.path if entry != str(_HERE)]
_ours = sys.modules.pop(__name__)
if importlib.util.find_spec(__name__):
    importlib.import_module(__name__)
sys.modules.setdefault(__name__, _ours)
