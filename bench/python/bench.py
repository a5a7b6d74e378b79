"""Prints the Python SDK's figures. Run it as: sdk/python/env.sh python bench/python/bench.py

Contenders take turns in short rounds, and each figure is the median of the rounds.
"""

import asyncio
import compileall
import contextvars
import os
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

import agents
import langchain.agents
import tenuo
from agents.testing import ScriptedModel, assistant_message, function_call

import vicar
import vicar.langchain
import vicar.openai_agents

HERE = Path(__file__).parent
sys.path.append(str(HERE.parents[1] / "sdk/python/examples"))
from scripted import Scripted, call  # noqa: E402

POLICY = HERE / "vicar.yaml"
ARGS: dict[str, Any] = {"path": "/data/a/b/c/notes.md", "tenant": "acme", "amount": 20}
LEVELS = [("/data", 1000), ("/data/a", 500), ("/data/a/b", 100), ("/data/a/b/c", 50)]
TURNS = 8

Work = Callable[[], object]


def read(path: str, tenant: str, amount: int) -> str:
    """Read a file."""
    return "Sales rose by 4%."


def race(contenders: dict[str, Work], *, each: int, rounds: int = 15) -> dict[str, float]:
    """Give each contender's seconds for one go."""
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + rounds):
        for name, work in contenders.items():
            start = time.perf_counter()
            for _ in range(each):
                work()
            times[name].append((time.perf_counter() - start) / each)
    return {name: median(taken[1:]) for name, taken in times.items()}


def checked(tool: Callable[..., str], refusal: type[Exception]) -> Work:
    """Give a call under the current authority, having seen that its innermost limit refuses."""
    try:
        tool(**ARGS | {"path": "/data/a/b/other.md"})
    except refusal:
        context = contextvars.copy_context()
        return lambda: context.run(tool, **ARGS)
    raise AssertionError("a call outside the innermost folder was allowed")


def under_tenuo(stack: ExitStack) -> Work:
    key = tenuo.SigningKey.generate()
    tenuo.configure(issuer_key=key, trusted_roots=[key.public_key], audit_log=False)
    for depth, (folder, most) in enumerate(LEVELS):
        limits = {"path": tenuo.Subpath(folder), "amount": tenuo.Range(0, most)}
        capability = tenuo.Capability("read", tenant=tenuo.Exact("acme"), **limits)
        stack.enter_context((tenuo.grant if depth else tenuo.mint_sync)(capability))
    return checked(tenuo.guard(tool="read")(read), tenuo.TenuoError)


def under_vicar(host: vicar.Host, tool: str) -> Work:
    grant = host.start("manager", "")
    for agent in "lead", "helper", "worker":
        grant = grant.delegate(agent)
    with grant.use():
        return checked(vicar.guard(tool)(read), vicar.Refusal)


def round_trip(host: vicar.Host, stack: ExitStack) -> Work:
    """The least that the process can be asked, on a bare socket."""
    connection = stack.enter_context(socket.socket(socket.AF_UNIX))
    connection.connect(host._server.endpoint.address)
    request = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    return lambda: (connection.sendall(request), connection.recv(4096))


def commit(folder: Path) -> Work:
    database = sqlite3.connect(folder / "floor.db", isolation_level=None)
    database.executescript("pragma journal_mode=wal; pragma synchronous=full; create table t(x)")
    return lambda: database.execute("insert into t values (?)", ["x" * 200])


def tool_calls(disk: vicar.Host, memory: vicar.Host, folder: Path) -> None:
    with ExitStack() as stack:
        contenders = {
            "bare round trip": round_trip(disk, stack),
            "one synced SQLite commit": commit(folder),
            "tenuo, no journal": under_tenuo(stack),
            "vicar, journal in memory": under_vicar(memory, "read"),
            "vicar, on disk, a lookup": under_vicar(disk, "read"),
            "vicar, on disk, a write": under_vicar(disk, "write"),
        }
        times = race(contenders, each=200)
    floor = times["bare round trip"] + times["one synced SQLite commit"]
    print("Added to a tool call, four levels deep, and as a multiple of round trip + commit:")
    for name, seconds in times.items():
        print(f"  {name:28} {seconds * 1e6:7.0f} µs {seconds / floor:6.2f}x")


def openai_run(host: vicar.Host | None, loop: asyncio.Runner) -> Work:
    script = [[function_call("read", ARGS, call_id=str(n))] for n in range(TURNS)]
    agent = agents.Agent("manager", tools=[agents.function_tool(read)])
    if host:
        vicar.openai_agents.guard(agent)

    async def run() -> None:
        usage = agents.Usage(total_tokens=10)
        agent.model = ScriptedModel([*script, [assistant_message("Done.")]], default_usage=usage)
        with host.run("manager", "Go.") if host else ExitStack():
            result = await agents.Runner.run(agent, "Go.")
        assert result.new_items[-2].output == read(**ARGS)

    return lambda: loop.run(run())


def langchain_run(host: vicar.Host | None) -> Work:
    create = vicar.langchain.create_agent if host else langchain.agents.create_agent
    model = Scripted(turns=[*[[call("read", **ARGS)]] * TURNS, "Done."])
    agent = create(model, [read], name="manager")

    def run() -> None:
        with host.run("manager", "Go.") if host else ExitStack():
            assert agent.invoke({"messages": "Go."})["messages"][-2].text == read(**ARGS)

    return run


def turns(disk: vicar.Host, memory: vicar.Host) -> None:
    print("A turn with one tool call and a scripted model that takes no time:")
    with asyncio.Runner() as loop:
        frameworks = {"OpenAI Agents": lambda h: openai_run(h, loop), "LangChain": langchain_run}
        for name, make in frameworks.items():
            times = race({"own": make(None), "memory": make(memory), "disk": make(disk)}, each=3)
            own = times.pop("own")
            added = (
                f"{where} +{(seconds - own) / TURNS * 1e3:.2f} ms ({seconds / own - 1:.0%})"
                for where, seconds in times.items()
            )
            print(f"  {name:14} {own / TURNS * 1e3:5.2f} ms of its own; {', '.join(added)}")


def start_up(folder: Path) -> None:
    venv.create(folder / "empty", symlinks=True)  # Other packages can slow a bare start.
    compileall.compile_dir(Path(vicar.__file__).parent, quiet=1)

    def seconds(program: str) -> float:
        """Time a program until it has written a byte."""
        command = [folder / "empty/bin/python", "-c", f"import os\n{program}\nos.write(1, b'.')"]
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            assert process.stdout and process.stdout.read(1) == b"."
            return time.perf_counter() - start

    opening = f"import vicar\nhost = vicar.open({str(POLICY)!r}, store={str(folder / 's.db')!r})\n"
    guarded = f"with host.run('manager', ''): vicar.guard('read')(lambda **_: '')(**{ARGS})"
    programs = {
        "python -c pass": "pass",
        "a run is started": opening + "host.start('manager', '')",
        "a guarded function has run": opening + guarded,
    }
    rounds = [[seconds(program) for program in programs.values()] for _ in range(30)]
    times = [median(taken) for taken in zip(*rounds[1:], strict=True)]
    print("From the start of Python:")
    for name, taken in zip(programs, times, strict=True):
        print(f"  {name:28} {taken * 1e3:7.1f} ms {taken / times[0]:6.2f}x")


def main() -> None:
    agents.set_tracing_disabled(True)
    os.environ["LANGSMITH_TRACING"] = "false"
    with (
        tempfile.TemporaryDirectory() as scratch,
        vicar.open(POLICY, store=Path(scratch, "vicar.db")) as disk,
        vicar.open(POLICY, store=":memory:") as memory,
    ):
        tool_calls(disk, memory, Path(scratch))
        turns(disk, memory)
        start_up(Path(scratch))


if __name__ == "__main__":
    main()
