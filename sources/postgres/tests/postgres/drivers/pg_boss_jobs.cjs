// pg_boss_jobs.cjs PACKAGE URL
// Leaves the jobs that libraries.rs expects.
const [packageName, url] = process.argv.slice(2);
const library = require(packageName);

async function main() {
  const PgBoss = library.PgBoss ?? library;
  const boss = new PgBoss({ connectionString: url, supervise: false, schedule: false });
  await boss.start();
  for (const queue of ["mail", "paused", "idle", "other"]) {
    await boss.createQueue(queue);
  }
  const start = async (queue) => {
    await boss.send(queue, {}, { retryLimit: 1 });
    const [job] = await boss.fetch(queue);
    return job.id;
  };

  await boss.complete("mail", await start("mail"));
  await start("mail");
  await start("mail");
  await start("paused");
  await boss.fail("mail", await start("mail"));

  await boss.send("mail", {});
  await boss.send("mail", {}, { startAfter: new Date(Date.now() - 600_000) });
  await boss.send("mail", {}, { startAfter: 3600 });
  await boss.send("paused", {});
  await boss.send("other", {});
  if (packageName !== "pg-boss10") {
    await boss.flow([
      { ref: "parent", name: "other" },
      { ref: "child", name: "mail", dependsOn: ["parent"] },
    ]);
    await boss.pauseQueue("paused");
  }
  process.exit(0);
}

main();
