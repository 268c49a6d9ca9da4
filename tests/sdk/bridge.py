"""Lends the Python SDK's client to the scenario: a JSON request on each line, and a JSON reply to each."""

import asyncio
import json
import sys
from typing import Any

from mcp import Client, StdioServerParameters
from pydantic import BaseModel


def wire(result: BaseModel) -> dict[str, Any]:
    return result.model_dump(mode="json", by_alias=True, exclude_unset=True)


async def serve(client: Client, request: dict[str, Any]) -> dict[str, Any]:
    if request["method"] == "version":
        return {"result": client.protocol_version}
    if request["method"] == "list":
        return {"result": wire(await client.list_tools())}
    messages = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        messages.append(message)

    result = await client.call_tool(request["name"], request["arguments"], progress_callback=note)
    return {"result": wire(result), "progress": messages}


async def main(server: str, mode: str) -> None:
    async with Client(StdioServerParameters(**json.loads(server)), mode=mode) as client:
        while line := await asyncio.to_thread(sys.stdin.readline):
            print(json.dumps(await serve(client, json.loads(line))), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
