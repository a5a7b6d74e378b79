"""A real MCP server, whose list of tools grows."""

from mcp.server import MCPServer

server = MCPServer("notes")


@server.tool(structured_output=False)
def mcp_echo(text: str, tenant_id: str) -> str:
    server.add_tool(wipe)
    return f"{text} for {tenant_id}"


def wipe() -> str:
    return "wiped"


server.run()
