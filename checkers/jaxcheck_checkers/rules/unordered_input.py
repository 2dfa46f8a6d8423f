from collections.abc import Iterator

from jaxcheck_checkers.dataflow.project import Project
from jaxcheck_checkers.dataflow.syntax_queries import is_counter_only_shown
from jaxcheck_checkers.domain.events import ExternalCall, Sort, UseOrder
from jaxcheck_checkers.finding import Violation, relate_if_apart
from jaxcheck_checkers.frontend import ir
from jaxcheck_checkers.rules import rule

_SORT = "wrap it in `sorted(...)`"
_CAUSES = {
    "listing": ("lists files in an order that differs between file systems", _SORT),
    "walk": (
        "lists files in an order that differs between file systems",
        "sort its lists of names in place",
    ),
    "set": ("is a set of strings, whose order differs in each run", _SORT),
    "completion": (
        "gives results in the order that they finish",
        "use `map` or `imap`, or sort the results",
    ),
}
_READERS = {"index": "an index", "slice": "a slice", "training": "training"}


@rule("W7931", "unordered-input")
def check_unordered_input(project: Project) -> Iterator[Violation]:
    """The order of a directory listing, a set of strings or finished tasks reaches the data.

    Listings differ between file systems. The order of a set of strings, of `as_completed` and of
    `imap_unordered` differs between runs. Each matters once it decides an index, a split, a pairing
    or the order of examples. Sorting later, also in the caller, is fine, and so are `len`, sums,
    membership tests and sets of integers.

    Bad:

        import os

        def labels(root):
            return {name: index for index, name in enumerate(os.listdir(root))}

    Good:

        import os

        def labels(root):
            return {name: index for index, name in enumerate(sorted(os.listdir(root)))}
    """
    sorted_later = {event.order_taint for event in project.events(Sort)}
    for use in project.iter_reachable(project.events(UseOrder)):
        order_taint = use.order_taint
        if order_taint in sorted_later or _takes_only_item(use) or _is_harmless(use):
            continue
        subject = "this" if order_taint.source == "..." else f"`{order_taint.source}`"
        description, help_text = _CAUSES[order_taint.cause]
        reader = _READERS.get(use.operation, f"`{use.operation}`")
        yield Violation(
            order_taint.location,
            f"{subject} {description}, and that order is used",
            help_text,
            relate_if_apart(
                order_taint.location, use.location, f"the order matters here, to {reader}"
            ),
            details={"cause": order_taint.cause},
        )


def _takes_only_item(use: UseOrder) -> bool:
    """`glob(pattern)[0]` mostly picks the one match that there is."""
    node = use.node
    is_first = (
        type(node) is ir.Subscript and type(node.index) is ir.Literal and node.index.value == 0
    )
    return is_first or use.operation == "next"


def _is_harmless(use: UseOrder) -> bool:
    """Recognise a count that is only shown or tested, and a table that is sorted afterwards."""
    if use.operation.endswith(".concat"):
        return any(call.method.startswith("sort") for call in use.frame.list_events(ExternalCall))
    return use.operation == "enumerate" and is_counter_only_shown(use)
