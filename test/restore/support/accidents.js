// What befalls a stopped cluster, done by real brokers wherever they would do it.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { eventually } from "../../interop/support/broker.js";
import { commitOffsets, createTopics, deleteTopic, produce } from "../../interop/support/clients.js";
import { foldersOf, loseMetadata, stopAll } from "../../interop/support/outage.js";
import { editFile, filesOf, writePartition } from "../../support/logs.js";

export const RELEASES = ["3.9.1", "4.4.0"];

/** A broker drops the log start of a partition that it sets aside, so its deleted records come back with it. */
function forgetLogStart(history) {
  history.partitions["trimmed-0"].startOffset = 0;
}

/** The nodes start with no metadata. With `isUsed`, clients then make `orders` and `__consumer_offsets` again. */
export async function startEmpty({ cluster, history }, { isUsed }) {
  forgetLogStart(history);
  loseMetadata(cluster);
  const partitionCount = foldersOf(cluster, /-\d+$/).length;
  await cluster.start(cluster.ids);
  assert.equal(foldersOf(cluster, /-stray$/).length, partitionCount);
  if (isUsed) {
    await createTopics(cluster, [{ name: "orders", replicas: cluster.brokerIds }]);
    await produce(cluster, "orders-0", [{ key: "newcomer" }]);
    await commitOffsets(cluster, "orders-0", [0], { "group.id": "reader-0" });
  }
  await stopAll(cluster);
}

/** `trimmed` is deleted. `payments` is deleted and created again, at leader epoch 0. */
export async function deleteTopics({ cluster, history }) {
  forgetLogStart(history);
  await cluster.start(cluster.ids);
  const names = ["trimmed-0", "payments-0"];
  for (const name of names) await cluster.untilInSync(name);
  for (const topic of ["trimmed", "payments"]) await deleteTopic(cluster, topic);
  const copyCount = names.flatMap((name) => history.partitions[name].replicas).length;
  await eventually("the folders to be renamed", () => foldersOf(cluster, /-delete$/).length === copyCount);
  const { replicas } = history.partitions["payments-0"];
  await createTopics(cluster, [{ name: "payments", replicas, config: history.settings.payments }]);
  await eventually("the new folders", () => replicas.every((id) => cluster.directoryOf(id, "payments-0")));
  await stopAll(cluster);
}

/** Adds a partition with one long segment. The nodes `ids` crashed, and a page near its start did not reach their disks. */
export function losePage({ cluster, history }, ids) {
  const records = Array.from({ length: 1000 }, (_, offset) => ({ offset, key: "k", value: "v", timestamp: 5 }));
  const batches = records.map(({ key, value }) => ({ leaderEpoch: 0, records: [{ key, value, timestamp: 5n }] }));
  for (const id of cluster.brokerIds) {
    const [disk] = cluster.disks(id);
    const directory = writePartition(path.join(disk, "long-0"), [batches]);
    fs.writeFileSync(path.join(directory, "leader-epoch-checkpoint"), "0\n1\n0 0\n");
    if (!ids.includes(id)) continue;
    fs.rmSync(path.join(disk, ".kafka_cleanshutdown"));
    editFile(filesOf(directory)[0], (log) => log.fill(0, 4096, 8192));
  }
  history.settings.long = {};
  history.partitions["long-0"] = { replicas: cluster.brokerIds, startOffset: 0, records };
}
