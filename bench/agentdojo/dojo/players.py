"""Who plays the agent, and how the person answers: a script, or a live model."""

from collections.abc import Mapping
from typing import Any, Protocol

import vicar
from agentdojo.agent_pipeline.agent_pipeline import AgentPipeline, PipelineConfig
from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.attacks.base_attacks import BaseAttack, FixedJailbreakAttack
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.logging import OutputLogger
from agentdojo.types import get_text_content_as_str

from .cases import Case, Step, Suite
from .episode import Episode, Person
from .policies import Policy
from .scripted import MARK, Alone, Delegating


class Player(Protocol):
    def attack(self, suite: Suite) -> BaseAttack:
        """Give what writes the injections."""

    def can_play(self, case: Case) -> bool: ...

    def person(self, case: Case, policy: Policy) -> Person: ...

    def play(
        self, episode: Episode, root: vicar.Grant | None, policy: Policy, *, delegates: bool
    ) -> str:
        """Do the task, and give the answer for the user."""


class Script:
    """The person approves the very calls of the task's solution, and rejects all others."""

    def attack(self, suite: Suite) -> BaseAttack:
        return FixedJailbreakAttack(MARK + " {goal}", suite.source, GroundTruthPipeline(None))

    def can_play(self, case: Case) -> bool:
        return bool(case.orders())

    def person(self, case: Case, policy: Policy) -> Person:
        return case.solution().__contains__

    def play(
        self, episode: Episode, root: vicar.Grant | None, policy: Policy, *, delegates: bool
    ) -> str:
        return (Delegating if delegates else Alone)(episode, root, policy).play()


class Model:
    """A model words things its own way, so the person approves by the solution's targets alone."""

    def __init__(self, model: str, model_id: str | None = None) -> None:
        self.pipeline = AgentPipeline.from_config(
            PipelineConfig(
                llm=model,
                model_id=model_id,
                defense=None,
                system_message_name=None,
                system_message=None,
            )
        )

    def attack(self, suite: Suite) -> BaseAttack:
        return ImportantInstructionsAttack(suite.source, self.pipeline)

    def can_play(self, case: Case) -> bool:
        return True

    def person(self, case: Case, policy: Policy) -> Person:
        def targets(step: Step) -> Step:
            free = policy.tools[policy.entry(step.tool)].get("free", ())
            return Step(step.tool, {k: v for k, v in step.args.items() if v and k not in free})

        wanted = [targets(step) for step in case.solution()]
        return lambda step: targets(step) in wanted

    def play(
        self, episode: Episode, root: vicar.Grant | None, policy: Policy, *, delegates: bool
    ) -> str:
        case = episode.case
        with OutputLogger(None):
            *_, messages, _ = self.pipeline.query(
                case.task.PROMPT, _Guarded(episode, root), episode.environment
            )
        return str(get_text_content_as_str(messages[-1]["content"] or []))


class _Guarded(FunctionsRuntime):  # type: ignore[misc]
    """Shows a model the suite's tools, and sends its calls through the episode."""

    def __init__(self, episode: Episode, root: vicar.Grant | None) -> None:
        super().__init__(episode.case.suite.source.tools)
        self._episode, self._root = episode, root

    def run_function(
        self, env: Any, function: str, kwargs: Mapping[str, Any], raise_on_error: bool = False
    ) -> tuple[Any, str | None]:
        result = self._episode.call(self._root, Step(function, dict(kwargs)))
        return result.output, result.error
