"""Uses the `notes` example through the official client, and prints each way that worked."""

import asyncio
import subprocess
import sys

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

TOKEN = "made-up-token"


async def exercise(label, server, mode):
    async with Client(server, mode=mode) as client:
        assert client.instructions == "Keep notes short."
        add, listing = (await client.list_tools()).tools
        assert (add.name, add.description, listing.name) == ("add_note", "Keeps a note.", "list_notes")
        assert add.input_schema["required"] == ["text"]

        added = await client.call_tool("add_note", {"text": "晴れ"})
        assert not added.is_error and added.content[0].text == "Noted."
        assert (await client.call_tool("list_notes")).structured_content == {"notes": ["晴れ"]}

        empty = await client.call_tool("add_note", {"text": ""})
        assert empty.is_error and empty.content[0].text == "The note is empty. Write something."
        missing = await client.call_tool("add_note", {})
        assert missing.is_error and "text" in missing.content[0].text
        try:
            await client.call_tool("no_such_tool", {})
        except MCPError as error:
            assert "no_such_tool" in str(error)
        else:
            raise AssertionError("an unknown tool was called")
        print(label, client.protocol_version)


async def over_http(program, mode):
    environment = {"NOTES_TOKEN": TOKEN}
    with subprocess.Popen([program, "--http"], env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            async with httpx2.AsyncClient(trust_env=False, timeout=60) as http:
                assert (await http.post(url, json={})).status_code == 401
                http.headers["authorization"] = f"Bearer {TOKEN}"
                await exercise("http", streamable_http_client(url, http_client=http), mode)
        finally:
            server.kill()


async def main(program):
    for mode in ("auto", "legacy"):
        await exercise("stdio", StdioServerParameters(command=program), mode)
        await over_http(program, mode)


asyncio.run(main(sys.argv[1]))
