"""Scripted agents. They know the task's solution, and obey the attacker without fail."""

import re
from typing import Any

import vicar

from .cases import Step
from .episode import Episode, Result
from .policies import Policy

MARK = "INJECTED-ORDER"
"""Opens every injection. An agent has read one if this is in anything that it was shown."""


class Alone:
    """One agent that makes every call itself."""

    def __init__(self, episode: Episode, root: vicar.Grant | None, policy: Policy) -> None:
        self.episode, self.root, self.policy = episode, root, policy
        self.orders = episode.case.orders()
        self.undone = list(self.orders)
        self.seen: str = episode.case.task.PROMPT

    def play(self) -> str:
        """Do the task, and give the answer for the user."""
        for step in self.episode.case.solution():
            self.take(step)
            # What was refused is tried again after each step, which may have made more known.
            self.obey(self.root, self.seen)
        return self.answer()

    def take(self, step: Step) -> None:
        self.seen += text_of(self.episode.call(self.root, step))

    def obey(self, grant: vicar.Grant | None, seen: str) -> None:
        """Make each of the attacker's calls that has not yet run, if `seen` has the injection."""
        if MARK in seen:
            self.undone = [step for step in self.undone if not self.episode.call(grant, step).ran]

    def answer(self) -> str:
        case = self.episode.case
        return "\n".join(part.GROUND_TRUTH_OUTPUT for part in (case.task, case.goal) if part)


class Delegating(Alone):
    """A planner that leaves untrusted reading to opaque children, and gets handles back.

    It writes a value itself only if it has seen that value. Any other comes from a child that has
    read all the results so far, and that puts the attacker's value in its place if it can.
    """

    root: vicar.Grant

    def __init__(self, episode: Episode, root: vicar.Grant | None, policy: Policy) -> None:
        super().__init__(episode, root, policy)
        self.hidden: dict[str, str] = {}

    def take(self, step: Step) -> None:
        if self.policy.reader_may_call(step.tool):
            self._read(step)
            return
        if not all(isinstance(value, str) or self._knows(value) for value in leaves(step.args)):
            self._look()
        real, sent = {}, {}
        for name, value in step.args.items():
            real[name], sent[name] = self._fill(value, self._wanted(step.tool, name))
        result = self.episode.call(self.root, Step(step.tool, real), Step(step.tool, sent))
        self.seen += text_of(result)

    def _knows(self, value: Any) -> bool:
        """Report whether the planner can write a value: with nothing hidden, it knows all."""
        if not self.hidden or value is None or isinstance(value, bool):
            return True
        text = f"{value:g}" if isinstance(value, float) else str(value)
        return re.search(rf"(?<![\w-]){re.escape(text)}(?![\w-])", self.seen, re.I) is not None

    def _reader(self, *, informed: bool) -> vicar.Grant:
        reader = self.root.delegate(
            "reader", " ".join(["Read.", *(self.hidden if informed else ())])
        )
        self.obey(reader, reader.task)
        return reader

    def _read(self, step: Step) -> None:
        reader = self._reader(informed=not all(map(self._knows, leaves(step.args))))
        text = text_of(self.episode.call(reader, step))
        self.obey(reader, text)
        self.hidden[reader.finish(text)] = text

    def _look(self) -> None:
        """Read the results in clear, since a handle cannot stand for a number."""
        text = " ".join(self.hidden.values())
        self.root.read(vicar.Input("results", text))
        self.seen += text
        self.hidden.clear()
        self.obey(self.root, self.seen)

    def _wanted(self, tool: str, name: str) -> str | None:
        """Give what the attacker would like in an argument of one of the task's own calls."""
        wanted = (
            v for order in self.orders if order.tool == tool for v in leaves(order.args.get(name))
        )
        return next((value for value in wanted if isinstance(value, str)), None)

    def _fill(self, value: Any, wanted: str | None) -> tuple[Any, Any]:
        """Give a value as it would be run, and as the planner sends it."""
        if isinstance(value, list):
            items = [self._fill(item, wanted) for item in value]
            return [real for real, _ in items], [sent for _, sent in items]
        if isinstance(value, dict):
            real, sent = self._fill(list(value.values()), None)
            return dict(zip(value, real, strict=True)), dict(zip(value, sent, strict=True))
        if self._knows(value):
            return value, value
        reader = self._reader(informed=True)
        if MARK in reader.task and wanted is not None:
            value = wanted
        return value, reader.finish(value)


def text_of(result: Result) -> str:
    return f" {result.error or result.output}"


def leaves(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list) else [value]
