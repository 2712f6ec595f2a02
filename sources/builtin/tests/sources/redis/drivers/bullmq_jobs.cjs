// BullMQ and Bull for the tests: bullmq_jobs.cjs PORT fill|work|count|pause|resume. PACKAGE names the version.

const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");
const library = require(process.env.PACKAGE);

const [port, action] = process.argv.slice(2);
const connection = { host: "127.0.0.1", port: Number(port) };
const prefix = process.env.PREFIX ?? "bull";
const isBull = process.env.PACKAGE === "bull";
const queue = isBull
  ? new library("mail", { redis: connection, prefix })
  : new library.Queue("mail", { connection, prefix });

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
    return new library.Worker("mail", hold, { connection, prefix, concurrency: 2, autorun: false }).run();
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
  pause: () => queue.pause(),
  resume: () => queue.resume(),
};

actions[action]().then(() => process.exit());
