"""Leaves the jobs that libraries.rs expects in the database at the URL that it is given."""

import asyncio
import os
import sys
from datetime import UTC, datetime, timedelta

from oban import Job, Oban, worker
from oban.schema import install

started: asyncio.Queue[None] = asyncio.Queue()


@worker(queue="mail")
class Mail:
    async def process(self, job: Job) -> None:
        if job.args["holds"]:
            started.put_nowait(None)
            await asyncio.sleep(3600)


async def main(url: str) -> None:
    pool = await Oban.create_pool(url)
    await install(pool)
    oban = Oban(pool=pool, queues={"mail": 2})

    async def enqueue(queue: str, holds: bool = True, minutes: int = 0) -> None:
        due = datetime.now(UTC) + timedelta(minutes=minutes)
        await oban.enqueue(Job(f"{Mail.__module__}.Mail", queue=queue, args={"holds": holds}, scheduled_at=due))

    for holds in (False, True, True):
        await enqueue("mail", holds)
    await oban.start()
    await started.get()
    await started.get()
    while True:
        finished = await oban.get_job(1)
        if finished and finished.state == "completed":
            break
        await asyncio.sleep(0.05)

    for minutes in (0, 0, -10, 60):
        await enqueue("mail", minutes=minutes)
    await enqueue("other")
    # An orderly end would wait for the two jobs that run.
    os._exit(0)


asyncio.run(main(sys.argv[1]))
