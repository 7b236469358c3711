// One person's Avro records are erased from every node, wherever they lie, and stay gone once the cluster runs again.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { eventually, writeProperties } from "../interop/support/broker.js";
import { configure, consume, createTopics, deleteTopic, openProducer } from "../interop/support/clients.js";
import { Cluster, IDS, trialDirectory } from "../interop/support/cluster.js";
import { scan } from "../interop/support/library.js";
import { fixturePath } from "../support/fixtures.js";
import { filesOf } from "../support/logs.js";
import { carryOut, run } from "./support/advice.js";
import { RELEASE, segmentsOf } from "./support/topics.js";

const EMAIL = "ann@example.com";
const [PURCHASES, DELETED, SCHEMAS] = ["purchases-0", "purchases-2023-0", "_schemas-0"];
const DAY_MS = 86_400_000;
const MOVE_RATE = "replica.alter.log.dirs.io.max.bytes.per.second";
/** The broker's own cleaner must not remove the records first. */
const COMPACTED = { "cleanup.policy": "compact", "min.compaction.lag.ms": DAY_MS };

const isHers = ({ value }) =>
  Buffer.from(value?.base64 ?? value ?? "", value?.base64 ? "base64" : "utf8").includes(EMAIL);
const contentOf = ({ offset, key, value }) => ({ offset, key, value });

/** Nothing is compressed, so a plain search of the bytes judges kseg's. */
const filesWithEmail = (directory) =>
  fs
    .readdirSync(directory, { recursive: true })
    .map((name) => path.join(directory, name))
    .filter(
      (file) => !/index(\.\w+)?$/.test(file) && fs.statSync(file).isFile() && fs.readFileSync(file).includes(EMAIL),
    );

/** Sends again what Confluent's serializers wrote, three records to a batch. */
async function resend(cluster, source, name) {
  const { records } = await scan(fixturePath("registry", "logs", source));
  const producer = await openProducer(cluster, { acks: "all" });
  const bare = records.map(({ key, value }) => ({ key, value }));
  for (let first = 0; first < bare.length; first += 3) await producer.send(name, bare.slice(first, first + 3));
  await producer.close();
}

test(`a person's records are erased from a cluster of Kafka ${RELEASE}, and do not come back`, async (t) => {
  const root = trialDirectory();
  const settings = { "log.segment.delete.delay.ms": DAY_MS };
  const cluster = await Cluster.start(t, RELEASE, root, { settings });
  const backupOf = (id) => path.join(root, `node${id}`, "backup");
  const compact = (id) => {
    const flags = ["--config", "min.compaction.lag.ms=0", "--backup", backupOf(id), "--execute"];
    const { status, text } = run(["compact", cluster.directoryOf(id, PURCHASES), ...flags]);
    assert.equal(status, 0, text);
  };
  await createTopics(cluster, [
    { name: "_schemas", replicas: IDS, config: COMPACTED },
    // A throttled move still copies one segment every ten seconds, so this topic has many.
    { name: "purchases", replicas: IDS, config: { ...COMPACTED, ...segmentsOf(400) } },
    { name: "purchases-2023", replicas: IDS },
  ]);
  for (const name of [SCHEMAS, PURCHASES, DELETED]) await cluster.untilInSync(name);
  await resend(cluster, SCHEMAS, SCHEMAS);
  for (const name of [PURCHASES, PURCHASES, DELETED]) await resend(cluster, PURCHASES, name);

  // Node 3 has last week's backup, and has been written to since.
  await cluster.stop([3]);
  compact(3);
  await cluster.start([3]);
  await cluster.untilInSync(PURCHASES);
  await resend(cluster, PURCHASES, PURCHASES);

  const folderOf = (id, suffix) => cluster.disks(id).flatMap((disk) => filesOf(disk, suffix))[0];
  await deleteTopic(cluster, "purchases-2023");
  await eventually("the deleted topic to be set aside", () => IDS.every((id) => folderOf(id, "-delete")));
  await configure(cluster, { broker: 2 }, { [MOVE_RATE]: 1 });
  const otherDisk = cluster.disks(2).find((disk) => !cluster.directoryOf(2, PURCHASES).startsWith(disk));
  await cluster.moveToDisk(2, PURCHASES, otherDisk);
  await eventually(
    "the move to begin",
    () => folderOf(2, "-future") && filesWithEmail(folderOf(2, "-future")).length > 0,
  );
  await cluster.stop([2, 3, 1]);
  // Node 1 has a backup from just now, which is undone after the erasure.
  compact(1);
  const { records: everything } = await scan(cluster.directoryOf(2, PURCHASES));
  const { records: compacted } = await scan(cluster.directoryOf(3, PURCHASES));
  assert.deepEqual([everything.length, everything.filter(isHers).length], [72, 18]);
  assert.ok(compacted.length < everything.length);

  const erase = (id, ...flags) => {
    const config = writeProperties(path.join(root, `node${id}.properties`), cluster.node(id).properties);
    const paths = [...cluster.disks(id), ...(id === 2 ? [] : [backupOf(id)])];
    const search = ["--schemas", cluster.directoryOf(id, SCHEMAS), "--where", `value.customer.email=${EMAIL}`];
    return run(["erase", ...paths, "--broker-config", config, "--topic", "purchases*", ...search, ...flags]);
  };
  const check = (id, status) => {
    const checked = erase(id, "--check", "--json");
    assert.equal(checked.status, status, checked.text);
    return JSON.parse(checked.stdout);
  };
  for (const id of IDS) {
    const node = path.join(root, `node${id}`);
    const found = check(id, 1);
    const kinds = ["partition", "delete", id === 2 ? "future" : "backup"].sort();
    const matching = found.places.flatMap(({ directory, files }) =>
      files.flatMap(({ name, matches }) => (matches > 0 ? path.join(directory, name) : [])),
    );
    assert.deepEqual(found.places.map(({ kind }) => kind).sort(), kinds);
    assert.deepEqual(matching.sort(), filesWithEmail(node).sort());

    carryOut(erase(id));
    const { places, unreadable, absentFields } = check(id, 0);
    assert.deepEqual([places.map(({ kind }) => kind).sort(), unreadable, absentFields], [kinds, [], []]);
    assert.deepEqual(filesWithEmail(node), []);
  }
  t.diagnostic(erase(2, "--check").stdout);
  carryOut(run(["undo", backupOf(1)]));

  await cluster.start(IDS);
  await configure(cluster, { broker: 2 }, { [MOVE_RATE]: null });
  await eventually(
    "the move to end",
    () => cluster.directoryOf(2, PURCHASES)?.startsWith(otherDisk) && !folderOf(2, "-future"),
  );
  const expectedOn = (id) => (id === 3 ? compacted : everything).filter((record) => !isHers(record)).map(contentOf);
  for (const id of IDS) {
    await cluster.lead(id, PURCHASES);
    assert.deepEqual((await consume(cluster, PURCHASES)).map(contentOf), expectedOn(id), `what node ${id} serves`);
  }
  await cluster.stop([2, 3, 1]);
  for (const id of IDS) {
    assert.deepEqual((await scan(cluster.directoryOf(id, PURCHASES))).records.map(contentOf), expectedOn(id));
    check(id, 0);
  }
  assert.deepEqual(filesWithEmail(root), []);
});
