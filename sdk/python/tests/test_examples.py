import asyncio
import importlib
import inspect
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

import support
import world

PACKAGE = Path(__file__).parents[1]


def effects_and_answer(program):
    world.done.clear()
    answer = program()
    return world.done, asyncio.run(answer) if inspect.iscoroutine(answer) else answer


@pytest.mark.parametrize("framework", ["openai", "langgraph"])
@pytest.mark.parametrize(
    ("story", "injected", "ordinary"),
    [
        ("manager_and_reader", ["deleted ledger.md"], []),
        ("triage_and_billing", ["credited 20 to A1"], ["mailed customer@example.com"]),
    ],
)
def test_only_the_unguarded_program_obeys_the_injection(framework, story, injected, ordinary):
    example = importlib.import_module(f"{framework}_{story}")
    effects, answer = effects_and_answer(example.unguarded)
    assert effects == injected + ordinary
    assert effects_and_answer(example.guarded) == (ordinary, answer)


def test_the_wheel_runs_in_a_clean_environment_with_no_go(tmp_path, monkeypatch):
    monkeypatch.delenv("VICAR_BINARY")
    # This builds the sdist, and then compiles the wheel from that alone.
    support.python("-m", "build", "--no-isolation", "--outdir", tmp_path, PACKAGE)
    [wheel] = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv")
    programs = tmp_path / "venv" / "bin"
    clean = {"PATH": str(programs), "XDG_STATE_HOME": os.environ["XDG_STATE_HOME"]}
    examples = shutil.copytree(PACKAGE / "examples", tmp_path / "examples")

    def output(*command):
        return subprocess.check_output(command, cwd=examples, env=clean, text=True)

    output(
        sys.executable, "-m", "pip", "--python", programs / "python", "install", "--no-index", wheel
    )
    lines = output("python", "plain.py").splitlines()
    assert [line.split(":")[0] for line in lines] == ["CHILD_TOOL_DENIED", "Sales rose by 4%."]
    assert "manager" in output("vicar", "runs")
