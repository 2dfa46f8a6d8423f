"""`enum.StrEnum`, which Python 3.10 lacks."""

from enum import Enum


class StrEnum(str, Enum):  # noqa: UP042
    __str__ = str.__str__
