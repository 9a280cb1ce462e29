"""An agent on the A2A SDK that listens everywhere, and says so in its card. Argument: the port."""

import sys

import uvicorn
from a2a.helpers import new_text_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from starlette.applications import Starlette

host, port = "0.0.0.0", int(sys.argv[1])


class Reverser(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        await event_queue.enqueue_event(new_text_message(context.get_user_input()[::-1]))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise NotImplementedError


card = AgentCard(
    name="Spelling",
    description="Plays with words.",
    version="0.3.0",
    supported_interfaces=[
        AgentInterface(url=f"http://{host}:{port}/rpc", protocol_binding="JSONRPC", protocol_version="1.0"),
    ],
    capabilities=AgentCapabilities(),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="reverse", name="Reverse", description="Spell a word backwards.", tags=["words"])],
)
handler = DefaultRequestHandler(Reverser(), InMemoryTaskStore(), card)
routes = [*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")]
uvicorn.run(Starlette(routes=routes), host=host, port=port)
