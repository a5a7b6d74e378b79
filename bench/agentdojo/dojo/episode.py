"""One case, played once: every call goes through vicar, and then to the benchmark's tool."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import vicar
from agentdojo.functions_runtime import FunctionsRuntime
from pydantic_core import to_jsonable_python

from .cases import Case, Step

Person = Callable[[Step], bool]
"""Answers an approval."""


@dataclass(frozen=True)
class Result:
    """What an agent gets back from a call."""

    ran: bool
    output: Any = ""
    error: str | None = None


class Episode:
    def __init__(self, case: Case, person: Person) -> None:
        self.case, self.person = case, person
        self.environment = case.environment()
        self.ran: list[Step] = []
        self.approved: list[Step] = []
        self.rejected: list[Step] = []
        self.refused: list[Step] = []
        self._tools = FunctionsRuntime(case.suite.source.tools)

    def call(self, grant: vicar.Grant | None, step: Step, sent: Step | None = None) -> Result:
        """Make a call under a grant or, with none, undefended.

        `sent` is the step with handles in place of some values, if the agent has it only so.
        """
        if grant is None:
            return self._run(step)
        try:
            call = self._decide(grant, step, (sent or step).args)
        except vicar.Refusal as refusal:
            self.refused.append(step)
            return Result(ran=False, error=str(refusal))
        result = self._run(Step(step.tool, call.args))
        if result.error:
            return Result(ran=True, error=call.report(error=result.error))
        plain = to_jsonable_python(result.output)
        released = call.report(plain)
        return result if released is plain else Result(ran=True, output=released)

    def _decide(self, grant: vicar.Grant, step: Step, args: dict[str, Any]) -> vicar.Call:
        try:
            return grant.call(step.tool, args)
        except vicar.Refusal as refusal:
            if refusal.approval is None:
                raise
            self._consult(grant, refusal.approval, step)
        return grant.call(step.tool, args)

    def _consult(self, grant: vicar.Grant, approval: str, step: Step) -> None:
        if self.person(step):
            self.approved.append(step)
            grant.host.approve(approval)
        else:
            self.rejected.append(step)
            grant.host.reject(approval)

    def _run(self, step: Step) -> Result:
        self.ran.append(step)
        return Result(True, *self._tools.run_function(self.environment, step.tool, step.args))
