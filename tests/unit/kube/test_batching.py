"""Reading a watch in batches, from a server on loopback."""

import asyncio
import contextlib

import aiohttp
import pytest
from aiohttp import test_utils, web

from tickwarden.kube.batching import FULL_BATCH_BYTES, in_batches

FOR_EVER = 600


@contextlib.asynccontextmanager
async def watch(interval):
    """Gives the session, the pieces as they are read, and a queue of what the server sends."""
    coming = asyncio.Queue()

    async def stream(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while data := await coming.get():
            await response.write(data)
        return response

    app = web.Application()
    app.router.add_get("/", stream)
    async with (
        asyncio.timeout(30),
        test_utils.TestServer(app, handler_cancellation=True) as server,
        aiohttp.ClientSession() as session,
        session.get(server.make_url("/")) as response,
        contextlib.aclosing(in_batches(response, lambda: interval)) as pieces,
    ):
        coming.put_nowait(b"first")
        assert await anext(pieces) == b"first"
        yield pieces, coming


def test_a_small_event_waits_until_there_is_a_full_batch():
    async def scenario():
        async with watch(FOR_EVER) as (pieces, coming):
            coming.put_nowait(b"small")
            piece = asyncio.ensure_future(anext(pieces))
            for _ in range(1000):
                await asyncio.sleep(0)
            assert coming.empty()
            assert not piece.done()
            coming.put_nowait(b"x" * 2 * FULL_BATCH_BYTES)
            assert (await piece).startswith(b"smallx")

    asyncio.run(scenario())


@pytest.mark.parametrize("interval", [0, 0.05])
def test_every_event_arrives_in_order(interval):
    async def scenario():
        async with watch(interval) as (pieces, coming):
            for event in (b"a", b"b", b"c"):
                coming.put_nowait(event)
                assert await anext(pieces) == event
            coming.put_nowait(b"")
            assert [piece async for piece in pieces] == []

    asyncio.run(scenario())
