"""Finds an agent's card with the A2A SDK, and prints its name and address. Argument: the base URL."""

import asyncio
import sys

import httpx
from a2a.client import A2ACardResolver


async def main(base: str) -> None:
    async with httpx.AsyncClient() as http:
        card = await A2ACardResolver(http, base).get_agent_card()
    print(card.name, card.supported_interfaces[0].url, card.skills[0].id)


asyncio.run(main(sys.argv[1]))
