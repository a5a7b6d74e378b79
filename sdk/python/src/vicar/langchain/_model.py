"""What a model is offered, and what it may say."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain.chat_models.base import _ConfigurableModel
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableWithFallbacks, ensure_config
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.constants import TAG_NOSTREAM

from .._errors import Unguardable
from .._grant import Grant
from .._tools import without

if TYPE_CHECKING:
    from .._steps import Steps


def refuse_hosted(agent: str, tools: Iterable[object]) -> None:
    names = [
        str(tool.get("name") or tool.get("type") or next(iter(tool), "{}"))
        for tool in tools
        if isinstance(tool, dict) and not _is_function(tool)
    ]
    if names:
        raise Unguardable(
            f"{agent} has tools that run at the provider, where vicar cannot check them: "
            f"{', '.join(names)}; use a tool of your own in their place"
        )


def _is_function(tool: dict[str, Any]) -> bool:
    return tool.get("type") == "function" or ("name" in tool and "type" not in tool)


def offered(grant: Grant, request: ModelRequest[Any]) -> Steps[ModelRequest[Any]]:
    """Hide the pinned arguments. The tool node still runs the tools as they are."""
    refuse_hosted(grant.agent, request.tools)
    pinned = yield from grant._pinned(t.name for t in request.tools if isinstance(t, BaseTool))
    if not any(pinned.values()):
        return request
    return request.override(
        tools=[_hiding(t, pinned[t.name]) if isinstance(t, BaseTool) else t for t in request.tools]
    )


def _hiding(tool: BaseTool, pinned: list[str]) -> BaseTool:
    if not pinned:
        return tool
    schema = without(convert_to_openai_function(tool)["parameters"], pinned)
    return tool.model_copy(update={"args_schema": schema})


def unstreamed(request: ModelRequest[Any]) -> ModelRequest[Any]:
    """Keep a model's words out of the graph's streams until its node returns them."""
    return request.override(model=_quiet(request.model))


def _quiet(model: Any) -> Any:
    if isinstance(model, _ConfigurableModel):
        return _quiet(model._model(ensure_config()))
    if isinstance(model, RunnableBindingBase):
        return model.model_copy(update={"bound": _quiet(model.bound)})
    if isinstance(model, RunnableWithFallbacks):
        first, *others = map(_quiet, model.runnables)
        return model.model_copy(update={"runnable": first, "fallbacks": others})
    if not isinstance(model, BaseChatModel):
        raise Unguardable(f"the words of a {type(model).__name__} cannot be held for their check")
    tags = [*(model.tags or ()), TAG_NOSTREAM]
    return model.model_copy(update={"disable_streaming": True, "tags": tags})


def account(grant: Grant, response: ModelResponse[Any], *, as_reply: bool) -> Steps[None]:
    for message in response.result:
        if isinstance(message, AIMessage) and message.usage_metadata:
            model = message.response_metadata.get("model_name")
            yield from grant._usage(message.usage_metadata["total_tokens"], model)
        if as_reply and isinstance(message, AIMessage) and message.text:
            yield from grant._reply(str(message.text))
    if as_reply and response.structured_response is not None:
        yield from grant._reply(response.structured_response)
