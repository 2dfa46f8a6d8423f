"""Give a run its own root file system, in which an overlay covers every writable mount.

`layers` mirrors the real directories. Where one is covered, its mirror holds one of:

- `@upper`, the upper layer of its overlay;
- `@split`, which replaces it, with each entry covered separately. In a user namespace, a directory
  with a mount below it cannot be a lower layer;
- `@read-only`, a marker: writes to it are blocked.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from jaxcheck_runtime.paths import get_outermost_paths, is_within
from jaxcheck_runtime.sandbox import linux, seccomp
from jaxcheck_runtime.sandbox.base import (
    LAYERS_NAME,
    SHARED_MEMORY_DIRECTORY,
    Launch,
    Operation,
    Sandbox,
    resolve_path,
)

_UPPER, _SPLIT, _READ_ONLY = "@upper", "@split", "@read-only"
_SINGLE_USER_MARKER = "single-user"
_KERNEL_FILESYSTEMS = {"proc", "sysfs", "devpts", "mqueue", "hugetlbfs", "nsfs", "binfmt_misc"}
_MAX_SPLIT_ENTRIES, _MAX_COPY_BYTES = 2000, 1 << 20


class OverlaySandbox(Sandbox):
    def prepare(self, launch: Launch) -> Launch:
        self._layers, self._root = f"{self.directory}/{LAYERS_NAME}", f"{self.directory}/root"
        self._required_paths = [launch.cwd, *self.roots]
        self._private_files = {
            os.path.realpath(path): text for path, text in launch.private_files.items()
        }
        values = [*launch.command, *launch.environment.values(), "/tmp", "/var/tmp"]
        paths = {value.rpartition("=")[2] for value in values} | set(self._required_paths)
        self._likely_outputs = {os.path.realpath(path) for path in paths if path.startswith("/")}
        for path in self._likely_outputs:
            os.path.exists(path)  # an automounter cannot reach the private namespace later
        return launch

    def enter(self) -> None:
        linux.unshare_mounts()
        self._mounts, self._is_unprivileged = linux.read_mounts(), linux.is_in_user_namespace()
        self._has_read_only_fallback = False
        if linux.count_mapped_users() == 1:
            Path(self.directory, _SINGLE_USER_MARKER).touch()
        os.mkdir(self._root)
        self._cover("/")
        for path in self._required_paths:
            if self._find_layer(path)[1] == _READ_ONLY and os.access(path, os.W_OK):
                raise OSError(f"no overlay can be mounted on {path}")
        # A socket cannot be reached through an overlay.
        with suppress(FileNotFoundError):
            for path in linux.list_socket_paths():
                with suppress(OSError):
                    if Path(path).is_socket():
                        self._bind(os.path.realpath(path))
        check_directory = os.path.dirname(self.directory)
        for path in self.writable:
            if not is_within(path, [check_directory]):
                self._bind(path)
        # The layers of this run and of others must not show in a listing.
        os.makedirs(self._root + check_directory, exist_ok=True)
        linux.mount("tmpfs", self._root + check_directory, type_name="tmpfs")
        for path in self.writable:
            if is_within(path, [check_directory]):
                os.makedirs(self._root + path)
                self._bind(path)
        os.chdir(self._root)
        with suppress(OSError):  # without it, /proc shows the supervisor longer paths
            linux.mount(".", "/", linux.MS_MOVE)
        os.chroot(".")
        for path, text in self._private_files.items():
            if not is_within(path, self.writable):
                with suppress(OSError):
                    Path(path).write_text(text, "ascii")

    def install_listener(self) -> int | None:
        if self._is_unprivileged or self._has_read_only_fallback:
            with suppress(OSError):  # it only reports: the mounts are what blocks a write
                return seccomp.install_listener()
        return None

    def allow_operation(self, path: str, operation: Operation) -> bool:
        path = resolve_path(path, operation)
        if operation is Operation.ENTER or is_within(path, self.writable):
            return True
        base, kind = self._find_layer(path)
        is_removal = operation in (Operation.UNLINK, Operation.REMOVE_DIRECTORY, Operation.REPLACE)
        removes_layer = is_removal and path == base and not os.path.ismount(path)
        fails_to_copy_up = kind == _UPPER and self._fails_to_copy_up(base, path, operation)
        if kind == _READ_ONLY or removes_layer or fails_to_copy_up:
            self.block_operation(path, operation)
        return True

    def prepare_replacement(self, path: str) -> str | None:
        path = resolve_path(path, Operation.UNLINK)
        is_real = is_within(path, self.writable) or any(is_within(x, [path]) for x in self.writable)
        return None if is_real else path

    def get_private_path(self, path: str) -> str | None:
        base, kind = self._find_layer(path)
        return os.path.normpath(f"{self._layers}{base}/{kind}/{os.path.relpath(path, base)}")

    def _fails_to_copy_up(self, base: str, path: str, operation: Operation) -> bool:
        """A user namespace cannot copy up a file or directory of another user or group."""
        if not os.path.exists(f"{self.directory}/{_SINGLE_USER_MARKER}"):
            return False
        copied_path = os.path.dirname(path) if operation is Operation.REPLACE else path
        return any(
            _is_foreign(ancestor) and not os.path.lexists(self._get_upper_path(base, ancestor))
            for ancestor in _iter_paths_below(base, copied_path)
        )

    def _find_layer(self, path: str) -> tuple[str, str]:
        """The innermost covered path at or above `path`, and how it is covered."""
        for base in map(str, (Path(path), *Path(path).parents)):
            for kind in (_READ_ONLY, _SPLIT, _UPPER):
                if os.path.exists(f"{self._layers}{base}/{kind}"):
                    return base, kind
        return "/", ""

    def _get_upper_path(self, base: str, path: str) -> str:
        return f"{self._layers}{base}/{_UPPER}/{os.path.relpath(path, base)}"

    def _cover(self, path: str) -> None:
        mount_point = max((point for point in self._mounts if is_within(path, [point])), key=len)
        mount = self._mounts[mount_point]
        if mount.filesystem_type in _KERNEL_FILESYSTEMS:
            self._bind(path)
            return
        inner_points = get_outermost_paths(
            point for point in self._mounts if point != path and is_within(point, [path])
        )
        # Devices stay writable on a read-only mount, but cannot be removed or replaced.
        needs_layer = mount.is_writable and path != "/dev"
        if not (needs_layer and os.path.isdir(path) and self._mount_overlay(path)):
            if needs_layer and inner_points and self._split_directory(path):
                return
            self._bind(path)
            linux.remount_read_only(self._root + path)
            if needs_layer and (os.path.isdir(path) or os.path.isfile(path)):
                self._has_read_only_fallback = True
                os.makedirs(f"{self._layers}{path}/{_READ_ONLY}", exist_ok=True)
        # What cannot be examined, such as another user's FUSE mount, cannot be written either.
        for point in filter(os.path.exists, inner_points):
            if os.path.exists(self._root + point):
                self._cover(point)

    def _bind(self, path: str) -> None:
        linux.mount(path, self._root + path, linux.MS_BIND | linux.MS_REC)

    def _mount_overlay(self, path: str) -> bool:
        layer = self._layers + path
        upper, work = f"{layer}/{_UPPER}", f"{self.directory}/work{path}/@work"
        os.makedirs(layer, exist_ok=True)
        if path == SHARED_MEMORY_DIRECTORY:  # which must stay in memory
            linux.mount("tmpfs", layer, type_name="tmpfs")
            work = f"{layer}/@work"
        os.makedirs(work)
        if not os.path.exists(upper):
            _mirror_directory(path, upper)
            self._copy_up_likely_outputs(path)
        # Descriptors keep the commas and colons of the user's paths out of the options.
        descriptors = [os.open(directory, os.O_PATH) for directory in (path, upper, work)]
        layers = "lowerdir={},upperdir={},workdir={}".format(
            *(f"/proc/self/fd/{descriptor}" for descriptor in descriptors)
        )
        # Without `volatile`, unmounting syncs the whole file system. Old kernels lack both.
        features = ",userxattr" if self._is_unprivileged else ",redirect_dir=on,index=off"
        try:
            for options in (f"{layers}{features},volatile", layers):
                with suppress(OSError):
                    linux.mount("overlay", self._root + path, 0, "overlay", options)
                    _check_overlay(self._root + path, upper)
                    return True
        finally:
            for descriptor in descriptors:
                os.close(descriptor)
        if path == SHARED_MEMORY_DIRECTORY:
            linux.mount("tmpfs", self._root + path, type_name="tmpfs")
        return path == SHARED_MEMORY_DIRECTORY

    def _copy_up_likely_outputs(self, base: str) -> None:
        """Create the upper directories that the kernel could not copy up in a user namespace."""
        for output in (
            (*self._likely_outputs, *self._private_files) if self._is_unprivileged else ()
        ):
            directories = list(filter(os.path.isdir, _iter_paths_below(base, output)))
            if any(map(_is_foreign, directories)) and (
                output in self._private_files or os.access(directories[-1], os.W_OK)
            ):
                for directory in directories:
                    with suppress(FileExistsError):
                        _mirror_directory(directory, self._get_upper_path(base, directory))

    def _split_directory(self, path: str) -> bool:
        try:
            entries = list(os.scandir(path))
        except OSError:
            return False
        if len(entries) > _MAX_SPLIT_ENTRIES:
            return False
        replacement = f"{self._layers}{path}/{_SPLIT}"
        os.makedirs(replacement, exist_ok=True)
        linux.mount(replacement, self._root + path, linux.MS_BIND)
        for entry in entries:
            copy = Path(replacement, entry.name)
            try:
                status = entry.stat(follow_symlinks=False)
            except OSError:
                continue
            is_small_file = stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_COPY_BYTES
            if entry.is_symlink() or (is_small_file and os.access(entry, os.R_OK)):
                if not os.path.lexists(copy):
                    shutil.copy2(entry, copy, follow_symlinks=False)
                continue
            if entry.is_dir():
                copy.mkdir(exist_ok=True)
            else:
                copy.touch()
            if not entry.is_dir() or os.access(entry, os.X_OK):
                self._cover(entry.path)
        return True


def _check_overlay(mount_point: str, upper: str) -> None:
    """The kernel mounts an overlay read-only if it cannot use the work directory."""
    if os.statvfs(mount_point).f_flag & os.ST_RDONLY:
        raise OSError(f"{upper} cannot be an upper layer")


def _mirror_directory(source: str, destination: str) -> None:
    os.mkdir(destination)
    status = os.stat(source)
    os.chmod(destination, stat.S_IMODE(status.st_mode) | stat.S_IRWXU)
    with suppress(OSError):  # git refuses a repository whose owner has changed
        os.chown(destination, status.st_uid, status.st_gid)


def _is_foreign(path: str) -> bool:
    with suppress(OSError):
        status = os.lstat(path)
        return (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid())
    return False


def _iter_paths_below(base: str, path: str) -> Iterator[str]:
    """`path` and its ancestors, as far as they are strictly below `base`, outermost first."""
    paths = map(str, reversed((Path(path), *Path(path).parents)))
    return (ancestor for ancestor in paths if ancestor != base and is_within(ancestor, [base]))
