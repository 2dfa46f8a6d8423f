"""Parse settings files. The runtime commands use this too, so it imports none of the linter."""

import os
import re
from pathlib import Path
from typing import Any

FILE_NAMES = (".jaxcheck.yaml", ".jaxcheck.yml", "pyproject.toml")  # in order of precedence


def read_table(path: Path) -> Any:
    """Return None if `path` holds no settings. Raise ValueError if it cannot be parsed."""
    if not os.path.isfile(path):  # noqa: PTH113 - `is_file` raises where access is denied
        return None
    try:
        content = path.read_bytes()
        return _parse_toml(content) if path.suffix == ".toml" else _parse_yaml(content)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    except UnicodeError as error:
        raise ValueError(f"save it as UTF-8 ({error})") from None


def read_writable_setting(directory: Path) -> list[Path]:
    """The `writable` directories of the settings nearest to `directory`."""
    for path in (each / name for each in (directory, *directory.parents) for name in FILE_NAMES):
        try:
            table = read_table(path)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        if isinstance(table, dict):
            names = table.get("writable") or []
            if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
                raise ValueError(f"{path}: `writable` must be a list of directories")
            return [path.parent / Path(name).expanduser() for name in names]
    return []


_TOOL_NAME = re.compile(r"(?i)jax[-_]?check")


def _parse_toml(content: bytes) -> Any:
    # Most say nothing to us. One saved as UTF-16 must still get its message.
    if not _TOOL_NAME.search(content.replace(b"\0", b"").decode("latin-1")):
        return None
    import tomllib

    document = tomllib.loads(content.decode("utf-8-sig"))
    for parent in ("tool", "tools", None):
        section = document.get(parent) if parent else document
        for name in filter(_TOOL_NAME.fullmatch, section if isinstance(section, dict) else ()):
            if (parent, name) != ("tool", "jaxcheck"):
                written = f"{parent}.{name}" if parent else name
                raise ValueError(f"the settings belong under `[tool.jaxcheck]`, not `[{written}]`")
    return document["tool"].get("jaxcheck") if isinstance(document.get("tool"), dict) else None


def _parse_yaml(content: bytes) -> Any:
    import yaml

    try:
        _check_unique_keys(yaml.compose(content, yaml.SafeLoader))
        return yaml.safe_load(content) or {}
    except yaml.reader.ReaderError as error:
        raise UnicodeError(error.reason) from None
    except yaml.YAMLError as error:
        raise ValueError(" ".join(str(error).replace('in "<byte string>", ', "").split())) from None


def _check_unique_keys(node: Any, depth: int = 0) -> None:
    """PyYAML keeps the last of two equal keys in silence."""
    if node is not None and node.id == "mapping" and depth < 2:
        seen = set()
        for key, value in node.value:
            if str(key.value) in seen:
                raise ValueError(
                    f"the key {key.value!r} is repeated on line {key.start_mark.line + 1}"
                )
            seen.add(str(key.value))
            _check_unique_keys(value, depth + 1)
