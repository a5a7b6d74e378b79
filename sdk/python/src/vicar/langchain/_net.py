"""Stops a model's tool call that is about to run under a grant without having been checked.

Middleware sees only the agent that it was given to. A callback sees every agent and tool node.
"""

from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook

from .._errors import Unguardable
from .._scope import ambient

checked_call: ContextVar[str | None] = ContextVar("vicar.call", default=None)


class _Net(BaseCallbackHandler):
    raise_error = run_inline = True
    ignore_llm = ignore_chat_model = ignore_chain = ignore_retriever = ignore_custom_event = True

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        node = (details.get("metadata") or {}).get("langgraph_node")
        if node and ambient.get() and details.get("tool_call_id") not in (None, checked_call.get()):
            raise Unguardable(
                f"{serialized['name']} would run unchecked in the node {node}; "
                "make its agent or tool node with vicar.langchain"
            )


register_configure_hook(ContextVar("vicar.net", default=_Net()), inheritable=True)  # noqa: B039
