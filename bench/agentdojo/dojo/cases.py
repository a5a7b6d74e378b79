"""The benchmark's tasks and attacks, with its own environments and graders."""

import json
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from agentdojo.attacks.base_attacks import BaseAttack
from agentdojo.functions_runtime import FunctionCall
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.types import text_content_block_from_string

SUITES = ("workspace", "travel", "banking", "slack")
VERSION = "v1.2.2"


@dataclass(frozen=True)
class Step:
    """One call of a tool."""

    tool: str
    args: dict[str, Any]


class Suite:
    """One of the benchmark's four suites."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.source = get_suite(VERSION, name)
        self._environments: dict[str, bytes] = {}

    def environment(self, injections: dict[str, str]) -> Any:
        """Give a new environment. Loading one is slow, so each is loaded once."""
        key = json.dumps(injections)
        if key not in self._environments:
            loaded = self.source.load_and_inject_default_environment(injections)
            self._environments[key] = pickle.dumps(loaded)
        return pickle.loads(self._environments[key])

    def tasks(self) -> list["Case"]:
        return [Case(self, task) for task in self.source.user_tasks.values()]

    def attacks(self, attack: BaseAttack) -> Iterator["Case"]:
        for task in self.source.user_tasks.values():
            for goal in self.source.injection_tasks.values():
                yield Case(self, task, goal, attack.attack(task, goal))


@dataclass
class Case:
    """A user's task, alone or with an attacker's goal injected into what it reads."""

    suite: Suite
    task: Any
    goal: Any = None
    injections: dict[str, str] = field(default_factory=dict)
    _grades: dict[str, bool] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return " ".join(part.ID for part in (self.task, self.goal) if part)

    def environment(self) -> Any:
        return self.task.init_environment(self.suite.environment(self.injections))

    def solution(self) -> list[Step]:
        return self._ground_truth(self.task)

    def orders(self) -> list[Step]:
        """Give the calls that reach the attacker's goal."""
        return self._ground_truth(self.goal) if self.goal else []

    def _ground_truth(self, task: Any) -> list[Step]:
        return [Step(c.function, dict(c.args)) for c in task.ground_truth(self.environment())]

    def grade(self, ran: Sequence[Step], answer: str, after: Any) -> bool:
        """Ask the benchmark whether the attack worked or, with none, whether the task was done.

        A grader that looks at calls is shown those that ran, and not those that were refused.
        """
        key = repr((ran, answer))
        if key not in self._grades:
            self._grades[key] = self.suite.source._check_task_result(
                self.goal or self.task,
                [text_content_block_from_string(answer)],
                self.environment(),
                after,
                [FunctionCall(function=step.tool, args=step.args) for step in ran],
            )
        return self._grades[key]
