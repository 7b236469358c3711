// What befalls a stopped cluster, done by real brokers wherever they would do it.
import assert from "node:assert/strict";
import { eventually } from "../../interop/support/broker.js";
import { commitOffsets, createTopics, deleteTopic, produce } from "../../interop/support/clients.js";
import { foldersOf, loseMetadata, stopAll } from "../../interop/support/outage.js";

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
