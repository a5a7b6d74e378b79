"""Guards a program that is written with the OpenAI Agents SDK.

guard(manager)
with vicar.open("vicar.yaml") as host, host.run("manager", task):
    result = await Runner.run(manager, task)
"""

from ._graph import starter_policy
from ._runner import guard

__all__ = ["guard", "starter_policy"]
