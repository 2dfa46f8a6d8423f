"""How the elements of each dtype are stored."""

EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
_COMPLEX_PART_DTYPES = {"complex64": "float32", "complex128": "float64"}
_FORMAT_CODES = {
    **{"float64": "d", "float32": "f", "float16": "e", "bfloat16": "H", "bool": "?"},
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint16": "H", "uint32": "I", "uint64": "Q"},
}


def get_real_dtype(dtype: str) -> str:
    return _COMPLEX_PART_DTYPES.get(dtype, dtype)


def get_format_code(dtype: str) -> str:
    """For `struct` and NumPy. bfloat16 stays as its bits, and a rarer type as bytes."""
    return _FORMAT_CODES.get(get_real_dtype(dtype), "B")
