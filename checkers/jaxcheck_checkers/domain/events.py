"""What a frame does, in order. Rules read these, never the syntax alone."""

from __future__ import annotations

from jaxcheck_checkers.domain.contexts import OrderTaint
from jaxcheck_checkers.domain.frames import CallContext, Event, Frame
from jaxcheck_checkers.domain.values import (
    UNKNOWN,
    Arguments,
    Entropy,
    ExternalObject,
    Instance,
    Transformed,
    Value,
)
from jaxcheck_checkers.finding import SourceLocation
from jaxcheck_checkers.frontend import ir

# A variable (its frame and name), or an attribute or entry (its object and key).
Cell = tuple[object, object]


class ExternalCall(Event):
    """A call that leaves the project."""

    name: str  # canonical and dotted; `.method` when the receiver's type is unknown
    method: str
    receiver: Value | None
    arguments: Arguments
    is_discarded: bool
    result: Value = UNKNOWN
    context: CallContext | None = None

    @property
    def callee_text(self) -> str:
        """The callee as the user wrote it."""
        return (
            ir.unparse(self.node.function)
            if type(self.node) is ir.Call
            else self.name.removesuffix(".__call__")
        )

    @property
    def direct_receiver(self) -> Value | None:
        """The receiver, unless the method belongs to one of its attributes."""
        prefix = self.receiver.name if type(self.receiver) is ExternalObject else ""
        return self.receiver if self.name == f"{prefix}.{self.method}" else None

    @property
    def first(self) -> Value:
        return self.arguments.positional[0] if self.arguments.positional else UNKNOWN

    def get_argument_node(self, index: int) -> ir.Node:
        """Return the source of a positional argument, or else the whole call."""
        node = self.node
        if type(node) is ir.Call and self.arguments.shift == 0 and index < len(node.arguments):
            return node.arguments[index]
        return node

    @property
    def receiver_node(self) -> ir.Node:
        node = self.node
        if type(node) is ir.Call and type(node.function) is ir.Attribute:
            return node.function.base
        return node

    def get_argument(self, index: int | None, *names: str) -> Value | None:
        return self.arguments.get(index, *names)


class InternalCall(Event):
    """A call of the project's own code."""

    callee: Frame
    shift: int | None  # as in `Arguments`
    # How it is reached when not by a plain call: a transform's name, or one of the words below.
    via: str = ""
    origin: SourceLocation | None = None  # where that transform was applied
    wrapper: Transformed | None = None
    is_synthetic: bool = False  # no caller is in sight


CALLBACK = "callback"  # handed to a library, which may call it
SPAWN = "spawn"  # runs in a fresh process
WORKER = "worker"  # runs in a DataLoader's worker


class Construct(Event):
    instance: Instance


class Load(Event):
    """An import that runs files of the project."""

    keys: list[str]


class Write(Event):
    """A change to a variable that others see, or to an object. `node` is what changes."""

    owner: Value | None  # None for a variable
    key: object
    value: Value
    cell: Cell | None
    outlives_trace: bool
    method: str = ""  # such as `append`, if not an assignment
    assignment: ir.Assign | None = None

    def __post_init__(self) -> None:
        self.assignment = None if self.method else self.frame.assignment


class Capture(Event):
    """A read, while tracing, of something that outlives the trace."""

    cell: Cell


class Concretize(Event):
    """Python asks a tracer for its value. `node` is the traced expression."""

    level: int
    operation: str
    is_leaf: bool


class Iterate(Event):
    source: Value


class UseOrder(Event):
    """Positions in an arbitrarily ordered collection are given meaning."""

    order_taint: OrderTaint
    operation: str


class GpuRequirement(Event):
    """A `raise`, failed `assert` or exit where CUDA is known to be absent."""


class DeviceDefault(Event):
    """A literal that names hardware is the default of a flag, parameter or field."""

    name: str
    value: Value


class DeviceIndex(Event):
    """A device is named by an index above 0, as in "cuda:1"."""

    name: str


class Sort(Event):
    """A collection in an arbitrary order is sorted in place."""

    order_taint: OrderTaint


class MixDevices(Event):
    """A tensor on the CPU, written as `node`, meets one on `device`."""

    other: ir.Node
    device: str


class UseHash(Event):
    """The hash of a string or of bytes selects a bucket."""

    entropy: Entropy


class ImportCudaPackage(Event):
    package: str


class DeclareSeed(Event):
    """An option or configuration field that is named as the seed of the run."""

    name: str
