"""Celery on the queue mail, with its default pool and prefetching. The arguments are those of bullmq_worker.cjs."""

import json
import sys
import time
from pathlib import Path

# Importing is a part of the start-up.
LAUNCHED = time.monotonic()

from celery import Celery, signals
from redis import Redis

port, action, argument = sys.argv[1:]
app = Celery(broker=f"redis://127.0.0.1:{port}")
app.conf.update(task_default_queue="mail", worker_redirect_stdouts=False)
redis = Redis("127.0.0.1", int(port))


@app.task(name="letter")
def letter(index: int, sent: float, seconds: float) -> None:
    redis.hset("waits", str(index), str(time.time() - sent))
    time.sleep(seconds)


@signals.worker_ready.connect
def announce(**_: object) -> None:
    print("the worker is ready", flush=True)


def sleep_until(moment: float) -> None:
    time.sleep(max(0, moment - time.monotonic()))


if action == "send":
    began = time.monotonic()
    for index, (at, seconds) in enumerate(json.loads(Path(argument).read_text())):
        sleep_until(began + at)
        letter.delay(index, time.time(), seconds)
else:
    sleep_until(LAUNCHED + float(argument))
    app.worker_main(["worker", "--concurrency=4", "--without-mingle", "--without-gossip", "--without-heartbeat"])
