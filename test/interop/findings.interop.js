// What verify's catalogue says that a broker does with each fault, held against Kafka 4.4.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { lookup, verify } from "#src/index.js";
import { kindOf } from "#src/inspect/verify/findings.js";
import { batchAt, FAULTS, FAULTY_FIXTURE, segmentFile, withFault } from "../support/faults.js";
import { copyFixture, expectedCommitted, expectedRecords, fixturePath, manifest } from "../support/fixtures.js";
import { editFile, filesOf, recordsOf, scratchDirectory } from "../support/logs.js";
import { seededRandom } from "../support/random.js";
import { startBroker, startBrokerOnFixture } from "./support/broker.js";
import { consume, createTopics, firstFrom, openProducer, produce } from "./support/clients.js";
import { clean, LOADERS, loadPartition, recover, retain, writeLog } from "./support/library.js";
import { RandomLog } from "./support/random-log.js";
import { LATEST } from "./support/releases.js";

const { now, partitions } = manifest(FAULTY_FIXTURE);
const PRISTINE = fixturePath(FAULTY_FIXTURE, "logs");
const ORDERS = expectedRecords(FAULTY_FIXTURE, "orders-0");
const COMMITTED = expectedCommitted(FAULTY_FIXTURE, "payments-0");

const load = (logs, partition = "orders-0") => loadPartition(LATEST, path.join(logs, partition), { now });

/** The broker is gone before the test's scratch directory is removed. */
async function withBroker(t, logs, use, settings) {
  const broker = await startBrokerOnFixture(t, FAULTY_FIXTURE, logs, settings);
  try {
    return await use?.(broker);
  } finally {
    await broker.kill();
  }
}

const onBroker = (claim) => (logs, t) => withBroker(t, logs, (broker) => claim(broker, logs));

const pristineBatch = (segment, slot) => batchAt(segmentFile(PRISTINE, "orders-0", segment), slot);
const baseOf = (segment) => pristineBatch(segment, 0).baseOffset;
const without = (from, to) => ORDERS.filter(({ offset }) => offset < from || offset >= to);

const failures = (attempt) =>
  attempt.then(
    () => 0,
    () => 1,
  );
const reads = (expected) => async (logs) => assert.deepEqual((await load(logs)).uncommitted, expected);
const fails = (pattern, partition) => (logs) => assert.rejects(load(logs, partition), pattern);
const doesNotStart = (pattern) => (logs, t) => assert.rejects(withBroker(t, logs), pattern);

/** How many segments go under a limit that every record is just young enough for. */
async function expiredEarly(logs) {
  const newest = Number(
    recordsOf(path.join(PRISTINE, "orders-0"))
      .filter(({ offset }) => offset < baseOf(1))
      .at(-1).timestamp,
  );
  const options = { now, config: { "retention.ms": now - newest } };
  return (await retain(path.join(logs, "orders-0"), options)).deletedSegments;
}
const expires = (count) => async (logs) => assert.equal(await expiredEarly(logs), count);

async function showsAbortedRecords(logs) {
  assert.ok((await load(logs, "payments-0")).committed.length > COMMITTED.length);
}

async function forgetsOpenTransaction(logs) {
  const { lastStableOffset } = await load(logs, "payments-0");
  assert.ok(lastStableOffset > partitions["payments-0"].lastStableOffset);
}

const setsAside = (partition, served) =>
  onBroker(async (broker, logs) => {
    assert.deepEqual(await consume(broker, "orders-0"), served);
    assert.ok(fs.readdirSync(logs).some((name) => name.startsWith(`${partition}.`) && name.endsWith("-stray")));
  });

const CLAIMS = {
  "bad-crc": fails(/corrupt/),
  async "bad-crc/compacted"(logs) {
    const directory = path.join(logs, "accounts-0");
    await clean(directory, { now });
    assert.deepEqual((await verify(directory, { deep: true })).findings, []);
    const original = new Map(recordsOf(path.join(PRISTINE, "accounts-0")).map((record) => [record.offset, record]));
    assert.equal(
      recordsOf(directory).filter(({ offset, value }) => `${value}` !== `${original.get(offset).value}`).length,
      1,
    );
  },
  "bad-crc/recovered": reads(ORDERS.slice(0, pristineBatch(0, 5).baseOffset)),
  "bad-framing": onBroker(async (broker, logs) => {
    const lost = pristineBatch(0, 5).baseOffset;
    assert.deepEqual(await consume(broker, "orders-0"), without(lost, baseOf(1)));
    const { damage } = (await lookup(path.join(logs, "orders-0"), { offset: lost })).partitions[0];
    assert.ok(damage.nextIntactOffset < damage.nextServableOffset);
    assert.equal(await firstFrom(broker, "orders-0", damage.nextServableOffset), damage.nextServableOffset);
    assert.equal(await firstFrom(broker, "orders-0", damage.nextServableOffset - 1), baseOf(1));
  }),
  "bad-framing/at-end": doesNotStart(/CorruptRecordException/),
  "bad-framing/recovered": reads(ORDERS.slice(0, pristineBatch(0, 5).baseOffset)),
  "bad-record": fails(/InvalidRecordException/),
  async "max-timestamp-wrong"(logs) {
    await recover(path.join(logs, "orders-0"), { now });
    await reads(ORDERS)(logs);
    await expires(1)(logs);
  },
  "torn-tail": reads(ORDERS),
  "torn-tail/unrecovered": onBroker(async (broker) => {
    const [offset] = await produce(broker, "orders-0", [{ value: "unreadable" }]);
    assert.equal(offset, ORDERS.length);
    await assert.rejects(firstFrom(broker, "orders-0", offset), /corrupt/i);
  }),
  "torn-tail/flushed": reads(without(pristineBatch(0, -1).baseOffset, baseOf(1))),
  async "torn-tail/indexed"(logs) {
    const [from, to] = [1, 2].map((slot) => Number.parseInt(path.basename(segmentFile(logs, "accounts-0", slot)), 10));
    const offsets = (await load(logs, "accounts-0")).uncommitted.map(({ offset }) => offset);
    assert.ok(offsets.includes(to) && !offsets.some((offset) => offset >= from && offset < to));
  },
  "zero-tail": reads(ORDERS),
  "zero-tail/unrecovered": doesNotStart(/CorruptRecordException/),
  "zero-tail/closed": fails(/CorruptRecordException/),
  "zero-tail/recovered": reads(ORDERS.slice(0, baseOf(1))),
  "offsets-out-of-order": reads(without(pristineBatch(0, 5).baseOffset, pristineBatch(0, 6).baseOffset)),
  async "segment-overlap"(logs) {
    const atOverlap = (await load(logs)).uncommitted.filter(({ offset }) => offset === baseOf(1));
    assert.equal(atOverlap.length, 1);
    assert.notDeepEqual(atOverlap[0], ORDERS[baseOf(1)]);
  },
  async "offset-overflow"(logs) {
    FAULTS["unclean-shutdown"](logs);
    assert.equal((await load(logs)).logEndOffset, 2 ** 32 + 1);
    assert.equal(path.basename(segmentFile(logs, "orders-0", -1)), "00000000004294967296.log");
  },
  "log-missing": reads(without(baseOf(1), baseOf(2))),
  "offset-gap/between-segments": reads(without(baseOf(1), baseOf(2))),
  async "offset-gap"(logs) {
    const offsets = (await load(logs)).uncommitted.map(({ offset }) => offset);
    assert.deepEqual(offsets.slice(-2), [ORDERS.length - 1, 300]);
  },

  "index-wrong": onBroker(async (broker) => {
    const { lastOffset } = pristineBatch(0, 2);
    assert.notEqual(await firstFrom(broker, "orders-0", lastOffset).catch(String), lastOffset);
  }),
  async "index-wrong/at-end"(logs) {
    assert.notEqual((await load(logs).catch((error) => error)).logEndOffset, ORDERS.length);
  },
  "index-padded": reads(ORDERS),
  async "index-missing"(logs) {
    await reads(ORDERS)(logs);
    assert.ok(fs.existsSync(segmentFile(logs, "orders-0", 0, "index")));
  },
  "index-behind": expires(0),
  async "timeindex-wrong"(logs) {
    await load(logs);
    assert.deepEqual((await verify(logs)).findings.map(kindOf), ["timeindex-wrong"]);
  },
  "timeindex-padded": expires(1),
  "timeindex-padded/recovered": expires(0),
  "timeindex-unclosed": expires(1),
  async "timeindex-missing"(logs) {
    fs.utimesSync(segmentFile(logs, "orders-0", 0), 1000, 1000);
    await expires(1)(logs);
  },
  "txnindex-unreadable": doesNotStart(/version/),
  "txnindex-incomplete": showsAbortedRecords,
  "txnindex-wrong": showsAbortedRecords,

  "snapshot-corrupt": async (logs) => assert.deepEqual((await load(logs, "payments-0")).committed, COMMITTED),
  async "snapshot-past-end"(logs) {
    await reads(ORDERS)(logs);
    assert.deepEqual(filesOf(path.join(logs, "orders-0"), "9999.snapshot"), []);
  },
  "snapshot-wrong": forgetsOpenTransaction,
  "snapshot-missing": forgetsOpenTransaction,
  "epochs-garbled": doesNotStart(/leader-epoch-checkpoint/),
  "epochs-missing": reads(ORDERS),
  "topic-id-garbled": doesNotStart(/partition\.metadata|Exception/),
  "topic-id-missing": setsAside("orders-0", []),
  "topic-id-wrong": setsAside("orders-0", []),
  "partition-unassigned": setsAside("orders-7", ORDERS),
  "interrupted-swap": reads(ORDERS),
  "interrupted-swap/apart": reads(without(baseOf(1), baseOf(2))),
  async "leftover-file"(logs) {
    await reads(ORDERS)(logs);
    assert.deepEqual(filesOf(path.join(logs, "orders-0"), ".deleted"), []);
  },
  "bad-file-name": doesNotStart(/NumberFormatException/),
  "bad-file-name/numbered": async (logs) => assert.equal((await load(logs)).logEndOffset, 500),
  "unknown-file": reads(ORDERS),
  "metadata-snapshot-damaged": doesNotStart(/corrupt/i),
  "metadata-snapshot-missing": doesNotStart(/snapshot/i),

  "checkpoint-garbled": doesNotStart(/replication-offset-checkpoint/),
  "checkpoint-past-end": async (logs) => assert.equal((await load(logs)).logEndOffset, baseOf(-1)),
  "checkpoint-past-end/log-start": reads([]),
  async "checkpoint-past-end/cleaner"(logs) {
    await clean(path.join(logs, "accounts-0"), { now, fromCheckpoint: true });
    assert.equal(
      recordsOf(path.join(logs, "accounts-0")).length,
      expectedRecords(FAULTY_FIXTURE, "accounts-0", 1).length,
    );
  },
  "meta-properties-garbled": doesNotStart(/meta\.properties/),
  "foreign-directory": doesNotStart(/lost\+found/),
  "set-aside-directory": onBroker(async (broker) => assert.deepEqual(await consume(broker, "orders-0"), ORDERS)),
  "unclean-shutdown": reads(ORDERS),
};

for (const [kind, claim] of Object.entries(CLAIMS)) test(kind, (t) => claim(withFault(t, kind), t));

test("a damaged snapshot that a newer one has replaced does not stop the node", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  editFile(filesOf(path.join(logs, "__cluster_metadata-0"), ".checkpoint")[0], (bytes) => bytes.fill(0));
  assert.deepEqual((await verify(logs)).findings.map(kindOf), ["metadata-snapshot-damaged/unneeded"]);
  await withBroker(t, logs, async (broker) => assert.deepEqual(await consume(broker, "orders-0"), ORDERS));
});

test("retention deletes nothing early from the untouched fixture", (t) => expires(0)(copyFixture(t, FAULTY_FIXTURE)));

test("a padded time index in the active segment loses it too, after a clean shutdown", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const directory = path.join(logs, "orders-0");
  for (const file of filesOf(directory, ".timeindex")) fs.appendFileSync(file, Buffer.alloc(1200));
  const segmentCount = filesOf(directory).length;
  assert.equal((await verify(logs)).counts.warning, segmentCount);
  assert.equal(await expiredEarly(logs), segmentCount);
});

for (const name of [
  "0.log",
  "99999999999999999999999.log",
  "00000000000000000000.copy.log",
  "notes.index",
  "notes.swap",
  "notes.txt",
  "a.deleted",
]) {
  test(`verify and the loader agree on a file named ${name}`, async (t) => {
    const logs = copyFixture(t, FAULTY_FIXTURE);
    fs.writeFileSync(path.join(logs, "orders-0", name), "");
    const { counts } = await verify(logs);
    assert.equal(counts.error, await failures(load(logs)));
  });
}

for (const name of [
  "recovery-point-offset-checkpoint",
  "orders-0/leader-epoch-checkpoint",
  "orders-0/partition.metadata",
]) {
  test(`verify and the loader agree on other ways to save ${name}`, async (t) => {
    const edits = [
      (text) => `\ufeff${text}`,
      (text) => text.replaceAll("\n", "\r\n"),
      (text) => text.replaceAll("\n", " \n"),
      (text) => text.replaceAll(" ", "\t"),
      (text) => text.trimEnd(),
      (text) => `${text.trimEnd()} `,
      (text) => `${text}\n`,
      (text) => `${text}\n\n`,
      (text) => `\n${text}`,
      (text) => `${text.split("\n")[0]}\n`,
      () => "",
    ];
    for (const edit of edits) {
      const logs = copyFixture(t, FAULTY_FIXTURE);
      editFile(path.join(logs, name), (bytes) => Buffer.from(edit(`${bytes}`)));
      const { counts } = await verify(logs, { topics: ["orders"] });
      assert.equal(counts.error, await failures(load(logs)), `${edit}`);
    }
  });
}

for (const [name, edit] of Object.entries({
  "a byte order mark": (text) => `\ufeff${text}`,
  "a space behind node.id": (text) => text.replace(/node\.id=.*/, "$& "),
  "an empty cluster.id": (text) => text.replace(/(cluster\.id=).*/, "$1"),
  "no cluster.id": (text) => text.replace(/cluster\.id=.*/, ""),
  "a short directory.id": (text) => text.replace(/(directory\.id=).../, "$1"),
  "no version": (text) => text.replace(/version=.*/, ""),
})) {
  test(`verify and the broker agree on a meta.properties with ${name}`, async (t) => {
    const logs = copyFixture(t, FAULTY_FIXTURE);
    editFile(path.join(logs, "meta.properties"), (bytes) => Buffer.from(edit(`${bytes}`)));
    const { counts } = await verify(logs);
    assert.equal(counts.error, await failures(withBroker(t, logs)));
  });
}

test("whatever damage verify lets pass, Kafka loads the partition and serves it unchanged", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const harms = [
    (file, size, random) => editFile(file, (bytes) => void (bytes[random.below(size)] ^= 1 << random.below(8))),
    (file, size, random) => editFile(file, (bytes) => void bytes.fill(0, random.below(size))),
    (file, size, random) => fs.truncateSync(file, random.below(size)),
    (file, _, random) => fs.appendFileSync(file, Buffer.alloc(random.between(1, 100))),
    (file) => fs.rmSync(file),
  ];
  const pristine = await load(copyFixture(t, FAULTY_FIXTURE), "payments-0");
  const directory = path.join(logs, "payments-0");
  let passed = 0;
  for (let seed = 0; seed < 400; seed++) {
    const random = seededRandom(seed);
    fs.rmSync(directory, { recursive: true });
    fs.cpSync(path.join(PRISTINE, "payments-0"), directory, { recursive: true });
    const file = random.pick(filesOf(directory, ""));
    random.pick(harms)(file, fs.statSync(file).size, random);
    // Losing the first log looks just like retention.
    if (!fs.existsSync(path.join(directory, "00000000000000000000.log"))) continue;
    const { counts } = await verify(directory);
    if (counts.error + counts.warning > 0) continue;
    passed++;
    assert.deepEqual(await load(logs, "payments-0").catch(String), pristine, `seed ${seed}: ${file}`);
  }
  assert.ok(passed > 50 && passed < 350, `${passed} passed`);
});

test("a partition in two log directories stops the broker", async (t) => {
  const both = [copyFixture(t, FAULTY_FIXTURE), copyFixture(t, FAULTY_FIXTURE)];
  fs.rmSync(path.join(both[1], "__cluster_metadata-0"), { recursive: true });
  fs.appendFileSync(path.join(both[1], "meta.properties"), `directory.id=${"C".repeat(21)}A\n`);
  assert.equal((await verify(both)).findings[0].code, "duplicate-partition");
  const settings = { "log.dirs": both.join() };
  await assert.rejects(withBroker(t, both[0], undefined, settings), /Duplicate log directories/);
});

test("nothing is wrong with random logs that Kafka has written, cleaned, trimmed and recovered", async (t) => {
  const DAY_MS = 86_400_000;
  for (let seed = 0; seed < 40; seed++) {
    const logs = scratchDirectory(t);
    const directory = path.join(logs, "t-0");
    const log = new RandomLog(seed);
    const config = { "index.interval.bytes": 150 };
    const check = async (after) => {
      const { findings } = await verify(logs, { deep: true });
      assert.deepEqual(
        findings.filter(({ severity }) => severity !== "note"),
        [],
        `seed ${seed}, after ${after}`,
      );
    };
    for (let round = 0; round < 3; round++) {
      const options = { now: now + 2 * round * DAY_MS, config };
      await writeLog(directory, { ...log.continue(40, options.now - DAY_MS, options.now), ...options });
      fs.writeFileSync(path.join(logs, ".kafka_cleanshutdown"), "");
      await check(`writing ${round}`);
      // Kafka's cleaner gives up when the log start has passed an open transaction.
      await clean(directory, options).catch((error) => assert.match(error.message, /Invalid log segment range/));
      await check(`cleaning ${round}`);
    }
    const options = { now: now + 4 * DAY_MS, config: { ...config, "retention.bytes": 2000 } };
    await retain(directory, options);
    await check("retention");
    fs.rmSync(path.join(logs, ".kafka_cleanshutdown"));
    fs.writeFileSync(path.join(logs, "recovery-point-offset-checkpoint"), "");
    await loadPartition(LOADERS[seed % LOADERS.length], directory, options);
    await check("recovery");
  }
});

test("nothing is wrong with a broker that is writing, rolling, cleaning and deleting, nor once it is killed", async (t) => {
  const logs = scratchDirectory(t);
  const settings = {
    "log.retention.check.interval.ms": 100,
    "log.initial.task.delay.ms": 0,
    "log.cleaner.backoff.ms": 20,
  };
  const broker = await startBroker(t, LATEST, logs, settings);
  const small = { "internal.segment.bytes": 3000, "index.interval.bytes": 200, "file.delete.delay.ms": 10 };
  const topics = [
    {
      name: "cleaned",
      config: { ...small, "cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0.01, "delete.retention.ms": 0 },
    },
    { name: "expired", config: { ...small, "retention.bytes": 9000 } },
    { name: "roomy", config: { ...small, preallocate: true } },
  ];
  await createTopics(broker, topics);
  const producer = await openProducer(broker, { "transactional.id": "busy" });
  let isWriting = true;
  const writing = (async () => {
    for (let round = 0; round < 100; round++) {
      await producer.begin();
      for (const { name } of topics)
        await producer.send(`${name}-0`, [{ key: `k${round % 17}`, value: "v".repeat(200) }]);
      await (round % 3 === 0 ? producer.abort() : producer.commit());
    }
  })().finally(() => (isWriting = false));
  const alarms = async () =>
    (await verify(logs, { deep: true })).findings.filter(({ severity }) => severity !== "note");
  const raised = [];
  for (; isWriting; await sleep(30)) raised.push(...(await alarms()));
  await writing;
  await producer.close();
  await broker.kill();
  assert.deepEqual([...raised, ...(await alarms())], []);
});
