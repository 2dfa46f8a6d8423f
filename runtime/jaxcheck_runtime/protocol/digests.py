"""The XXH3-128 digest, which stored traces hold, in an interpreter that may lack `xxhash`."""

import ctypes
import os
from collections.abc import Callable
from typing import Any

from jaxcheck_runtime.protocol.run_config import XXHASH_LIBRARY_VARIABLE


class _Digest(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


def _load_c_function(library_path: str) -> Callable[[Any], str]:
    """jaxcheck's own extension module also exports the C API, which needs no particular Python."""
    dlopen = ctypes.CDLL(None).dlopen
    dlopen.restype = ctypes.c_void_p
    # ctypes itself would resolve every symbol, and this Python may lack some.
    if not (handle := dlopen(os.fsencode(library_path), os.RTLD_LAZY)):
        raise ImportError(f"cannot load {library_path}; install xxhash beside the script")
    function = ctypes.CDLL(library_path, handle=handle).XXH3_128bits
    function.argtypes, function.restype = (ctypes.c_void_p, ctypes.c_size_t), _Digest
    get_buffer, release_buffer = (
        ctypes.PYFUNCTYPE(result_type, *argument_types)((name, ctypes.pythonapi))
        for name, result_type, argument_types in (
            ("PyObject_GetBuffer", ctypes.c_int, (ctypes.py_object, ctypes.c_void_p, ctypes.c_int)),
            ("PyBuffer_Release", None, (ctypes.c_void_p,)),
        )
    )

    def compute(data: Any) -> str:
        buffer = (ctypes.c_size_t * 12)()  # a Py_buffer: the address, the owner, the length, ...
        get_buffer(data, buffer, 0)
        digest = function(buffer[0], buffer[2])
        release_buffer(buffer)
        return f"{digest.high:016x}{digest.low:016x}"

    return compute


compute_digest: Callable[[Any], str]
try:
    from xxhash import xxh3_128_hexdigest as compute_digest
except ImportError:
    compute_digest = _load_c_function(os.environ[XXHASH_LIBRARY_VARIABLE])
