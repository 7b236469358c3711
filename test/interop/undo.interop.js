// What Kafka serves after an undo from a backup that has lost files, and after one that was refused.
import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { changeWithBackup, LOSSES } from "../support/backups.js";
import { ksegExits } from "../support/cli.js";
import { copyFixture, manifest } from "../support/fixtures.js";
import { recordsOf } from "../support/logs.js";
import { LOADERS, loadPartition } from "./support/library.js";
import { LATEST } from "./support/releases.js";

const { now } = manifest("kafka-4.4.0");
const load = (version, logs, partition) => loadPartition(version, path.join(logs, partition), { now });

for (const version of LOADERS) {
  for (const [what, { change, harm }] of Object.entries(LOSSES)) {
    test(`Kafka ${version} serves the original at both isolation levels after an undo with ${what}`, async (t) => {
      const { logs, backup } = await changeWithBackup(t, ...change);
      harm(path.join(backup, "payments-0"));
      await ksegExits(0, ["undo", backup, "--execute"]);
      const original = await load(version, copyFixture(t, "kafka-4.4.0"), "payments-0");
      assert.deepEqual(await load(version, logs, "payments-0"), original);
    });
  }

  test(`undo goes ahead after Kafka ${version} has loaded the compacted log`, async (t) => {
    const { logs, backup } = await changeWithBackup(t, "compact", "--topic", "payments");
    await load(version, logs, "payments-0");
    await ksegExits(0, ["undo", backup, "--execute"]);
    const original = await load(version, copyFixture(t, "kafka-4.4.0"), "payments-0");
    assert.deepEqual(await load(version, logs, "payments-0"), original);
  });
}

test("a record that was erased after compact is not served again, whatever undo is asked", async (t) => {
  const { logs, backup } = await changeWithBackup(t, "compact", "--topic", "accounts");
  const [erased, ...others] = recordsOf(path.join(logs, "accounts-0")).map(({ offset }) => offset);
  await ksegExits(0, ["erase", path.join(logs, "accounts-0"), "--offset", erased, "--execute"]);
  await ksegExits(3, ["undo", backup, "--execute"]);
  assert.deepEqual(
    (await load(LATEST, logs, "accounts-0")).uncommitted.map(({ offset }) => offset),
    others,
  );
});
