"""Read and bind names, through closures, modules and imports."""

import builtins
from functools import cache
from sys import intern

from jaxcheck_checkers.domain import value_operations as ops
from jaxcheck_checkers.domain import values as v
from jaxcheck_checkers.domain.events import Capture, ImportCudaPackage, Load, Write
from jaxcheck_checkers.domain.frames import Frame
from jaxcheck_checkers.domain.guards import Guard
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.imports.module_index import ModuleIndex
from jaxcheck_checkers.library_specs.aliases import ALIASES
from jaxcheck_checkers.library_specs.devices import CUDA_ONLY_PACKAGES
from jaxcheck_checkers.library_specs.randomness import EXPLICIT_DRAWS, SEEDERS

_BUILTINS = {name: v.External(name) for name in dir(builtins) if not name.startswith("_")}
_CODE = (v.External, v.ModuleRef, v.Function, v.Class, v.Transformed)


@cache
def canonicalize_name(name: str) -> v.External:
    """Return the canonical form of a dotted name."""
    canonical = ""
    for part in name.split("."):
        step = f"{canonical}.{part}" if canonical else part
        canonical = ALIASES.get(step, step)
    return v.External(canonical)


def load_name(frame: Frame, node: ir.Name) -> v.Value:
    name = node.name = intern(node.name)  # unpacking gave each mention a copy of its own
    value = frame.variables.get(name)
    if value is None:
        defining_frame = frame.find_defining_frame(name)
        if defining_frame is None:
            value = _find_star_import(frame, frame.module.key, name) or _BUILTINS.get(
                name, v.UNKNOWN
            )
            return resolve_import(frame, value) if type(value) is v.Imported else value
        return load_outer(frame, node, defining_frame, name)
    if type(value) is v.Imported:
        return resolve_import(frame, value)
    return ops.widen(value) if name in frame.code.rebound else value


def load_outer(frame: Frame, node: ir.Node, defining_frame: v.Environment, name: str) -> v.Value:
    value = defining_frame.variables.get(name, v.UNKNOWN)
    if type(value) is v.Imported:
        return resolve_import(frame, value)
    if type(value) not in _CODE or name in defining_frame.code.rebound:
        frame.heap.read(defining_frame)
    if frame.trace.depth > defining_frame.trace.depth and type(value) not in _CODE:
        frame.events.append(Capture(frame, node, frame.scope, (defining_frame, name)))
    return ops.widen(value) if name in defining_frame.code.rebound else value


def store_name(frame: Frame, node: ir.Name, value: v.Value) -> None:
    name = node.name = intern(node.name)
    if name in frame.code.local_names or frame.defining or name in frame.variables:
        if (
            name in frame.code.captured
            and not frame.defining
            and (name in frame.variables or frame.scope.list_loops())
        ):
            frame.events.append(
                Write(frame, node, frame.scope, None, name, value, (frame, name), False)
            )
        frame.variables[name] = value
    elif defining_frame := frame.find_defining_frame(name):
        store_outer(frame, node, defining_frame, name, value)
    else:  # a global that only this function assigns
        store_outer(frame, node, frame.get_globals(), name, value)


def store_outer(
    frame: Frame, node: ir.Node, defining_frame: v.Environment, name: str, value: v.Value
) -> None:
    outlives = frame.trace.depth > defining_frame.trace.depth
    frame.events.append(
        Write(frame, node, frame.scope, None, name, value, (defining_frame, name), outlives)
    )
    if not frame.scope.guards & Guard.DEAD:
        frame.heap.write(defining_frame)
        old = defining_frame.variables.get(name)
        defining_frame.variables[name] = value if old is None else ops.join(ops.widen(old), value)


def resolve_import(frame: Frame, imported: v.Imported) -> v.Value:
    """Follow re-exports to the value itself."""
    seen = set()
    value: v.Value = imported
    while type(value) is v.Imported and value not in seen:
        seen.add(value)
        value = _get_module_member(frame, value.key, value.name)
    return v.UNKNOWN if type(value) is v.Imported else value


def find_module_defining(frame: Frame, key: str, name: str) -> Frame | None:
    """Return the frame of module `key`, unless it only re-exports `name` and need not run."""
    index = frame.interpreter.index
    frame.analysis.inspected_modules.add(key)
    if name not in index.get_bound_names(key) or index.find_reexport(key, name):
        return None
    return frame.interpreter.import_module(frame.analysis, key)


def _get_module_member(frame: Frame, key: str, name: str) -> v.Value:
    index = frame.interpreter.index
    value = None
    if module := find_module_defining(frame, key, name):
        value = module.variables.get(name)
        if value is not None and type(value) not in _CODE:
            frame.heap.read(module)
            value = ops.widen(value) if name in module.code.rebound else value
    elif node := index.find_reexport(key, name):
        value = _get_imported_value(index, key, node)
    if value is not None and value != v.Imported(key, name):
        return value
    if index.exists(f"{key}/{name}"):
        return v.ModuleRef(f"{key}/{name}")
    return _find_star_import(frame, key, name) or v.UNKNOWN


def _find_star_import(frame: Frame, key: str, name: str) -> v.Value | None:
    """Look a name up in what a module star-imports. The project's own modules come first."""
    modules, libraries_named = frame.interpreter.index.get_star_sources(key)
    frame.analysis.inspected_modules.update(modules)
    for source in modules if not name.startswith("_") else ():
        if name in frame.interpreter.index.get_bound_names(source):
            return v.Imported(source, name)
    libraries = [canonicalize_name(f"{library}.{name}") for library in libraries_named]
    known = [guess for guess in libraries if guess.name in EXPLICIT_DRAWS or guess.name in SEEDERS]
    if known:
        return known[-1]
    return libraries[-1] if libraries and name not in _BUILTINS else None


def run_import(frame: Frame, node: ir.Import) -> None:
    _record_import(frame, node)
    if node.member != "*":
        frame.variables[node.bound_name] = _get_imported_value(
            frame.interpreter.index, frame.module.key, node
        )


def import_member(frame: Frame, node: ir.Import) -> v.Value:
    """Return what a library imports by name on the program's behalf."""
    _record_import(frame, node)
    value = _get_imported_value(frame.interpreter.index, frame.module.key, node)
    return resolve_import(frame, value) if type(value) is v.Imported else value


def _record_import(frame: Frame, node: ir.Import) -> None:
    if keys := frame.interpreter.index.list_loaded_modules(frame.module.key, node):
        frame.events.append(Load(frame, node, frame.scope, keys))
        if not frame.scope.guards & Guard.DEAD:
            frame.interpreter.apply_imports(frame.analysis, keys)
    elif not node.level and (package := node.module.partition(".")[0]) in CUDA_ONLY_PACKAGES:
        frame.events.append(ImportCudaPackage(frame, node, frame.scope, package))


def _get_imported_value(index: ModuleIndex, importer: str, node: ir.Import) -> v.Value:
    key = index.resolve(importer, node)
    if key is None:
        if node.level:
            return v.UNKNOWN
        if node.member:
            return canonicalize_name(f"{node.module}.{node.member}")
        return canonicalize_name(node.module if node.alias else node.bound_name)
    if node.member:
        return v.Imported(key, node.member)
    return v.ModuleRef(key if node.alias else key.rsplit("/", node.module.count("."))[0])
