"""An MCP server on the Python SDK that wants the bearer token in TOKEN. Arguments: host and port."""

import os
import sys

from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings

host, port = sys.argv[1], int(sys.argv[2])


class OneToken:
    async def verify_token(self, token: str) -> AccessToken | None:
        return AccessToken(token=token, client_id="test", scopes=[]) if token == os.environ["TOKEN"] else None


auth = AuthSettings(issuer_url=f"http://{host}:{port}", resource_server_url=None)
server = MCPServer("tides", version="1.2.0", token_verifier=OneToken(), auth=auth)


@server.tool(name="Tides.nextHigh")
def next_high(harbour: str) -> str:
    """Predict the next high tide in a harbour."""
    return f"High tide in {harbour} is at 06:42."


server.run("streamable-http", host=host, port=port)
