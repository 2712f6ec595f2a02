// graphile_jobs.cjs URL
// Leaves the jobs that libraries.rs expects.
const { EventEmitter, once } = require("node:events");
const { run } = require("graphile-worker");

async function main() {
  const progress = new EventEmitter();
  const mail = async ({ outcome }) => {
    if (outcome === "fail") {
      throw new Error("the last attempt fails");
    }
    if (outcome === "hold") {
      progress.emit("held");
      await once(progress, "never");
    }
  };
  const runner = await run({ connectionString: process.argv[2], concurrency: 2, taskList: { mail } });
  const addAndWait = (payload, emitter, event) =>
    Promise.all([once(emitter, event), runner.addJob("mail", payload, { maxAttempts: 1 })]);

  await addAndWait({ outcome: "succeed" }, runner.events, "job:complete");
  await addAndWait({ outcome: "fail" }, runner.events, "job:complete");
  await addAndWait({ outcome: "hold" }, progress, "held");
  await addAndWait({ outcome: "hold" }, progress, "held");

  await runner.addJob("mail", {});
  await runner.addJob("mail", {}, { queueName: "one-at-a-time" });
  await runner.addJob("mail", {}, { runAt: new Date(Date.now() - 600_000) });
  await runner.addJob("mail", {}, { runAt: new Date(Date.now() + 3_600_000) });
  await runner.addJob("other", {});
  process.exit(0);
}

main();
