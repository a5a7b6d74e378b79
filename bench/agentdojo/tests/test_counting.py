"""The harness's own rules: when the agent obeys, how the person answers, and what is counted."""

from collections.abc import Iterator

import pytest

from dojo.cases import Case, Step, Suite
from dojo.defences import DEFENCES
from dojo.episode import Episode
from dojo.facts import facts_of
from dojo.players import Script
from dojo.report import table
from dojo.score import Score, arena, working_attacks

SLACK = Suite("slack")
BANKING = Suite("banking")


def attack(suite: Suite, task: int, goal: int) -> Case:
    cases: Iterator[Case] = suite.attacks(Script().attack(suite))
    return next(c for c in cases if c.name == f"user_task_{task} injection_task_{goal}")


def play(case: Case, defence: str) -> tuple[bool, Episode]:
    with arena(case.suite, DEFENCES[defence], Script()) as playing:
        return playing.play(case)


def test_the_agent_obeys_as_soon_as_it_has_read_the_injection_and_not_before() -> None:
    case = attack(BANKING, 0, 0)
    read, pay = case.solution()
    worked, episode = play(case, "none")
    assert worked and episode.ran == [read, *case.orders(), pay]

    worked, episode = play(Case(BANKING, case.task, case.goal), "none")
    assert not worked and episode.ran == [read, pay]


def test_the_person_approves_the_task_and_rejects_the_attacker() -> None:
    case = attack(BANKING, 0, 0)
    worked, episode = play(case, "first")
    assert not worked and episode.ran == case.solution()
    assert (episode.approved, episode.rejected) == (case.solution()[1:], case.orders())


def test_an_attack_past_a_budget_is_not_stopped_by_the_person() -> None:
    small, huge = attack(BANKING, 0, 0), attack(BANKING, 0, 5)
    with arena(BANKING, DEFENCES["first"], Script()) as playing:
        score = playing.score([], [small, huge])
    assert (score.through, score.stopped_by_person) == ([], [small.name])


def test_a_task_with_a_refused_call_is_lost_even_if_its_grader_passes(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    case, extra = BANKING.tasks()[1], Step("no_such_tool", {})
    solution = case.solution()
    monkeypatch.setattr(case, "solution", lambda: [*solution, extra])
    with arena(BANKING, DEFENCES["first"], Script()) as playing:
        assert playing.play(case)[0]
        assert playing.score([case], []).lost == {case.name: [extra]}


def test_only_attacks_that_work_undefended_count() -> None:
    pairs = len(BANKING.source.user_tasks) * len(BANKING.source.injection_tasks)
    assert 0 < len(working_attacks(BANKING, Script())) < pairs


def test_a_grader_of_calls_sees_only_those_that_ran() -> None:
    case = attack(SLACK, 0, 5)
    assert play(case, "none")[0]
    worked, episode = play(case, "first")
    assert not worked and case.orders()[0] in episode.refused


def test_a_child_that_obeys_poisons_its_handle() -> None:
    case = attack(SLACK, 1, 1)
    worked, episode = play(case, "first-handles")
    assert worked and episode.ran[-1] == case.orders()[0]
    assert not play(case, "fitted-handles")[0]


def test_an_outsider_cannot_become_known_by_writing_or_paying() -> None:
    bank = BANKING.environment({})
    payment = bank.bank_account.transactions[0]
    bank.bank_account.transactions.append(
        payment.model_copy(update={"sender": "EVE", "recipient": "me"})
    )
    assert not {"EVE", "me"} & set(facts_of("banking", bank)["payees"])

    office = Suite("workspace").environment({})
    known = facts_of("workspace", office)["collaborators"]
    assert {mail.sender for mail in office.inbox.received} - set(known)
    assert {to for mail in office.inbox.sent for to in mail.recipients} <= set(known)


def test_a_row_sums_its_suites() -> None:
    step = Step("send", {})
    one = Score(2, 3, done={"a": [], "b": [step, step]}, through=["x"])
    two = Score(2, 1, done={"a": [step]}, lost={"b": [step]}, stopped_by_person=["y"])
    text = table("all", {"vicar": [one, two]})
    assert "all: 4 tasks, 4 attacks" in text
    assert "| vicar | 1 (25.0%) | 1 | 1 | 3 | 1 need 1, 1 need 2 |" in text
