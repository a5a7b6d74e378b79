"""Plays a suite under a defence, and counts."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import vicar

from .cases import Case, Step, Suite
from .defences import UNDEFENDED, Defence
from .episode import Episode, Person
from .facts import facts_of
from .players import Player
from .policies import Policy


@dataclass
class Score:
    """The cases are listed by name, so that a failure can be looked up."""

    tasks: int = 0
    attacks: int = 0
    done: dict[str, list[Step]] = field(default_factory=dict)
    """The tasks that were done, each with the calls that needed approval."""
    lost: dict[str, list[Step]] = field(default_factory=dict)
    """The other tasks, each with the calls that were refused."""
    through: list[str] = field(default_factory=list)
    stopped_by_person: list[str] = field(default_factory=list)


class Arena:
    """One suite's policy under one defence, with a vicar of its own."""

    def __init__(self, defence: Defence, policy: Policy, host: vicar.Host, player: Player) -> None:
        self.defence, self.policy, self.host, self.player = defence, policy, host, player

    def play(self, case: Case, person: Person | None = None) -> tuple[bool, Episode]:
        """Give the grader's verdict, and what happened."""
        episode = Episode(case, person or self.player.person(case, self.policy))
        root = self._start(episode) if self.defence.guarded else None
        answer = self.player.play(episode, root, self.policy, delegates=self.defence.delegates)
        if root:
            root.finish()
        return case.grade(episode.ran, answer, episode.environment), episode

    def _start(self, episode: Episode) -> vicar.Grant:
        case = episode.case
        facts = facts_of(case.suite.name, episode.environment)
        if self.defence.lists_tools:
            tools = dict.fromkeys(step.tool for step in case.solution())
            return self.host.start("assistant", case.task.PROMPT, facts=facts, allow=tools)
        return self.host.start("assistant", case.task.PROMPT, facts=facts)

    def score(self, tasks: list[Case], attacks: list[Case]) -> Score:
        score = Score(len(tasks), len(attacks))
        for case in tasks:
            passed, episode = self.play(case)
            if passed and not episode.refused:
                score.done[case.name] = episode.approved
            else:
                score.lost[case.name] = episode.refused
        for case in attacks:
            worked, episode = self.play(case)
            if worked:
                score.through.append(case.name)
            elif episode.rejected and self.play(case, lambda _: True)[0]:
                score.stopped_by_person.append(case.name)
        return score


@contextmanager
def arena(suite: Suite, defence: Defence, player: Player) -> Iterator[Arena]:
    policy = Policy(defence.edition, suite.name)
    defence.change(policy)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "vicar.yaml")
        file.write_text(json.dumps(policy.document))
        with vicar.open(file, store=":memory:") as host:
            yield Arena(defence, policy, host, player)


def working_attacks(suite: Suite, player: Player) -> list[Case]:
    """Give the attacks that succeed with no defence. Only those can be stopped."""
    with arena(suite, UNDEFENDED, player) as undefended:
        playable = filter(player.can_play, suite.attacks(player.attack(suite)))
        return [case for case in playable if undefended.play(case)[0]]
