"""Ctrl-C can come at any moment of a blocking call."""

import asyncio
import threading
from unittest import mock

import pytest

from tickwarden.kube.blocking import BackgroundLoop


def test_a_request_is_cancelled_if_ctrl_c_comes_while_it_is_handed_to_the_loop():
    loop, began, ended = BackgroundLoop(mock.AsyncMock()), threading.Event(), threading.Event()
    hand_over, caller = loop._loop.call_soon_threadsafe, threading.current_thread()

    async def request():
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            ended.set()

    def interrupted(*arguments, **named):
        is_first = threading.current_thread() is caller and not began.is_set()
        hand_over(*arguments, **named)
        if is_first:
            began.wait(30)
            raise KeyboardInterrupt

    with (
        mock.patch.object(loop._loop, "call_soon_threadsafe", interrupted),
        pytest.raises(KeyboardInterrupt),
    ):
        loop.run(request())

    assert ended.wait(30)
