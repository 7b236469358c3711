import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { compact, recompress, verify } from "#src/index.js";
import { nodeDisk } from "#src/io/node-disk.js";
import { ksegExits } from "../support/cli.js";
import { copyFixture, manifest, passTime } from "../support/fixtures.js";
import { filesOf, flipBit, recordsOf, scratchDirectory, treeOf, writePartition } from "../support/logs.js";
import { seededRandom } from "../support/random.js";
import { warmWorkers } from "./tasks.js";

const DIVIDED = { threads: 3, strideBytes: 300 };
const contentsOf = (logs) => Object.entries(treeOf(logs)).filter(([name]) => /\.(log|\w*index)$/.test(name));

for (const name of ["kafka-2.1.1", "kafka-4.4.0"]) {
  test(`${name}: compaction and recompression write the same bytes on one thread and on three`, async (t) => {
    const run = async (division) => {
      const logs = copyFixture(t, name);
      const details = [];
      const topics = ["payments", "cleaned", "upgraded", "trimmed"];
      for (const pass of [1, 2, 3]) {
        await warmWorkers(2);
        const options = { ...division, execute: true, topics, config: { "cleanup.policy": "compact" } };
        const { partitions } = await compact(logs, { ...options, now: BigInt(passTime(manifest(name).now, pass)) });
        details.push(...partitions.map((partition) => partition.details ?? assert.fail(partition.reason.problem)));
      }
      await recompress(logs, { ...division, execute: true, codec: "snappy", topics: [...topics, "orders"] });
      return [details, contentsOf(logs)];
    };
    assert.deepEqual(await run(DIVIDED), await run({ threads: 1 }));
  });
}

test("verify finds the same, and dump-log prints the same", async (t) => {
  const logs = copyFixture(t, "kafka-4.4.0");
  const files = filesOf(path.join(logs, "payments-0"));
  flipBit(files[0], 70);
  flipBit(files[1], 10);
  await warmWorkers(2);
  const found = await verify(logs, { deep: true, threads: 3 });
  assert.ok(found.counts.error + found.counts.warning >= 2);
  assert.deepEqual(found, await verify(logs, { deep: true, threads: 1 }));

  const dump = (environment) => ksegExits(1, ["dump-log", "--print-data-log", "--files", files.join()], environment);
  assert.deepEqual(await dump({ division: DIVIDED }), await dump({ division: { threads: 1 } }));
});

test("offsets out of order are met also where two ranges join", async (t) => {
  const directory = writePartition(scratchDirectory(t), [
    [{ records: [{ key: "a" }, { key: "b" }] }, { baseOffset: 1, records: [{ key: "c" }] }],
    [],
  ]);
  for (const operation of [compact, recompress]) {
    const [{ reason }] = (await operation(directory, { codec: "gzip", strideBytes: 50 })).partitions;
    assert.deepEqual([reason.problem, reason.position], ["the batch has offset 1, but 2 or higher was expected", 77]);
  }
});

test("keys beyond the memory go through the scratch directory, with the same result", async (t) => {
  const random = seededRandom(5);
  // Enough keys that buckets overflow too, and some that are longer than a bucket's buffer.
  const keyOf = (n) => (n % 4000 === 0 ? String(n).repeat(20_000) : `key ${n}`);
  const record = () => ({ key: keyOf(random.below(9000)), value: random.chance(0.1) ? null : "v" });
  const segments = Array.from({ length: 3 }, () =>
    Array.from({ length: 60 }, () => ({ records: Array.from({ length: 100 }, record) })),
  );
  const run = async (options) => {
    const logs = scratchDirectory(t);
    const directory = writePartition(path.join(logs, "t-0"), [...segments, []]);
    fs.writeFileSync(path.join(logs, "log-start-offset-checkpoint"), "0\n1\nt 0 2050\n");
    const [report] = (await compact(directory, { ...options, execute: true, highWatermark: "end", now: 1n }))
      .partitions;
    return [report.details ?? report.reason.code, recordsOf(directory)];
  };
  const scratch = scratchDirectory(t);
  const inMemory = await run({});
  assert.ok(inMemory[0].removed.superseded > 5000);
  assert.deepEqual(await run({ memoryBytes: 1, scratch }), inMemory);
  assert.deepEqual(fs.readdirSync(scratch), []);

  // That it did spill shows when it cannot.
  const disk = {
    ...nodeDisk,
    create: (file, owner) => nodeDisk.create(file.startsWith(scratch) ? path.join(file, "x") : file, owner),
  };
  assert.equal((await run({ memoryBytes: 1, scratch, disk }))[0], "not-found");
});
