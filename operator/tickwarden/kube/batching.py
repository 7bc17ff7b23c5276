"""Lets the events of a watch collect in the kernel, so that a burst wakes the process only twice.

Waking up costs several times as much CPU as reading an event.
"""

import asyncio
import contextlib
import socket
from collections.abc import AsyncGenerator, Callable

import aiohttp

# This much wakes the process at once, so a busy watch never falls behind.
FULL_BATCH_BYTES = 64 * 1024


async def in_batches(
    response: aiohttp.ClientResponse, interval: Callable[[], float]
) -> AsyncGenerator[bytes]:
    """The body in pieces. After each piece, the next waits for up to `interval()` seconds."""
    loop, timer = asyncio.get_running_loop(), None
    transport = response.connection and response.connection.transport
    stream = transport and transport.get_extra_info("socket")

    def wake_for(size: int) -> None:
        if stream:
            with contextlib.suppress(OSError):  # It may be closed by now.
                stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, size)

    def end_batch() -> None:
        nonlocal timer
        timer = None
        wake_for(1)

    try:
        async for chunk in response.content.iter_any():
            if not timer and response.connection and (seconds := interval()):
                wake_for(FULL_BATCH_BYTES)
                timer = loop.call_later(seconds, end_batch)
            yield chunk
    finally:
        if timer:  # The connection is used again.
            timer.cancel()
            end_batch()
