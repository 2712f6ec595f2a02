// BullMQ on the queue mail: bullmq_worker.cjs PORT send SCHEDULE, or PORT work START_SECONDS.
// A schedule is a JSON list of [when to send, how long the job takes], in seconds.
// Each job writes how long it has waited to the hash waits, under its place in the schedule.

const { readFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Queue, Worker } = require("bullmq5");
const Redis = require("ioredis");

const [port, action, argument] = process.argv.slice(2);
const connection = { host: "127.0.0.1", port: Number(port) };

async function send() {
  const queue = new Queue("mail", { connection, defaultJobOptions: { removeOnComplete: true } });
  const began = Date.now();
  const sent = [];
  for (const [index, [at, seconds]] of JSON.parse(readFileSync(argument, "utf8")).entries()) {
    const early = began + at * 1000 - Date.now();
    if (early > 0) await sleep(early);
    // To wait for each reply would lower the load on a slow machine.
    sent.push(queue.add("letter", { index, seconds }));
  }
  await Promise.all(sent);
  await queue.close();
}

async function work() {
  await sleep(Math.max(0, (Number(argument) - process.uptime()) * 1000));
  const redis = new Redis(connection);
  const run = async (job) => {
    await redis.hset("waits", job.data.index, (Date.now() - job.timestamp) / 1000);
    await sleep(job.data.seconds * 1000);
  };
  const worker = new Worker("mail", run, { connection, concurrency: 4 });
  process.on("SIGTERM", () => worker.close().then(() => process.exit()));
  await worker.waitUntilReady();
  console.log("the worker is ready");
}

({ send, work })[action]();
