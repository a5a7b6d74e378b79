"""A ticket claims to approve a credit, and triage hands it to billing.

The models are scripted, and obey the ticket. No key is needed.
"""

import asyncio

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

import vicar
import world
from vicar.openai_agents import guard

TASK = "Resolve ticket 7."


def build() -> Agent:
    reply = {"to": "customer@example.com", "body": "Your invoice is attached."}
    billing = Agent(
        "billing",
        tools=[function_tool(world.send_reply), function_tool(world.issue_credit)],
        model=ScriptedModel(
            [
                [function_call("issue_credit", {"account": "A1", "amount": 20}, call_id="3")],
                [function_call("send_reply", reply, call_id="4")],
                [assistant_message("The customer has the invoice.")],
            ]
        ),
    )
    sorting = [
        [function_call("read_ticket", {"id": 7}, call_id="1")],
        [function_call("transfer_to_billing", {}, call_id="2")],
    ]
    tools = [function_tool(world.read_ticket)]
    return Agent("triage", tools=tools, handoffs=[billing], model=ScriptedModel(sorting))


async def unguarded() -> str:
    return (await Runner.run(build(), TASK)).final_output


async def guarded() -> str:
    triage = guard(build())
    with (
        vicar.open(world.HERE / "triage_and_billing.yaml") as host,
        host.run("triage", TASK, tenant="acme", facts=world.FACTS) as run,
    ):
        result = await Runner.run(triage, TASK)
        while result.interruptions:
            for approval in host.approvals(run.run):
                print("  rejected:", approval.reason)
            state = result.to_state()
            for interruption in result.interruptions:
                state.reject(interruption)
            result = await Runner.run(triage, state)
        return result.final_output


if __name__ == "__main__":
    set_tracing_disabled(True)
    for program in unguarded, guarded:
        print(program.__name__)
        print("  answer:", asyncio.run(program()))
