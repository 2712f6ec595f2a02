"""RQ for the tests: rq_jobs.py PORT fill|work|count|pause|resume."""

import json
import sys
import time
from datetime import timedelta

from redis import Redis
from rq import Queue, SimpleWorker, suspension

port, action = sys.argv[1:]
redis = Redis("127.0.0.1", int(port))
queue = Queue("mail", connection=redis, default_timeout=3000)


def hold():
    while not redis.exists("release"):
        time.sleep(0.2)


if action == "fill":
    for number in range(5):
        queue.enqueue("__main__.hold", at_front=number == 4)
    for seconds in (1, 3000):
        queue.enqueue_in(timedelta(seconds=seconds), "__main__.hold")
elif action == "work":
    for job_id in queue.scheduled_job_registry.get_jobs_to_schedule():
        queue.scheduled_job_registry.requeue(job_id)
    SimpleWorker([queue], connection=redis).work()
elif action == "count":
    due = len(queue.scheduled_job_registry.get_jobs_to_schedule())
    oldest = min((job.enqueued_at.timestamp() for job in queue.jobs), default=None)
    print(json.dumps({"waiting": queue.count + due, "running": queue.started_job_registry.count, "oldest": oldest}))
else:
    {"pause": suspension.suspend, "resume": suspension.resume}[action](redis)
