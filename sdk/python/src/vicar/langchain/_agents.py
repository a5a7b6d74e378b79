"""Builds agents and tool nodes with the middleware in its place."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from langchain import agents
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest

from .._errors import Unguardable
from .._starter import Outline, starter
from ._middleware import Guard, Handler, Subagent, guard_of
from ._model import refuse_hosted

Graph = CompiledStateGraph[Any, Any, Any, Any]


def create_agent(
    model: Any,
    tools: Sequence[Any] | None = None,
    *,
    name: str,
    subagents: Mapping[str, Subagent] | None = None,
    handoffs: Mapping[str, str] | None = None,
    middleware: Sequence[Any] = (),
    **options: Any,
) -> Graph:
    """Make an agent as langchain.agents.create_agent does, but guarded as the policy's `name`.

    `subagents` and `handoffs` are as for Guard, which goes innermost, so that no other
    middleware can change a call after it was checked.
    """
    refuse_hosted(name, tools or ())
    guard = Guard(name, subagents=subagents, handoffs=handoffs)
    graph: Graph = agents.create_agent(
        model, tools, name=name, middleware=[*middleware, guard], **options
    )
    vars(graph.builder)["vicar"] = guard  # The builder is shared with the graph's copies.
    return graph


def tool_node(
    agent: str,
    tools: Sequence[BaseTool | Callable[..., Any]],
    *,
    subagents: Mapping[str, Subagent] | None = None,
    handoffs: Mapping[str, str] | None = None,
    **options: Any,
) -> ToolNode:
    """Make a ToolNode for a graph of your own, whose calls are those of the policy's `agent`."""
    refuse_hosted(agent, tools)
    guard = Guard(agent, subagents=subagents, handoffs=handoffs)
    return _Node(guard, tools, **options)


class _Node(ToolNode):
    """Interrupts once all of its calls have stopped, so that none is cut off half done."""

    def __init__(self, guard: Guard, tools: Sequence[Any], **options: Any) -> None:
        def blocking(request: ToolCallRequest, handler: Handler) -> Any:
            try:
                return guard.wrap_tool_call(request, handler)
            except GraphInterrupt as pause:
                return pause

        async def awaiting(request: ToolCallRequest, handler: Handler) -> Any:
            try:
                return await guard.awrap_tool_call(request, handler)
            except GraphInterrupt as pause:
                return pause

        super().__init__(tools, wrap_tool_call=blocking, awrap_tool_call=awaiting, **options)
        self.vicar = guard

    def _combine_tool_outputs(self, outputs: list[Any], input_type: Any) -> Any:
        for output in outputs:
            if isinstance(output, GraphInterrupt):
                raise output
        return super()._combine_tool_outputs(outputs, input_type)


def starter_policy(*graphs: Graph) -> str:
    """Write a first policy for the guarded agents in some graphs, and their sub-agents."""
    outlines: dict[str, Outline] = {}
    found = [pair for graph in graphs for pair in _tool_nodes(graph)]
    for guard, node in found:
        if guard.agent in outlines:
            continue
        outline = outlines[guard.agent] = Outline(handoffs=list(guard.handoffs.values()))
        for name, tool in node.tools_by_name.items():
            if name not in guard.subagents and name not in guard.handoffs:
                outline.tools[name] = list(tool.args)
        for subagent in guard.subagents.values():
            if isinstance(subagent, CompiledStateGraph):
                outline.delegates.append(guard_of(subagent).agent)
                found += _tool_nodes(subagent)
    for outline in list(outlines.values()):
        for receiver in outline.handoffs:
            outlines.setdefault(receiver, Outline())
    return starter(outlines)


def _tool_nodes(graph: Graph) -> Iterator[tuple[Guard, ToolNode]]:
    for name, node in graph.nodes.items():
        if isinstance(node.bound, ToolNode):
            guard = getattr(node.bound, "vicar", None) or getattr(graph.builder, "vicar", None)
            if guard is None:
                raise Unguardable(
                    f"the node {name} of {graph.name} was not made by vicar.langchain"
                )
            yield guard, node.bound
        for subgraph in node.subgraphs:
            if isinstance(subgraph, CompiledStateGraph):
                yield from _tool_nodes(subgraph)
