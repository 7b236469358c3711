import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import fc from "fast-check";
import { compact } from "#src/index.js";
import { filesOf, marker, recordsOf, scratchDirectory, writePartition } from "../support/logs.js";

/** What survives a pass that purges tombstones. Each record knows whether its transaction was aborted. */
function model(records, { logStart, cleanedBelow }) {
  const latest = new Map();
  for (const { key, offset, isAborted } of records) {
    if (!isAborted && offset >= logStart && offset < cleanedBelow) latest.set(key, offset);
  }
  const survives = ({ key, value, offset, isAborted }) =>
    offset >= cleanedBelow || (!isAborted && key !== null && value !== null && offset >= (latest.get(key) ?? 0));
  return records.filter(survives).map(({ offset }) => offset);
}

const record = fc.record({
  key: fc.constantFrom("a", "b", "c", "", "a longer key", "a longer kez", null),
  value: fc.option(fc.string({ maxLength: 8 }), { freq: 4 }),
});
const event = fc.record({
  records: fc.array(record, { minLength: 1, maxLength: 5 }),
  codec: fc.constantFrom("none", "gzip", "snappy", "lz4", "zstd"),
  producerId: fc.constantFrom(-1n, 1n, 2n),
  thenEnd: fc.constantFrom(undefined, "COMMIT", "ABORT"),
  thenRoll: fc.boolean(),
});

/** Turns events into segments, and says which records there are and where the cleanable segments end. */
function unfold(events) {
  const segments = [[]];
  const bases = [0];
  const records = [];
  const open = new Map();
  let offset = 0;
  for (const { records: fields, codec, producerId, thenEnd, thenRoll } of events) {
    const isTransactional = producerId >= 0n;
    segments.at(-1).push({ records: fields, codec, producerId, isTransactional, producerEpoch: 0, baseSequence: 0 });
    const added = fields.map((field) => ({ ...field, offset: offset++ }));
    records.push(...added);
    if (isTransactional) open.set(producerId, [...(open.get(producerId) ?? []), ...added]);
    if (isTransactional && thenEnd) {
      segments.at(-1).push(marker(thenEnd, producerId));
      offset++;
      for (const member of open.get(producerId)) member.isAborted = thenEnd === "ABORT";
      open.delete(producerId);
    }
    if (thenRoll) {
      segments.push([]);
      bases.push(offset);
    }
  }
  const lastStable = Math.min(offset, ...Array.from(open.values(), (members) => members[0].offset));
  return { segments, records, end: offset, lastCleanableBase: bases.findLast((base) => base <= lastStable) };
}

test("compaction agrees with a model, and a second pass finds no more records to remove", async (t) => {
  const root = scratchDirectory(t);
  const property = fc.asyncProperty(
    fc.array(event, { maxLength: 25, size: "max" }),
    fc.nat(6),
    async (events, wantedStart) => {
      const { segments, records, end, lastCleanableBase } = unfold(events);
      const logs = fs.mkdtempSync(path.join(root, "logs-"));
      const directory = writePartition(path.join(logs, "t-0"), segments);
      const logStart = Math.min(wantedStart, end);
      fs.writeFileSync(path.join(logs, "log-start-offset-checkpoint"), `0\n1\nt 0 ${logStart}\n`);
      const original = recordsOf(directory);
      const active = fs.readFileSync(filesOf(directory).at(-1));
      const expected = model(records, { logStart, cleanedBelow: lastCleanableBase > logStart ? lastCleanableBase : 0 });
      for (let pass = 0; pass < 2; pass++) {
        const options = {
          execute: true,
          tombstones: "purge",
          highWatermark: "end",
          config: { "cleanup.policy": "compact" },
        };
        const [{ reason }] = (await compact(directory, options)).partitions;
        assert.equal(reason, undefined);
        assert.deepEqual(
          recordsOf(directory),
          original.filter(({ offset }) => expected.includes(offset)),
        );
      }
      assert.deepEqual(fs.readFileSync(filesOf(directory).at(-1)), active);
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 60 });
});
