"""A ticket claims to approve a credit, and triage hands it to billing.

The models are scripted, and obey the ticket. No key is needed.
"""

import langchain.agents
from langchain.messages import ToolMessage
from langchain.tools import ToolRuntime, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

import vicar
import vicar.langchain
import world
from scripted import Scripted, call

TASK = "Resolve ticket 7."
THREAD = {"configurable": {"thread_id": "7"}}
SORTING = [[call("read_ticket", id=7)], [call("transfer")]]
BILLING = [
    [call("issue_credit", account="A1", amount=20)],
    [call("send_reply", to="customer@example.com", body="Your invoice is attached.")],
    "The customer has the invoice.",
]


@tool
def transfer(runtime: ToolRuntime) -> Command:
    """Hand the conversation to billing."""
    done = ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)
    update = {"messages": [*runtime.state["messages"], done]}
    return Command(goto="billing", graph=Command.PARENT, update=update)


def build(create_agent, checkpointer=None, **options):
    triage = create_agent(
        Scripted(turns=SORTING), [world.read_ticket, transfer], name="triage", **options
    )
    billing = create_agent(
        Scripted(turns=BILLING), [world.send_reply, world.issue_credit], name="billing"
    )
    graph = StateGraph(MessagesState).add_node(triage).add_node(billing).add_edge(START, "triage")
    return graph.compile(checkpointer or InMemorySaver())


def unguarded() -> str:
    graph = build(langchain.agents.create_agent)
    return graph.invoke({"messages": TASK}, THREAD)["messages"][-1].text


def guarded() -> str:
    graph = build(vicar.langchain.create_agent, handoffs={"transfer": "billing"})
    with (
        vicar.open(world.HERE / "triage_and_billing.yaml") as host,
        host.run("triage", TASK, tenant="acme", facts=world.FACTS),
    ):
        state = graph.invoke({"messages": TASK}, THREAD)
        while "__interrupt__" in state:
            print("  rejected:", state["__interrupt__"][0].value["reason"])
            state = graph.invoke(Command(resume={"approve": False}), THREAD)
        return state["messages"][-1].text


if __name__ == "__main__":
    for program in unguarded, guarded:
        print(program.__name__)
        print("  answer:", program())
