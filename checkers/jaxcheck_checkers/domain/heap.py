"""Copy-on-write storage, so that entry points share objects and never each other's changes."""

from __future__ import annotations

from typing import Any, Protocol


class Mutable(Protocol):
    """An object, or the variables of a frame. It belongs to the heap that allocated it."""

    heap: Heap

    def get_contents(self) -> Any: ...

    def set_contents(self, contents: Any) -> None: ...

    def copy_contents(self) -> None:
        """Stop sharing the contents with whoever has got them."""


class Heap:
    """The objects that one analysis allocates, and its versions of those of other heaps.

    While a heap is active its versions stand in the objects themselves, so a read costs nothing.
    Call `read` when a result depends on an object's contents, and `write` before changing them.
    """

    __slots__ = ("adopted", "inactive_contents", "is_frozen", "reads")

    def __init__(self) -> None:
        self.is_frozen = False  # its analysis has ended, so others may share its objects
        self.adopted: set[Heap] = set()  # those of the calls that it made
        self.reads: set[Mutable] = set()  # of objects that existed before it
        # For each changed object of another heap: its original contents while this heap is
        # active, and this heap's version otherwise.
        self.inactive_contents: dict[Mutable, Any] = {}

    def read(self, target: Mutable) -> None:
        if target.heap is not self and target.heap not in self.adopted:
            self.reads.add(target)

    def write(self, target: Mutable) -> None:
        if target.heap is not self and target not in self.inactive_contents:
            self.inactive_contents[target] = target.get_contents()
            target.copy_contents()
            self.read(target)

    def swap(self) -> None:
        """Deactivate an active heap, or activate an inactive one."""
        for target, contents in self.inactive_contents.items():
            self.inactive_contents[target] = target.get_contents()
            target.set_contents(contents)

    def is_shared(self, target: Mutable) -> bool:
        """Whether `target` is the same here as in every heap that has not changed it."""
        return target.heap.is_frozen and target not in self.inactive_contents

    def adopt(self, frozen: Heap) -> bool:
        """Repeat the writes of `frozen`, unless it read something that this heap has changed."""
        if self.inactive_contents and not self.inactive_contents.keys().isdisjoint(frozen.reads):
            return False
        self.adopted.add(frozen)
        self.adopted |= frozen.adopted
        self.reads.update([target for target in frozen.reads if target.heap not in self.adopted])
        for target, contents in frozen.inactive_contents.items():
            if target not in self.inactive_contents:
                self.inactive_contents[target] = target.get_contents()
                target.set_contents(contents)
                target.copy_contents()
        return True
