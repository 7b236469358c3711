// Two incidents from first look to a serving broker, and `reindex` against Kafka's own recovery.
import assert from "node:assert/strict";

import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { decodeBatches, encodeBatch, reindex } from "#src/index.js";
import { batchAt, crash, FAULTS, FAULTY_FIXTURE, segmentFile } from "../support/faults.js";
import { copyFixture, expectedCommitted, fixturePath, manifest } from "../support/fixtures.js";
import { editFile, filesOf, flipBit, scratchDirectory, treeOf } from "../support/logs.js";
import { eventually, startBroker, startBrokerOnFixture } from "./support/broker.js";
import { configure, consume, createTopics, firstFrom, openProducer, produce } from "./support/clients.js";
import { kseg } from "./support/kseg.js";
import { recover, writeLog } from "./support/library.js";
import { RandomLog } from "./support/random-log.js";
import { LATEST } from "./support/releases.js";

const ksegJson = (args, status) => JSON.parse(kseg([...args, "--json"], status).stdout);
const harmfulOf = (findings) => findings.filter(({ severity }) => severity !== "note");

test("the power failed, and the broker will not start", async (t) => {
  const logs = copyFixture(t, FAULTY_FIXTURE);
  const aside = path.join(logs, "..", "aside");
  const sound = treeOf(logs);
  const { logEndOffset } = manifest(FAULTY_FIXTURE).partitions["orders-0"];
  for (const kind of ["torn-tail", "timeindex-padded", "interrupted-swap", "foreign-directory"]) FAULTS[kind](logs);
  crash(logs, logEndOffset);
  fs.appendFileSync(segmentFile(logs, "orders-1", -1), Buffer.alloc(4096));
  fs.writeFileSync(path.join(logs, "payments-0", "leader-epoch-checkpoint"), "0\n3\n0 \0\0\0");
  const { baseOffset } = batchAt(segmentFile(logs, "accounts-0", 1), 0);
  const stray = encodeBatch({ baseOffset, leaderEpoch: 0, records: [{ key: "stray", value: "v", timestamp: 1n }] });
  fs.appendFileSync(segmentFile(logs, "accounts-0", 0), stray);
  const broken = treeOf(logs);
  const untouched = path.join(logs, "..", "untouched");
  fs.cpSync(logs, untouched, { recursive: true });
  await assert.rejects(startBrokerOnFixture(t, FAULTY_FIXTURE, untouched), /did not start/);

  const found = Object.fromEntries(
    ksegJson(["verify", logs], 1).findings.map(({ code, severity }) => [code, severity]),
  );
  assert.deepEqual(found, {
    "foreign-directory": "error",
    "epochs-garbled": "error",
    "timeindex-padded": "warning",
    "segment-overlap": "warning",
    "torn-tail": "note",
    "zero-tail": "note",
    "interrupted-swap": "note",
    "unclean-shutdown": "note",
  });

  const { command } = ksegJson(["repair", logs], 1);
  assert.deepEqual(treeOf(logs), broken);
  const { remaining } = JSON.parse(kseg(command.split(" ").slice(1), 1).stdout);
  assert.deepEqual(
    remaining.map(({ code }) => code),
    ["foreign-directory", "segment-overlap"],
  );

  fs.mkdirSync(aside);
  kseg([...remaining[0].command.replace(/DIR$/, aside).split(" ").slice(1), "--execute"], 0);
  kseg(["repair", logs, "--salvage", "--overlap", "later", "--backup", path.join(aside, "backup"), "--execute"], 4);
  assert.deepEqual(
    ksegJson(["verify", logs, "--deep"], 0).findings.map(({ code }) => code),
    ["unclean-shutdown"],
  );
  const mended = treeOf(logs);
  const mendedSegments = [segmentFile(logs, "accounts-0", 0, ""), segmentFile(logs, "orders-0", 1, "")];
  const withoutTime = (description) => description?.split(" mtime")[0];
  for (const name of Object.keys(sound).filter((one) => one.includes("/"))) {
    if (name.endsWith(".log")) assert.equal(withoutTime(mended[name]), withoutTime(sound[name]), name);
    const isOfMendedSegment = mendedSegments.some((stem) => path.join(logs, name).startsWith(stem));
    if (broken[name] === sound[name] && !isOfMendedSegment) assert.equal(mended[name], sound[name], name);
  }

  // A topic whose records are all too old shows that retention has run. The fixture's are just young enough.
  const retention = { "log.initial.task.delay.ms": 0, "log.retention.check.interval.ms": 200 };
  const broker = await startBrokerOnFixture(t, FAULTY_FIXTURE, logs, retention);
  const oldest = Math.min(...expectedCommitted(FAULTY_FIXTURE, "orders-0").map(({ timestamp }) => timestamp));
  const limit = Math.max(Date.now() - oldest, 0) + 3_600_000;
  assert.ok(limit < Date.now());
  await configure(broker, { topic: "orders" }, { "retention.ms": limit });
  const config = { "retention.ms": limit };
  await createTopics(broker, [{ name: "expired", config }]);
  for (const round of [1, 2]) {
    await produce(broker, "expired-0", [{ value: "old", timestamp: 1 }]);
    await eventually("retention", () => filesOf(path.join(logs, "expired-0"))[0].endsWith(`${round}.log`));
  }
  for (const name of ["orders-0", "orders-1", "payments-0", "accounts-0"])
    assert.deepEqual(await consume(broker, name, "read_committed"), expectedCommitted(FAULTY_FIXTURE, name));
  assert.deepEqual(await produce(broker, "orders-0", [{ value: "next" }]), [logEndOffset]);
  await broker.kill();
});

test("a consumer is stuck at one offset", async (t) => {
  const logs = path.join(scratchDirectory(t), "logs");
  const directory = path.join(logs, "events-0");
  const broker = await startBroker(t, LATEST, logs);
  await createTopics(broker, [{ name: "events", config: { "segment.bytes": 2 ** 20 } }]);
  // Each transaction takes three offsets. Its second record holds a whole batch that would fit just there.
  const producer = await openProducer(broker, { "transactional.id": "writer" });
  for (let offset = 0; offset < 36; offset += 3) {
    const inner = encodeBatch({ baseOffset: offset, leaderEpoch: 0, records: [{ value: "invented" }] });
    await producer.begin();
    await producer.send("events-0", [
      { value: "v".repeat(offset < 30 ? 1500 : 600_000) },
      { value: { base64: inner.toString("base64") } },
    ]);
    await (offset === 3 ? producer.abort() : producer.commit());
  }
  await producer.close();
  const committed = await eventually("the last marker", async () => {
    const records = await consume(broker, "events-0", "read_committed");
    return records.length === 22 && records;
  });
  await broker.stop();

  const [file] = filesOf(directory);
  assert.ok(filesOf(directory).length > 1);
  const sound = fs.readFileSync(file);
  const batches = decodeBatches(sound);
  const at = (offset) => batches.find(({ baseOffset }) => baseOffset === offset);
  flipBit(file, at(6).position + 100);
  // The whole header goes, and the end of the marker before it.
  editFile(file, (bytes) => bytes.fill(0x7f, at(18).position - 70, at(18).position + 61));
  await broker.start();
  await assert.rejects(consume(broker, "events-0"), /corrupt/i);

  const lookUp = (offset, status) => ksegJson(["lookup", directory, "--offset", offset], status).partitions[0];
  assert.equal(lookUp(0, 0).transaction.state, "committed");
  assert.equal(lookUp(3, 0).transaction.state, "aborted");
  const [first, second] = [lookUp(6, 1), lookUp(18, 1)];
  assert.deepEqual([first.outcome, first.damage.nextIntactOffset, first.damage.nextServableOffset], ["damaged", 8, 8]);
  assert.deepEqual([second.outcome, second.damage.nextIntactOffset], ["damaged", 20]);
  const { nextServableOffset } = second.damage;
  assert.ok(nextServableOffset > 21);
  assert.equal(await firstFrom(broker, "events-0", 8), 9);
  assert.equal(
    await firstFrom(broker, "events-0", nextServableOffset),
    committed.find(({ offset }) => offset >= nextServableOffset).offset,
  );
  assert.notEqual(await firstFrom(broker, "events-0", 21).catch(() => "fails"), 21);

  const backup = path.join(logs, "..", "backup");
  const salvage = ["repair", directory, "--salvage", "--backup", backup, "--execute"];
  assert.match(kseg(salvage, 3).stderr, /broker/);
  await broker.stop();
  const damaged = fs.readFileSync(file);
  const { details, warnings } = ksegJson(salvage, 4).partitions[0];
  assert.deepEqual(
    details.losses.map(({ firstOffset, lastOffset, mayHoldMarker }) => [firstOffset, lastOffset, mayHoldMarker]),
    [
      [6, 7, false],
      [17, 19, true],
    ],
  );
  assert.match(warnings.join(" "), /at offsets 15 to 16 may have lost its marker/);
  const isLost = (offset) => [6, 7, 17, 18, 19].includes(offset);
  const intact = batches.filter(({ baseOffset }) => !isLost(baseOffset));
  assert.ok(
    fs
      .readFileSync(file)
      .equals(Buffer.concat(intact.map(({ position, sizeBytes }) => sound.subarray(position, position + sizeBytes)))),
  );
  assert.ok(fs.readFileSync(path.join(backup, "events-0", path.basename(file))).equals(damaged));
  assert.deepEqual(harmfulOf(ksegJson(["verify", logs, "--deep"], 0).findings), []);

  await broker.start();
  assert.deepEqual(
    await consume(broker, "events-0", "read_committed"),
    committed.filter(({ offset }) => !isLost(offset)),
  );
  assert.deepEqual(await produce(broker, "events-0", [{ value: "next" }]), [36]);
  await broker.kill();
});

test("reindex writes the very indexes that Kafka's recovery does", async (t) => {
  const root = scratchDirectory(t);
  const now = Date.UTC(2024, 0, 1);
  const sources = ["kafka-2.1.1", "kafka-4.4.0"].flatMap((fixture) =>
    Object.keys(manifest(fixture).partitions)
      .filter((name) => name !== "__cluster_metadata-0")
      .map((name) => fixturePath(fixture, "logs", name)),
  );
  for (let seed = 0; seed < 8; seed++) {
    const steps = new RandomLog(seed)
      .continue(300, now - 3_600_000, now)
      .steps.filter(({ roll }, slot) => !roll || slot % 8 === 0);
    sources.push(path.join(root, "random", `random-${seed}`));
    await writeLog(sources.at(-1), { steps, now });
  }
  const entryBytes = { index: 0, timeindex: 0, txnindex: 0 };
  for (const [slot, source] of sources.entries()) {
    const config = { "index.interval.bytes": [4096, 0, 300][slot % 3] };
    const [theirs, ours] = ["kafka", "kseg"].map((side) => path.join(root, `${side}-${slot}`, path.basename(source)));
    for (const copy of [theirs, ours])
      fs.cpSync(source, copy, { recursive: true, filter: (file) => !/(index|snapshot)$/.test(file) });
    await recover(theirs, { now, config });
    await reindex(ours, { execute: true, all: true, config });
    for (const part of Object.keys(entryBytes)) {
      const contents = (directory) =>
        filesOf(directory, `.${part}`)
          .map((file) => [path.basename(file), fs.readFileSync(file)])
          .filter(([, bytes]) => bytes.length > 0);
      assert.deepEqual(contents(ours), contents(theirs), `${source}: ${part}`);
      for (const [, bytes] of contents(theirs)) entryBytes[part] += bytes.length;
    }
  }
  assert.ok(Object.values(entryBytes).every((bytes) => bytes > 0));
});
