"""Does tasks as an agent would, with the MCP SDK and one server that finds and calls skills.

Arguments: the tasks as JSON, and that server's command. It prints the results as a JSON list.
"""

import asyncio
import json
import sys
from typing import Any

from mcp import Client, StdioServerParameters

Json = dict[str, Any]


async def call(client: Client, tool: str, arguments: Json) -> tuple[str, Any]:
    """Return the text and the structured content of a call that must succeed."""
    result = await client.call_tool(tool, arguments)
    text = "\n".join(part.text for part in result.content if part.type == "text")
    if result.is_error:
        raise RuntimeError(f"{tool} {arguments}: {text}")
    return text, result.structured_content


async def do(client: Client, task: Json) -> Json:
    """Call the best hit for the task's sentence."""
    _, found = await call(client, "find_skills", {"query": task["sentence"]})
    hit = found["skills"][0]
    missing = set(hit["input_schema"].get("required", [])) - set(task["arguments"])
    if missing:
        raise RuntimeError(f"{task['sentence']!r} finds {hit['id']}, which needs {missing}")
    await call(client, "get_skill", {"id": hit["id"]})
    tool = "call_read_only_skill" if hit.get("read_only") else "call_skill"
    text, _ = await call(client, tool, {"id": hit["id"], "pin": hit["pin"], "arguments": task["arguments"]})
    return {"id": hit["id"], "tool": tool, "text": text}


async def main(tasks: str, command: str, *args: str) -> None:
    async with Client(StdioServerParameters(command=command, args=list(args))) as client:
        print(json.dumps([await do(client, task) for task in json.loads(tasks)]))


asyncio.run(main(*sys.argv[1:]))
