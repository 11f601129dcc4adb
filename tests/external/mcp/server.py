"""A server of whichever `mcp` release is installed: server.py PORT [json] [stateless] [new-only]"""

import asyncio
import sys
from typing import Annotated

import uvicorn
from pydantic import BaseModel, Field

port, *modes = sys.argv[1:]
options = {"json_response": "json" in modes, "stateless_http": "stateless" in modes}

try:
    from mcp.server.mcpserver import Context, Image, MCPServer
except ImportError:
    from mcp.server.fastmcp import Context, FastMCP, Image

    server, options = FastMCP("test", **options), {}
else:
    server = MCPServer("test")

counts = {}


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def divide(a: int, b: int) -> float:
    return a / b


@server.tool()
def greet(name: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Name"})]) -> str:
    return f"Hello, {name}!"


@server.tool()
def draw() -> Image:
    return Image(data=b"picture", format="png")


@server.tool()
async def hang(briefly: bool = False) -> str:
    if not briefly:
        await asyncio.Event().wait()
    return ""


@server.tool()
async def count(context: Context) -> int:
    """It logs before it answers."""
    session = context.request_context.request.headers["mcp-session-id"]
    await context.info("counting")
    counts[session] = counts.get(session, 0) + 1
    return counts[session]


@server.tool()
async def ask(context: Context) -> str:
    """Makes a request of its client, which must answer it while the call is open."""

    class Answer(BaseModel):
        text: str

    return str(await context.elicit("Well?", Answer))


app = server.streamable_http_app(**options)


async def new_only(scope, receive, send):
    """The package serves both kinds of revision, and tells them apart by this header."""
    if scope["type"] == "http" and b"mcp-protocol-version" not in dict(scope["headers"]):
        scope["headers"].append((b"mcp-protocol-version", b"2026-07-28"))
    await app(scope, receive, send)


uvicorn.run(new_only if "new-only" in modes else app, host="127.0.0.1", port=int(port))
