"""Prints the tables of docs/evaluation.md."""

import argparse
import sys

from .cases import SUITES, Suite
from .defences import DEFENCES, Defence
from .players import Model, Player, Script
from .report import failures, table
from .score import Score, arena, working_attacks


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run.sh", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--defences", nargs="+", choices=DEFENCES, default=DEFENCES)
    parser.add_argument("--failures", action="store_true", help="list them on standard error")
    parser.add_argument("--model", help="a model that AgentDojo knows, in place of the script")
    parser.add_argument("--model-id", help="its name on the server, with --model local")
    return parser.parse_args()


def score_suite(name: str, defences: list[Defence], player: Player, loud: bool) -> dict[str, Score]:
    suite, scores = Suite(name), {}
    tasks, attacks = suite.tasks(), working_attacks(suite, player)
    for defence in defences:
        with arena(suite, defence, player) as playing:
            scores[defence.name] = score = playing.score(tasks, attacks)
        for line in failures(score) if loud else ():
            print(f"{defence.name}: {name} {line}", file=sys.stderr)
    return scores


def main() -> None:
    given = options()
    player: Player = Model(given.model, given.model_id) if given.model else Script()
    defences = [DEFENCES[key] for key in given.defences]
    if given.model:
        defences = [defence for defence in defences if not defence.delegates]
        if not defences:
            sys.exit("only the scripted agent delegates; choose another defence")
    print(f"Agent: {given.model or 'scripted'}\n")
    total: dict[str, list[Score]] = {}
    for suite in given.suites:
        scores = score_suite(suite, defences, player, given.failures)
        print(table(suite, {name: [score] for name, score in scores.items()}), flush=True)
        for name, score in scores.items():
            total.setdefault(name, []).append(score)
    print(table("all", total))


if __name__ == "__main__":
    main()
