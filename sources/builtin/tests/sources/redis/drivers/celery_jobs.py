"""Celery for the tests: celery_jobs.py PORT fill|work|count. With PREFIX set, no option has its default."""

import json
import os
import sys
import time

from celery import Celery
from kombu import Exchange, Queue
from redis import Redis

port, action = sys.argv[1:]
app = Celery(broker=f"redis://127.0.0.1:{port}")
app.conf.update(task_acks_late=True, worker_prefetch_multiplier=2, task_default_queue="mail")
route = {}
if prefix := os.environ.get("PREFIX"):
    app.conf.broker_transport_options = {
        "global_keyprefix": prefix,
        "sep": ":",
        "priority_steps": list(range(10)),
        "unacked_key": "held",
    }
    app.conf.task_queues = [Queue("mail", Exchange("outbox"), routing_key="letters")]
    route = {"exchange": "outbox", "routing_key": "letters"}
elif separator := os.environ.get("SEPARATOR"):
    app.conf.broker_transport_options = {"sep": separator, "priority_steps": list(range(10))}


@app.task(name="hold")
def hold():
    while not Redis("127.0.0.1", int(port)).exists("release"):
        time.sleep(0.2)


if action == "fill":
    hold.apply_async(countdown=3000, **route)
    for priority in range(10):
        hold.apply_async(priority=priority, **route)
elif action == "work":
    app.worker_main(["worker", "--pool=threads", "--concurrency=2", "--without-mingle", "--without-gossip"])
else:
    with app.connection() as connection:
        waiting = connection.default_channel._size("mail")
    workers = app.control.inspect(limit=1)
    held = [
        task for reply in (workers.active(), workers.reserved()) for tasks in (reply or {}).values() for task in tasks
    ]
    print(json.dumps({"waiting": waiting, "running": len({task["id"] for task in held})}))
