"""Linux system calls that the standard library does not expose."""

import ctypes
import os
import re
from typing import NamedTuple

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_BIND, MS_MOVE, MS_REC = 0x1000, 0x2000, 0x4000
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 1, 36, 38

_MS_RDONLY, _MS_REMOUNT, _MS_PRIVATE = 0x1, 0x20, 0x40000
_MS_NOSUID_NODEV_NOEXEC = 0xE  # statvfs reports these in the same bits
_CAPABILITY_VERSION_3 = 0x20080522


class Mount(NamedTuple):
    filesystem_type: str
    is_writable: bool


def call_libc(function_name: str, *arguments: object) -> int:
    converted = [ctypes.c_long(x) if isinstance(x, int) else x for x in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function_name)(*converted)
    if result < 0:
        error_number = ctypes.get_errno()
        raise OSError(error_number, f"{function_name}: {os.strerror(error_number)}")
    return result


def set_process_option(option: int, value: int) -> None:
    call_libc("prctl", option, value, 0, 0, 0)


def mount(source: str, target: str, flags: int = 0, type_name: str = "", options: str = "") -> None:
    strings = [os.fsencode(text) or None for text in (source, target, type_name, options)]
    call_libc("mount", *strings[:3], flags, strings[3])


def remount_read_only(target: str) -> None:
    locked_flags = os.statvfs(target).f_flag & _MS_NOSUID_NODEV_NOEXEC
    mount("", target, _MS_REMOUNT | MS_BIND | _MS_RDONLY | locked_flags)


def unshare_mounts() -> None:
    """Enter a private mount namespace, inside a new user namespace if that takes one."""
    user_id, group_id = os.geteuid(), os.getegid()
    try:
        call_libc("unshare", CLONE_NEWNS)
    except PermissionError:
        call_libc("unshare", CLONE_NEWUSER | CLONE_NEWNS)
        maps = {"uid_map": f"{user_id} {user_id} 1", "gid_map": f"{group_id} {group_id} 1"}
        for name, content in {"setgroups": "deny", **maps}.items():
            with open(f"/proc/self/{name}", "w") as file:
                file.write(content)
    mount("", "/", MS_REC | _MS_PRIVATE)


def count_mapped_users() -> int:
    with open("/proc/self/uid_map") as file:
        return sum(int(line.split()[2]) for line in file)


def is_in_user_namespace() -> bool:
    return count_mapped_users() < 2**32 - 1


def drop_capabilities() -> None:
    """Do what `exec` does to the capabilities that a user namespace gave an ordinary user."""
    if os.geteuid():
        header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
        call_libc("capset", header, (ctypes.c_uint32 * 6)())


def read_mounts() -> dict[str, Mount]:
    """The topmost mount at each mount point."""
    mounts = {}
    with open("/proc/self/mountinfo", "rb") as file:
        for fields in (line.rstrip(b"\n").split(b" ") for line in file):
            path = re.sub(rb"\\(\d{3})", lambda match: bytes([int(match[1], 8)]), fields[4])
            is_writable = fields[5].startswith(b"rw") and not fields[-1].startswith(b"ro")
            mounts[os.fsdecode(path)] = Mount(fields[fields.index(b"-") + 1].decode(), is_writable)
    return mounts


def list_socket_paths() -> set[str]:
    """The paths of bound Unix sockets."""
    with open("/proc/net/unix", "rb") as file:
        names = (line.rstrip(b"\n").split(None, 7)[-1] for line in file)
        return {os.fsdecode(name) for name in names if name.startswith(b"/")}
