// The judges agree with each other on untouched fixtures, and notice damage: else their verdicts on kseg mean nothing.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { copyFixture, expectedCommitted, expectedRecords, FIXTURES, manifest } from "../support/fixtures.js";
import { startBrokerOnFixture } from "./support/broker.js";
import { consume } from "./support/clients.js";
import { LOADERS, loadLogDirectory, loadPartition } from "./support/library.js";
import { dumpLogSegments } from "./support/releases.js";

for (const version of LOADERS) {
  test(`the loader of ${version} reads every fixture as expected`, async (t) => {
    for (const fixture of FIXTURES) {
      const { now, partitions } = manifest(fixture);
      const loaded = await loadLogDirectory(version, copyFixture(t, fixture), { now });
      for (const [name, { passes, ...offsets }] of Object.entries(partitions)) {
        if (name === "__cluster_metadata-0") continue;
        const uncommitted = expectedRecords(fixture, name).filter(({ offset }) => offset >= offsets.logStartOffset);
        const expected = { ...offsets, uncommitted, committed: expectedCommitted(fixture, name) };
        assert.deepEqual(loaded[name], expected, `${fixture} ${name}`);
      }
    }
  });

  test(`the loader of ${version} notices a flipped bit, a lost transaction index and a foreign directory`, async (t) => {
    const fixture = "kafka-4.4.0";
    const logs = copyFixture(t, fixture);
    const segment = path.join(logs, "orders-0", "00000000000000000000.log");
    fs.writeFileSync(
      segment,
      fs.readFileSync(segment).map((byte, position) => (position === 70 ? byte ^ 1 : byte)),
    );
    await assert.rejects(loadPartition(version, path.dirname(segment)), /corrupt/);

    const payments = path.join(logs, "payments-0");
    for (const name of fs.readdirSync(payments)) if (name.endsWith(".txnindex")) fs.rmSync(path.join(payments, name));
    const { committed } = await loadPartition(version, payments);
    assert.ok(committed.length > expectedCommitted(fixture, "payments-0").length);

    const other = copyFixture(t, fixture);
    fs.mkdirSync(path.join(other, "lost+found"));
    await assert.rejects(loadLogDirectory(version, other), /not in the form of topic-partition/);
  });
}

test("a broker recovers the killed fixture, and a consumer reads what the loaders do", async (t) => {
  const fixture = "kafka-4.4.0-killed";
  const broker = await startBrokerOnFixture(t, fixture, copyFixture(t, fixture));
  assert.deepEqual(await consume(broker, "payments-0"), expectedRecords(fixture, "payments-0"));
  assert.deepEqual(await consume(broker, "payments-0", "read_committed"), expectedCommitted(fixture, "payments-0"));
});

test("DumpLogSegments runs", (t) => {
  const segment = path.join(copyFixture(t, "kafka-4.4.0"), "orders-0", "00000000000000000000.log");
  assert.match(dumpLogSegments(["--files", segment]).stdout, /^baseOffset: 0 .* isvalid: true$/m);
});
