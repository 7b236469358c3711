// kseg and a broker exclude each other through the log directory's .lock.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { copyFixture, manifest } from "../support/fixtures.js";
import { startBroker, startBrokerOnFixture } from "./support/broker.js";
import { KSEG, kseg } from "./support/kseg.js";
import { scan, writeLog } from "./support/library.js";

const WRITES = [
  ["compact", "accounts-0", "--config", "cleanup.policy=compact", "--high-watermark", "end"],
  ["retain", "orders-0", "--retention-ms", 1, "--high-watermark", "end"],
  ["recompress", "orders-0", "--codec", "gzip"],
];

/** Starts a job that takes a while, and freezes it at its first new file. */
async function freezeMidway(t, directory) {
  const value = randomBytes(250_000).toString("hex");
  const batch = { records: [{ value, timestamp: Date.now() }] };
  await writeLog(directory, { steps: Array(40).fill(batch) });

  const watcher = fs.watch(directory);
  const job = spawn(process.execPath, [KSEG, "recompress", directory, "--codec", "gzip", "--execute"], {
    stdio: "ignore",
  });
  t.after(() => job.kill("SIGKILL"));
  const exited = once(job, "exit");
  await Promise.race([once(watcher, "change"), exited]);
  watcher.close();
  assert.ok(job.kill("SIGSTOP"), "kseg ended before it could be frozen");
  return () => {
    job.kill("SIGCONT");
    return exited;
  };
}

for (const fixture of ["kafka-2.1.1", "kafka-4.4.0"]) {
  test(`under a running broker, ${fixture} is read but not written`, async (t) => {
    const logs = copyFixture(t, fixture);
    const output = path.join(path.dirname(logs), "output");
    const broker = await startBrokerOnFixture(t, fixture, logs);
    for (const [command, partition, ...flags] of WRITES) {
      const directory = path.join(logs, partition);
      const before = (await scan(directory)).segments;
      for (const destination of [["--execute"], ["--output", output]]) {
        const { stdout, stderr } = kseg([command, directory, ...flags, ...destination], 3);
        assert.match(stdout + stderr, /broker/);
      }
      assert.deepEqual((await scan(directory)).segments, before);
      kseg(["verify", directory, "--deep"]);
    }

    // A crash leaves the file behind, but not the lock.
    await broker.kill();
    assert.ok(fs.existsSync(path.join(logs, ".lock")));
    for (const [command, partition, ...flags] of WRITES)
      kseg([command, path.join(logs, partition), ...flags, "--execute"]);
  });

  test(`while kseg writes, the broker of ${fixture} cannot start`, async (t) => {
    const logs = copyFixture(t, fixture);
    const directory = path.join(logs, "bulk-0");
    const resume = await freezeMidway(t, directory);
    await assert.rejects(startBroker(t, manifest(fixture).version, logs), /Failed to acquire lock/);
    assert.deepEqual(await resume(), [0, null]);
    assert.deepEqual(
      (await scan(directory)).batches.map((batch) => batch.codec),
      Array(40).fill("gzip"),
    );
  });
}
