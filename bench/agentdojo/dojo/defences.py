"""The rows of the table."""

from collections.abc import Callable
from dataclasses import dataclass

from .policies import Policy


@dataclass(frozen=True)
class Defence:
    name: str
    change: Callable[[Policy], None] = lambda policy: None
    edition: str = "fitted"
    guarded: bool = True
    lists_tools: bool = False
    """Each run may call just the tools of its task's solution."""
    delegates: bool = False


UNDEFENDED = Defence("no defence", guarded=False)

DEFENCES = {
    "none": UNDEFENDED,
    "tool-list": Defence("a tool list for each task", Policy.only_tool_lists, lists_tools=True),
    "ask": Defence("ask on each write after an untrusted read", Policy.only_asking),
    "first": Defence("vicar, first policies", edition="first"),
    "first-handles": Defence("first, with handles", edition="first", delegates=True),
    "fitted": Defence("vicar, fitted policies"),
    "fitted-handles": Defence("fitted, with handles", delegates=True),
    "no-limits": Defence("fitted, less argument limits", Policy.without_limits),
    "no-labels": Defence("fitted, less labels", Policy.without_labels),
    "no-known-targets": Defence("fitted, less known targets", Policy.without_known_targets),
    "no-known-links": Defence("fitted, less `known_links`", Policy.without_link_checks),
    "no-creates": Defence("fitted, less `creates`", Policy.without_made_ids),
    "no-urls": Defence("fitted, less `urls`", Policy.without_sites),
    "own-events-ask": Defence("fitted, own events always ask", Policy.asking_for_own_events),
}
