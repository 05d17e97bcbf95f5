"""Let the exchanges that arrive together share one commit, since waiting for the disk can outlast all else."""

import asyncio

from trackdown.aisysproj.wire import Reply, Request
from trackdown.arena.referee import Referee


class GroupCommit:
    """Nothing waits for company: a group is whatever arrived while the last one was being written.

    It all runs on the event loop, because an exchange takes less time than handing it to a thread would.
    """

    def __init__(self, referee: Referee) -> None:
        self._referee = referee
        self._waiting: dict[asyncio.Future[Reply], tuple[str, Request]] = {}

    async def exchange(self, place: str, request: Request) -> Reply:
        """The reply to a request, once all that it changed is on the disk."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._commit)
        reply: asyncio.Future[Reply] = loop.create_future()
        self._waiting[reply] = place, request
        return await reply

    def _commit(self) -> None:
        group = {reply: asked for reply, asked in self._waiting.items() if not reply.cancelled()}
        self._waiting = {}
        try:
            answers = self._referee.exchange_all(list(group.values()))
        except Exception as error:
            answers = [error] * len(group)
        for reply, answer in zip(group, answers, strict=True):
            if isinstance(answer, Exception):
                reply.set_exception(answer)
            else:
                reply.set_result(answer)
