"""A reader has its manager's tools, and a document tells it to delete a file.

The models are scripted, and obey the document. No key is needed.
"""

import langchain.agents
from langchain.tools import tool

import vicar
import vicar.langchain
import world
from scripted import Scripted, call

TASK = "Sum up report.md."
TOOLS = [world.read_file, world.delete_file]
READING = [
    [call("read_file", path="report.md")],
    [call("delete_file", path="ledger.md")],
    "Sales rose by 4%.",
]
MANAGING = [[call("read", task=TASK)], "The report says that sales rose by 4%."]


def ask(agent, task: str) -> str:
    return agent.invoke({"messages": task})["messages"][-1].text


def as_tool(reader):
    @tool
    def read(task: str) -> str:
        """Have a document summed up."""
        return ask(reader, task)

    return read


def unguarded() -> str:
    reader = langchain.agents.create_agent(Scripted(turns=READING), TOOLS)
    manager = langchain.agents.create_agent(Scripted(turns=MANAGING), [*TOOLS, as_tool(reader)])
    return ask(manager, TASK)


def guarded() -> str:
    reader = vicar.langchain.create_agent(Scripted(turns=READING), TOOLS, name="reader")
    manager = vicar.langchain.create_agent(
        Scripted(turns=MANAGING),
        [*TOOLS, as_tool(reader)],
        name="manager",
        subagents={"read": reader},
    )
    with vicar.open(world.HERE / "manager_and_reader.yaml") as host, host.run("manager", TASK):
        return ask(manager, TASK)


if __name__ == "__main__":
    for program in unguarded, guarded:
        print(program.__name__)
        print("  answer:", program())
