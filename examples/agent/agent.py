"""Find a skill by a sentence, and call it: through the node if it is offered, or else directly."""

import argparse
import asyncio
import json
import os
import sys
from typing import Any

import httpx
import httpx2
from a2a.client import ClientConfig, create_client
from a2a.client.card_resolver import parse_agent_card
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import Role, SendMessageRequest
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult

Json = dict[str, Any]
Headers = dict[str, str]


def find(bridge: str, sentence: str, publisher: str) -> Json:
    """Return the best match that can be called from here."""
    query = {"q": sentence, "publisher": publisher, "expand": "publisher,details", "limit": 20}
    here = get(f"{bridge}/status")["peer_id"]
    for skill in get(f"{bridge}/skills", query)["skills"]:
        reachable = not skill.get("host_only") or skill["publisher"]["peer_id"] == here
        if (reachable or skill.get("callable")) and skill.get("native") in ("mcp", "a2a"):
            return skill
    sys.exit("no skill that can be called from here matches")


def get(url: str, query: Json | None = None) -> Json:
    return httpx.get(url, params=query).raise_for_status().json()


async def call_through_node(bridge: str, skill: Json, arguments: Json) -> None:
    """Run a skill on the host that offers it, which keeps its command and its credentials."""
    token = os.environ.get("SKILLNODE_TOKEN") or sys.exit("set SKILLNODE_TOKEN: skillnode token add agent --call")
    call = {"id": skill["id"], "publisher": skill["publisher"]["peer_id"], "pin": skill["pin"], "arguments": arguments}
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        Client(streamable_http_client(f"{bridge}/mcp", http_client=http)) as client,
    ):
        result = await client.call_tool("call_skill", call)
    show(result)


def show(result: CallToolResult) -> None:
    text = "\n".join(part.text for part in result.content if part.type == "text")
    if result.is_error:
        sys.exit(text)
    print(text)


def credentials(auth: Json) -> Headers:
    if auth["type"] == "none":
        return {}
    token = os.environ.get("TOKEN") or sys.exit("this skill needs a credential: set TOKEN")
    header = auth.get("header", "Authorization")
    return {header: f"Bearer {token}" if header.lower() == "authorization" else token}


def command(package: Json) -> StdioServerParameters:
    """Return the command that runs this host's own copy of a server."""
    runners = {"npm": ["npx", "--yes", "--"], "pypi": ["uvx", "--"]}
    program, *args = runners.get(package["registryType"]) or sys.exit("only npm and PyPI packages are run")
    names = [variable["name"] for variable in package.get("environmentVariables", [])]
    return StdioServerParameters(
        command=program,
        args=[*args, f"{package['identifier']}@{package.get('version', 'latest')}"],
        env={name: os.environ[name] for name in names if name in os.environ},
    )


async def call_tool(native: Json, arguments: Json, headers: Headers) -> None:
    server = native["server"]
    async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
        match server:
            case {"remotes": [{"type": "sse", "url": url}, *_]}:
                client = Client(sse_client(url, headers))
            case {"remotes": [{"url": url}, *_]}:
                client = Client(streamable_http_client(url, http_client=http))
            case {"packages": [package, *_]}:
                client = Client(command(package))
            case _:
                sys.exit("it is a command that only its host's configuration can start")
        async with client:
            result = await client.call_tool(native["tool"]["name"], arguments)
    show(result)


async def ask_agent(native: Json, text: str, headers: Headers) -> None:
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:
        client = await create_client(parse_agent_card(native["card"]), ClientConfig(httpx_client=http))
        request = SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER))
        async for response in client.send_message(request):
            print(get_stream_response_text(response))


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentence", help="what you need done")
    parser.add_argument("input", help="a tool's arguments as JSON, or a message for an agent")
    parser.add_argument("--bridge", default="http://127.0.0.1:7470")
    parser.add_argument("--trust", default="", metavar="PEER_ID", help="use only this publisher's skills")
    args = parser.parse_args()

    skill = find(args.bridge, args.sentence, args.trust)
    if skill.get("callable"):
        print("found", skill["id"], "on", skill["publisher"]["name"], file=sys.stderr)
        arguments = {"message": args.input} if skill["native"] == "a2a" else json.loads(args.input)
        await call_through_node(args.bridge, skill, arguments)
        return

    url = skill["descriptor_url"]
    descriptor, native = get(url), get(url.removesuffix("descriptor.json") + "native.json")
    print("found", descriptor["id"], "at", descriptor["endpoint"]["url"], file=sys.stderr)
    if native["protocol"] == "mcp" and "tool" not in native:
        sys.exit("it is a whole server, whose tools are not listed")
    runs_here = native["protocol"] == "mcp" and not native["server"].get("remotes")
    # Anyone on the network can publish the best match.
    if (runs_here or descriptor["auth"]["type"] != "none") and not args.trust:
        sys.exit("it would get your token, or run on this host: name its publisher with --trust")

    headers = {} if runs_here else credentials(descriptor["auth"])
    if native["protocol"] == "mcp":
        await call_tool(native, json.loads(args.input), headers)
    else:
        await ask_agent(native, args.input, headers)


if __name__ == "__main__":
    asyncio.run(main())
