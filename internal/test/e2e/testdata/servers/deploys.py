"""An MCP server on standard input and output that comes from no package. It writes to the working folder."""

from mcp.server import MCPServer

server = MCPServer("deploys", version="0.1.0")


@server.tool()
def roll_out(service: str, version: str) -> str:
    """Roll out a version of a service to staging."""
    with open("deploys.log", "a") as log:
        print(service, version, file=log)
    return f"Staging runs {service} {version}."


server.run()
