// BullMQ and Bull for the tests: bullmq_jobs.cjs PORT ACTION. PACKAGE names the version.

const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");
const library = require(process.env.PACKAGE);

const [port, action] = process.argv.slice(2);
const connection = { host: "127.0.0.1", port: Number(port) };
const prefix = process.env.PREFIX ?? "bull";
const isBull = process.env.PACKAGE === "bull";
const metrics = { maxDataPoints: 10 };
const queue = isBull
  ? new library("mail", { redis: connection, prefix, metrics })
  : new library.Queue("mail", { connection, prefix });

const takeNextJob = (name) => new library.Worker(name, null, { connection, prefix }).getNextJob("token");

// Lets a second pass, then runs `release`, and prints between which times it did.
async function releaseLater(release) {
  await sleep(1000);
  const from = Date.now() / 1000;
  await release();
  console.log(JSON.stringify([from, Date.now() / 1000]));
}

const actions = {
  async fill() {
    for (const options of [{ delay: 3e6 }, { priority: 7 }, { priority: 2 }, {}, {}, { lifo: true }, { delay: 500 }]) {
      await queue.add("hold", {}, options);
    }
  },
  work() {
    const redis = new Redis(connection);
    const hold = async () => {
      while (!(await redis.exists("release"))) await sleep(200);
    };
    if (isBull) return queue.process("hold", 2, hold);
    return new library.Worker("mail", hold, { connection, prefix, metrics, concurrency: 2, autorun: false }).run();
  },
  async count() {
    const ready = await queue.getJobs(isBull ? ["waiting"] : ["waiting", "prioritized"]);
    const readyAt = (job) => job.timestamp + (job.opts.delay ?? 0);
    const due = (await queue.getDelayed()).filter((job) => readyAt(job) <= Date.now());
    const times = [...ready, ...due].filter(Boolean).map((job) => readyAt(job) / 1000);
    console.log(
      JSON.stringify({ waiting: times.length, running: await queue.getActiveCount(), oldest: Math.min(...times) }),
    );
  },
  async promote() {
    const job = await queue.add("hold", {}, { delay: 3.6e6 });
    await releaseLater(() => job.promote());
  },
  async changeDelay() {
    await queue.add("hold", {});
    const job = await queue.add("hold", {}, { delay: 3.6e6 });
    await releaseLater(async () => {
      await job.changeDelay(0);
      await sleep(50);
      // This lists the due job, and takes the other.
      await takeNextJob("mail");
    });
  },
  async flow() {
    const children = [{ name: "part", queueName: "parts" }];
    await new library.FlowProducer({ connection, prefix }).add({ name: "hold", queueName: "mail", children });
    const child = await takeNextJob("parts");
    await releaseLater(() => child.moveToCompleted("done", "token", false));
  },
  async limit() {
    await queue.setGlobalConcurrency(2);
    await queue.addBulk(Array.from({ length: 502 }, () => ({ name: "hold", data: {} })));
    await takeNextJob("mail");
    await takeNextJob("mail");
  },
  pause: () => queue.pause(),
  resume: () => queue.resume(),
};

actions[action]().then(() => process.exit());
