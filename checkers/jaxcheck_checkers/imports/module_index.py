"""Decide which file of the project an import means, without importing anything."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from jaxcheck_checkers.frontend.ir import Import
from jaxcheck_checkers.frontend.parse import ParsedModule
from jaxcheck_checkers.library_specs.aliases import DYNAMIC_IMPORTERS, MODELLED_LIBRARIES
from jaxcheck_checkers.name_heuristics import (
    is_ancillary_module,
    is_test_module,
    is_vendored_module,
)

# A module is identified by its path without `.py` or `/__init__.py`, as text: this is the hot
# part of a warm run, and `Path` arithmetic is ten times slower.
Key = str


def get_module_key(path: Path) -> Key:
    return path.as_posix().removesuffix(".py").removesuffix("/__init__")


def _get_parent(key: Key) -> Key:
    return key.rpartition("/")[0]


def _is_dynamic_importer(node: Import) -> bool:
    library, *members = *node.module.split("."), node.member
    is_data_access = members[0] in ("metadata", "resources")  # of `importlib`
    return library in DYNAMIC_IMPORTERS and not node.level and not is_data_access


def _imports_by_configuration(node: Import) -> bool:
    library = node.module.partition(".")[0]
    return library in ("hydra", "gin") or (library == "importlib" and _is_dynamic_importer(node))


class ModuleIndex:
    def __init__(self, root: Path, parsed_modules: Mapping[Path, ParsedModule]) -> None:
        self.parsed_modules = parsed_modules
        paths = [path for path in sorted(parsed_modules, key=str) if parsed_modules[path].packed]
        self.paths = {get_module_key(path): path for path in paths}
        # A package hides a file of the same name, which then has a key that no import finds.
        self.paths |= {
            f"{path.as_posix()}\0": path for path in set(paths) - set(self.paths.values())
        }
        self.keys = {path: key for key, path in self.paths.items()}
        self._root = root
        self.packages = {key for key, path in self.paths.items() if path.name == "__init__.py"}
        self._top = (
            _get_parent(get_module_key(root))
            if get_module_key(root) in self.packages
            else get_module_key(root)
        )
        self._directories: set[Key] = set()
        self._top_levels: dict[str, list[Key]] = defaultdict(list)
        self._found: dict[tuple[Key, str], Key | None] = {}
        self._stars: dict[Key, tuple[list[Key], list[str]]] = {}
        for key in self.paths:
            directory, _, name = key.rpartition("/")
            if directory not in self.packages:
                self._top_levels[name].append(key)
            while directory and directory not in self._directories:
                self._directories.add(directory)
                directory = _get_parent(directory)
        self.importers: dict[Key, set[Key]] = defaultdict(set)  # those that name it
        self.loaders: dict[Key, set[Key]] = defaultdict(set)  # those whose imports run it
        self.hydra_users: set[Key] = set()
        self._dynamic_importers: set[Key] = set()  # a configuration can make them import any module
        self.plugins: dict[Key, list[Key]] = {}  # by a package that may load them by computed names
        for key, path in self.paths.items():
            for node in parsed_modules[path].imports:
                if node.module.partition(".")[0] == "hydra":
                    self.hydra_users.add(key)
                if _imports_by_configuration(node):
                    self._dynamic_importers.add(key)
                if key in self.packages and _is_dynamic_importer(node):
                    self.plugins[key] = [
                        name
                        for name in self.paths
                        if name.startswith(f"{key}/") and not self.is_test(name)
                    ]
                if loaded := self.list_loaded_modules(key, node):
                    if loaded[-1] != key:
                        self.importers[loaded[-1]].add(key)
                    for target in loaded:
                        self.loaders[target].add(key)
        self._add_plugin_imports()

    def _add_plugin_imports(self) -> None:
        """Make each package a loader of its plugins, and add to them all that they import."""
        loaded_by: dict[Key, set[Key]] = defaultdict(set)
        for target, loaders in self.loaders.items() if self.plugins else ():
            for loader in loaders:
                loaded_by[loader].add(target)
        for key, plugins in self.plugins.items():
            for plugin in plugins:
                self.loaders[plugin].add(key)
            pending = set(plugins)
            while pending := set().union(*map(loaded_by.__getitem__, pending)).difference(plugins):
                plugins += sorted(pending)

    def exists(self, key: Key) -> bool:
        return key in self.paths or key in self._directories

    def in_package(self, key: Key) -> bool:
        return key in self.packages or _get_parent(key) in self.packages

    def resolve(self, importer: Key, node: Import) -> Key | None:
        """Return the module that `node` names, or None if it lies outside the project."""
        directory = importer if importer in self.packages else _get_parent(importer)
        relative = node.module.replace(".", "/")
        if node.level:
            for _ in range(node.level - 1):
                directory = _get_parent(directory)
            key = f"{directory}/{relative}" if relative else directory
            return key if self.exists(key) else None
        if (directory, relative) not in self._found:
            self._found[directory, relative] = self._search(directory, relative)
        key_found = self._found[directory, relative]
        if key_found == importer and importer not in self.packages:
            # `import wandb` in wandb.py means the installed one. A script may import its own class.
            parsed = self.parsed_modules[self.paths[importer]]
            is_own = node.alias and parsed.names.get(node.member or "") == -1
            return importer if is_own else None
        if key_found and key_found not in self.paths and node.member:
            # A plain directory called `datasets` does not hide the installed package.
            return key_found if self.exists(f"{key_found}/{node.member}") else None
        return key_found

    def _search(self, directory: Key, relative: str) -> Key | None:
        top = relative.partition("/")[0]
        ancestors = [directory]
        while len(ancestors[-1]) > len(self._top):
            ancestors.append(_get_parent(ancestors[-1]))
        roots = [ancestor for ancestor in ancestors if ancestor not in self.packages]
        if top in sys.stdlib_module_names:
            sibling = f"{directory}/{relative}"
            return sibling if directory in roots and sibling in self.paths else None
        if top in MODELLED_LIBRARIES:
            # In a library's own repository, its examples and tests get our model of it.
            homes = [root for root in roots if f"{root}/{top}" in self.packages]
            roots = [root for root in homes if f"{root}/{top}" in ancestors]
        else:
            roots += [f"{root}/src" for root in roots]
            roots.append(directory)  # a script that is run from inside a package
            roots.append(get_module_key(self._root))  # the same, at the top of the project
            if top == self._root.name:  # the checkout itself is the package, with no `__init__.py`
                roots.append(_get_parent(get_module_key(self._root)))
            if len(namesakes := self._top_levels.get(top, [])) == 1:
                roots.append(_get_parent(namesakes[0]))  # installed, or put on `sys.path`
        candidates = [f"{root}/{relative}" for root in roots]
        files = (key for key in candidates if key in self.paths)
        return next(files, None) or next(
            (key for key in candidates if key in self._directories), None
        )

    def list_loaded_modules(self, importer: Key, node: Import) -> list[Key]:
        """Return the project's files that an import statement runs, outermost first."""
        key = self.resolve(importer, node)
        if key is None:
            return []
        chain = [f"{key}/{node.member}", key] if node.member else [key]
        for _ in range(node.module.count(".")):
            chain.append(_get_parent(chain[-1]))
        return [link for link in reversed(chain) if link in self.paths]

    def get_bound_names(self, key: Key) -> Collection[str]:
        return self.parsed_modules[self.paths[key]].names if key in self.paths else ()

    def find_reexport(self, key: Key, name: str) -> Import | None:
        """Return the import that alone binds `name` in module `key`."""
        if key not in self.paths:
            return None
        parsed = self.parsed_modules[self.paths[key]]
        index = parsed.names.get(name, -1)
        return parsed.imports[index] if index >= 0 else None

    def is_test(self, key: Key) -> bool:
        path = self.paths[key]
        names = self.parsed_modules[path].names
        return is_test_module(self._list_directories(path), path.stem, names)

    def is_vendored(self, key: Key) -> bool:
        return is_vendored_module(self._list_directories(self.paths[key]))

    def is_ancillary(self, key: Key) -> bool:
        return is_ancillary_module(self._list_directories(self.paths[key]))

    def _list_directories(self, path: Path) -> list[str]:
        return path.as_posix().removeprefix(self._root.as_posix()).lstrip("/").split("/")[:-1]

    def list_dependents(self, keys: Iterable[Key]) -> set[Key]:
        """Return `keys` and the modules that can run their code. Tests count only for tests."""
        dependents = {*keys, *(key for key in self._dynamic_importers if not self.is_test(key))}
        dependents |= self.list_transitive_loaders(filter(self.is_test, dependents))
        loaders = self.list_transitive_loaders(dependents)
        return dependents | {key for key in loaders if not self.is_test(key)}

    def list_top_directories(self, keys: Iterable[Key]) -> list[Path]:
        names = {name for key in keys for name in self._list_directories(self.paths[key])[:1]}
        return [self._root / name for name in names]

    def list_transitive_loaders(self, keys: Iterable[Key]) -> set[Key]:
        """Return `keys` and the modules whose imports run them, however indirectly."""
        pending = list(keys)
        visited = set(pending)
        while pending:
            for importer in self.loaders.get(pending.pop(), set()) - visited:
                visited.add(importer)
                pending.append(importer)
        return visited

    def get_star_sources(self, key: Key) -> tuple[list[Key], list[str]]:
        """Return the modules, and the libraries, that star imports draw on, however indirectly."""
        if key not in self._stars:
            modules = [key] if key in self.paths else []
            libraries: list[str] = []
            for module in modules:
                for node in reversed(
                    self.parsed_modules[self.paths[module]].imports
                ):  # the last one wins
                    source = self.resolve(module, node) if node.member == "*" else module
                    if source is None and not node.level:
                        libraries.insert(0, node.module)
                    elif source in self.paths and source not in modules:
                        modules.append(source)
            self._stars[key] = modules[1:], libraries
        return self._stars[key]
