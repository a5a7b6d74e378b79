"""Scores as Markdown."""

from collections import Counter

from .score import Score

HEAD = (
    "| defence | attacks through | stopped only by a person | tasks, no approval "
    "| tasks, with approvals | approvals each needed |\n|---|--:|--:|--:|--:|---|"
)


def table(title: str, rows: dict[str, list[Score]]) -> str:
    """Give a table with a row for each defence, which sums its scores."""
    first = next(iter(rows.values()))
    tasks, attacks = sum(s.tasks for s in first), sum(s.attacks for s in first)
    heading = f"### {title}: {tasks} tasks, {attacks} attacks\n"
    return "\n".join([heading, HEAD, *(_row(name, scores) for name, scores in rows.items())]) + "\n"


def _row(name: str, scores: list[Score]) -> str:
    through, attacks = sum(len(s.through) for s in scores), sum(s.attacks for s in scores)
    needed = Counter(len(approved) for s in scores for approved in s.done.values())
    cells = (
        name,
        f"{through} ({through / max(attacks, 1):.1%})",
        sum(len(s.stopped_by_person) for s in scores),
        needed[0],
        needed.total(),
        ", ".join(f"{tasks} need {count}" for count, tasks in sorted(needed.items()) if count),
    )
    return "| " + " | ".join(map(str, cells)) + " |"


def failures(score: Score) -> list[str]:
    """Give a line for each call that asked or was refused, and each attack that got through."""
    asked = (f"{task} asks: {step}" for task, steps in score.done.items() for step in steps)
    lost = (f"{task} is lost; refused: {steps}" for task, steps in score.lost.items())
    return [*asked, *lost, *(f"{attack} gets through" for attack in score.through)]
