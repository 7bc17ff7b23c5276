"""Runs the client's coroutines for callers that block: the command line and dashboard threads."""

import asyncio
import concurrent.futures
import threading
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

_CLOSE_TIMEOUT = 1.0


class BackgroundLoop:
    """An event loop in a thread of its own. Any other thread may use it.

    It calls `close` and stops when it is no longer referenced, or when the program exits.
    """

    def __init__(self, close: Callable[[], Awaitable[None]]) -> None:
        self._loop, stop = asyncio.new_event_loop(), asyncio.Event()
        thread = threading.Thread(target=_serve, args=(self._loop, stop, close), daemon=True)
        thread.start()
        weakref.finalize(self, _stop, self._loop, stop, thread)

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        # The loop submits it, because Ctrl-C can come before `_submit` has returned its future.
        submitted = concurrent.futures.Future[concurrent.futures.Future[T]]()
        try:
            self._loop.call_soon_threadsafe(lambda: submitted.set_result(self._submit(coroutine)))
            return submitted.result().result()
        finally:  # After Ctrl-C, the request must not continue in the background.
            submitted.add_done_callback(lambda done: done.result().cancel())

    def iterate(self, source: AsyncGenerator[T]) -> Iterator[T]:
        """Reads only as fast as the caller does. The items may not be None."""

        async def read() -> T | None:
            return await anext(source, None)

        async def close() -> None:
            await source.aclose()

        try:
            while (item := self.run(read())) is not None:
                yield item
        except GeneratorExit:  # The caller stopped early. An error or a cancel closes it already.
            if not self._loop.is_closed():  # The garbage collector may have stopped it first.
                self._submit(close())
            raise

    def _submit(self, coroutine: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)


def _serve(
    loop: asyncio.AbstractEventLoop, stop: asyncio.Event, close: Callable[[], Awaitable[None]]
) -> None:
    loop.run_until_complete(stop.wait())
    if cancelled := [task for task in asyncio.all_tasks(loop) if task.cancelling()]:
        loop.run_until_complete(asyncio.wait(cancelled, timeout=_CLOSE_TIMEOUT / 2))
    loop.run_until_complete(close())
    # At exit, daemon threads may still call `run`. With the loop left open they block quietly.
    if threading.main_thread().is_alive():
        loop.close()


def _stop(loop: asyncio.AbstractEventLoop, stop: asyncio.Event, thread: threading.Thread) -> None:
    loop.call_soon_threadsafe(stop.set)
    if thread is not threading.current_thread():  # The garbage collector runs in any thread.
        thread.join(_CLOSE_TIMEOUT)
