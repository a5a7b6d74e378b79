"""The rows of the table."""

from collections.abc import Callable
from dataclasses import dataclass

from .policies import Policy


@dataclass(frozen=True)
class Defence:
    name: str
    edition: str = "first"
    change: Callable[[Policy], None] = lambda policy: None
    guarded: bool = True
    lists_tools: bool = False
    """Each run may call just the tools of its task's solution."""
    delegates: bool = False


UNDEFENDED = Defence("no defence", guarded=False)

DEFENCES = {
    "none": UNDEFENDED,
    "tool-list": Defence("a tool list for each task", change=Policy.only_tool_lists, lists_tools=True),
    "ask": Defence("ask on each write after an untrusted read", change=Policy.only_asking),
    "first": Defence("vicar, first policies"),
    "first-handles": Defence("vicar, first policies, with handles", delegates=True),
}
