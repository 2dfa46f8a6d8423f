"""What the analysis can know about a value. Whatever it cannot follow is `UNKNOWN`."""

# msgspec, unlike dataclasses, lets a mutable class extend a frozen one.
# mypy: disable-error-code="misc"

from __future__ import annotations

from pathlib import Path
from typing import Any

from msgspec import Struct

from jaxcheck_checkers.domain.contexts import HOST, OrderTaint, Scope, TraceState
from jaxcheck_checkers.domain.heap import Heap
from jaxcheck_checkers.finding import SourceLocation
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.library_specs.transforms import Transform


class Value(Struct, frozen=True):
    """Compared by content, so that calls with equal arguments are analysed once."""


class Kind(Value, frozen=True):
    name: str


UNKNOWN = Kind("unknown")
STATIC = Kind("a Python value, such as a shape")
FIXED = Kind("a number made of literals")
TEXT = Kind("a string")
PATH = Kind("a pathlib path")
DEVICE = Kind("the device of a tensor")
REF = Kind("a mutable JAX reference")


class NumpyArray(Value, frozen=True):
    is_float64: bool = False


class Tensor(Value, frozen=True):
    """A torch tensor. Each field is empty if it is unknown."""

    device: str = ""  # as `tensor_types` names them
    dtype: str = ""  # only float64 and float16 are followed
    has_dimensions: bool = False  # a tensor without any mixes with every device
    float64_origin: SourceLocation | None = None  # where it took that dtype from NumPy


NDARRAY, TENSOR = NumpyArray(), Tensor()


class Derived(Value, frozen=True):
    """A number computed from a seed option, a rank or a worker's seed."""

    sources: int  # as `seed_provenance` names them


class Constant(Value, frozen=True):
    value: str | int | float | bool | None
    origin: SourceLocation | None = (
        None  # set for a literal that names hardware, until a test vets it
    )


NONE, TRUE, FALSE = Constant(None), Constant(True), Constant(False)


class Option(Value, frozen=True):
    """Chosen by someone else: a user's flag, or a parameter whose callers are out of sight."""

    name: str
    default: Value = UNKNOWN
    from_user: bool = True


class Condition(Value, frozen=True):
    """A test's result, with the `Guard` bits that hold on each side of it."""

    if_true: int
    if_false: int


class DeviceCount(Value, frozen=True):
    guard: int  # what a count above zero proves


class Entropy(Value, frozen=True):
    """Differs from run to run; with a `stream`, only while that stream is unseeded."""

    source: str
    location: SourceLocation
    stream: str = ""


CONCRETE, DIFFERENTIATED, TRACED = range(3)


class Array(Value, frozen=True):
    """A JAX array or, unless `is_leaf`, perhaps a pytree of them."""

    level: int
    is_leaf: bool = True


class External(Value, frozen=True):
    """Something outside the project, by its canonical dotted name."""

    name: str


class ModuleRef(Value, frozen=True):
    key: str


class Imported(Value, frozen=True):
    """`from module import name`, followed only when the name is used."""

    key: str
    name: str


class Tuple(Value, frozen=True):
    items: tuple[Value, ...]


class OneOf(Value, frozen=True):
    options: tuple[Value, ...]


class Bound(Value, frozen=True):
    receiver: Value
    function: Value


class Member(Value, frozen=True):
    """An attribute, or a dotted chain of them, that the project's source does not define."""

    owner: Value
    name: str


class Partial(Value, frozen=True):
    target: Value
    positional: tuple[Value, ...]
    keywords: tuple[tuple[str, Value], ...]
    guards: int = 0  # it was chosen behind these, wherever it is called


class Keywords(Value, frozen=True):
    """What a `**kwargs` parameter holds."""

    items: tuple[tuple[str, Value], ...]
    has_unknown_arguments: bool


class Super(Value, frozen=True):
    after: Class
    receiver: Value


class Arguments(Struct):
    positional: list[Value] = []
    keywords: dict[str, Value] = {}
    has_unknown_arguments: bool = False  # more may be passed than is listed
    # `positional[i + shift]` is the call's i-th written argument; None if they are unrelated.
    shift: int | None = None
    unlisted: Value = UNKNOWN  # what a `*sequence` of unknown length holds

    def get(self, index: int | None, *names: str) -> Value | None:
        """Return an argument; `UNKNOWN` if it may be hidden, None if it is surely absent."""
        if index is not None and index < len(self.positional):
            return self.positional[index]
        for name in names:
            if name in self.keywords:
                return self.keywords[name]
        return UNKNOWN if self.has_unknown_arguments else None

    def values(self) -> list[Value]:
        return [*self.positional, *self.keywords.values()]

    def prepend(self, *first: Value) -> Arguments:
        shift = None if self.shift is None else self.shift + len(first)
        return Arguments(
            [*first, *self.positional],
            self.keywords,
            self.has_unknown_arguments,
            shift,
            self.unlisted,
        )

    def drop_leading(self, count: int, *names: str) -> Arguments:
        shift = None if self.shift is None else self.shift - count
        keywords = {name: value for name, value in self.keywords.items() if name not in names}
        return Arguments(self.positional[count:], keywords, self.has_unknown_arguments, shift)


class Object(Value, frozen=False, eq=False):
    """Has an identity, and may change."""

    heap: Heap
    depth: int  # how many freezing traces were open when it was made
    fields: dict[object, Value]

    def get_contents(self) -> Any:
        return self.fields

    def set_contents(self, contents: Any) -> None:
        self.fields = contents

    def copy_contents(self) -> None:
        self.fields = dict(self.fields)


class Module(Struct, eq=False):
    key: str
    path: Path
    source: ir.Source
    libraries: frozenset[str]  # the top-level names that it imports
    is_test: bool
    tracked_names: frozenset[str]  # its definitions that every caller follows


class Environment(Struct, eq=False):
    """The variables of one call, or of a module. Closures keep it."""

    heap: Heap
    module: Module
    code: ir.Function
    variables: dict[str, Value]
    trace: TraceState
    function: Function | None  # None for a module's top level
    parent: Environment | None  # where free names are looked up

    def __repr__(self) -> str:
        return f"<frame of {self.code.name} in {self.module.path.name}>"  # not the whole project

    def get_contents(self) -> Any:
        return self.variables

    def set_contents(self, contents: Any) -> None:
        self.variables = contents

    def copy_contents(self) -> None:
        self.variables = dict(self.variables)

    def locate(self, node: ir.Node) -> SourceLocation:
        return SourceLocation(self.module.path, node.line, node.column + 1)

    def get_globals(self) -> Environment:
        return self.parent.get_globals() if self.parent else self

    def find_defining_frame(self, name: str) -> Environment | None:
        """Return the frame that owns a variable seen from here."""
        if name in self.code.global_names:
            return self.get_globals()
        frame: Environment | None = self
        while frame and name not in frame.variables and name not in frame.code.local_names:
            frame = frame.parent
        return frame


class Function(Object):
    node: ir.Function
    parent: Environment
    scope: Scope
    defaults: dict[str, Value]
    owner: Class | None = None
    binding: str = "method"  # or staticmethod, classmethod, property
    guards: int = 0  # from decorators such as `skipif`
    manages_state: bool = False  # a cache or a context manager: its writes are its purpose


class Class(Object):
    node: ir.ClassDef
    parent: Environment
    scope: Scope
    mro: list[Class]  # the method resolution order, within the project
    external_bases: tuple[str, ...]  # external bases and class decorators
    changing: frozenset[str]  # attributes that methods of the lineage assign


class Instance(Object):
    kind: Class
    original: Instance | None = None  # set for the copy that a transform makes of an argument
    built_in: Environment | None = None


class ExternalObject(Object):
    """The result of calling something external."""

    name: str
    location: SourceLocation
    arguments: Arguments
    node: ir.Node | None = None  # the call; None if only an annotation tells of it
    trace: TraceState = HOST


class Container(Object):
    kind: str  # list, set, dict or iterator
    rest: Value | None = None  # stands for the items that `fields` does not list
    order_taint: OrderTaint | None = None
    is_argument: bool = False  # the copy that a transform makes
    scope: Scope | None = None  # where it was written out

    def get_contents(self) -> Any:
        return self.fields, self.rest, self.order_taint

    def set_contents(self, contents: Any) -> None:
        self.fields, self.rest, self.order_taint = contents

    def is_local(self, frame: Environment, scope: Scope) -> bool:
        """Whether it was written out in this very call, where no closure can have taken it."""
        if frame.function is None or frame.code.captured or self.scope is None:
            return False
        return [*self.scope.chain()][-1] is [*scope.chain()][-1]


class Transformed(Object):
    target: Value
    transform: Transform
    name: str
    keywords: dict[str, Value]
    node: ir.Node
    parent: Environment
    scope: Scope


# The immutable values that can hold objects.
COMPOUND_TYPES = frozenset({Option, Tuple, OneOf, Bound, Member, Partial, Keywords, Super})
