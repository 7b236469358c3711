import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { contractOf, dumpJson } from "../support/cli.js";
import { copyFixture } from "../support/fixtures.js";
import { scratchDirectory } from "../support/logs.js";
import { eventually, startBrokerOnFixture } from "./support/broker.js";
import { consume, createTopics, openProducer, produce } from "./support/clients.js";
import { clean, loadPartition, writeLog } from "./support/library.js";
import { RandomLog } from "./support/random-log.js";
import { LATEST } from "./support/releases.js";

const DAY_MS = 86_400_000;

const dumpAt = async (directory, level) => (await dumpJson([directory, "--isolation", level])).map(contractOf);

test("both isolation levels equal Kafka's on random logs, cleaned or not", async (t) => {
  const now = Date.now();
  let withheld = 0;
  for (let seed = 1; seed <= 40; seed++) {
    const directory = path.join(scratchDirectory(t), "random-0");
    const { steps, logStartOffset } = new RandomLog(seed).continue(80, now - 2 * DAY_MS, now - DAY_MS);
    await writeLog(directory, { steps, logStartOffset, now });
    if (seed % 2 === 0) await clean(directory, { now });
    if (seed % 4 === 0) await clean(directory, { now: now + 2 * DAY_MS });
    const ours = {
      committed: await dumpAt(directory, "read_committed"),
      uncommitted: await dumpAt(directory, "read_uncommitted"),
    };
    const { committed, uncommitted } = await loadPartition(LATEST, directory, { now });
    assert.deepEqual(ours, { committed, uncommitted }, `seed ${seed}`);
    withheld += uncommitted.length - committed.length;
  }
  assert.ok(withheld > 0);
});

test("beside a running broker", async (t) => {
  const fixture = "kafka-4.4.0";
  const logs = copyFixture(t, fixture);
  const broker = await startBrokerOnFixture(t, fixture, logs);
  await createTopics(broker, [
    { name: "copy", partitions: 1, config: { "retention.ms": "-1" } },
    { name: "live", partitions: 1, config: {} },
  ]);

  await t.test("JSON is lossless: produced again, it gives the same records", async () => {
    const sources = ["orders-0", "orders-1", "accounts-0", "__consumer_offsets-0"];
    const contents = ({ key, value, headers, timestamp }) => ({ key, value, headers, timestamp });
    const originals = [];
    for (const name of sources) {
      originals.push(...(await consume(broker, name)));
      await produce(broker, "copy-0", (await dumpJson([path.join(logs, name), "--records"])).map(contents));
    }
    assert.ok(originals.some(({ value }) => value?.base64) && originals.some(({ key }) => key === ""));
    assert.deepEqual((await consume(broker, "copy-0")).map(contents), originals.map(contents));
  });

  await t.test("read_committed equals a consumer while a transaction is open, and once it ends", async () => {
    const assertSame = async (name) =>
      assert.deepEqual(
        await dumpAt(path.join(logs, name), "read_committed"),
        await consume(broker, name, "read_committed"),
      );
    await assertSame("trimmed-0");
    const producer = await openProducer(broker, { "transactional.id": "live" });
    for (const end of ["commit", "abort", "commit"]) {
      await producer.begin();
      await producer.send("live-0", [{ key: "k", value: end }]);
      await produce(broker, "live-0", [{ key: "k", value: "plain" }]);
      await assertSame("live-0");
      await producer[end]();
    }
    await producer.close();
    const values = async () => (await consume(broker, "live-0", "read_committed")).map(({ value }) => value).join();
    await eventually("the last marker", async () => (await values()) === "commit,plain,plain,commit,plain");
    await assertSame("live-0");
  });
});
