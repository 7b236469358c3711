/** Small KRaft nodes, and the ways in which they lose their metadata. */
import fs from "node:fs";
import path from "node:path";
import { decodeBatches, encodePartitionMetadata } from "kseg";
import { framedEncoder } from "#src/codec/schemas/encoder.js";
import { CLUSTER_METADATA_TYPES, decodeClusterMetadataRecord } from "#src/codec/schemas/tables/cluster-metadata.js";
import { decodeKRaftControlRecord } from "#src/codec/schemas/tables/kraft-control.js";
import { filesOf, writePartition } from "./logs.js";
import { writeNode } from "./nodes.js";

export const METADATA = "__cluster_metadata-0";
export const record = framedEncoder(CLUSTER_METADATA_TYPES);

/** An id that shows the word it stands for. */
export const idOf = (word) => `${word.padEnd(21, "_")}A`;

/** `assignment` has the replicas of each partition. */
export function topicRecords(name, assignment, settings = {}, topicId = idOf(name)) {
  const state = { removingReplicas: [], addingReplicas: [], leaderEpoch: 5, partitionEpoch: 0 };
  return [
    record("TopicRecord", { name, topicId }),
    ...assignment.map((replicas, partitionId) =>
      record("PartitionRecord", { partitionId, topicId, replicas, isr: replicas, leader: replicas[0], ...state }),
    ),
    ...Object.entries(settings).map(([setting, value]) =>
      record("ConfigRecord", { resourceType: 2, resourceName: name, name: setting, value }),
    ),
  ];
}

export function writeMetadataLog(logs, values, { voters = [1], leaderEpoch = 1 } = {}) {
  const all = [record("FeatureLevelRecord", { name: "metadata.version", featureLevel: 21 }), ...values];
  const batches = all.map((value, slot) => ({ leaderEpoch, records: [{ value, timestamp: BigInt(slot * 60_000) }] }));
  const directory = writePartition(path.join(logs, METADATA), [batches]);
  const state = { leaderEpoch, currentVoters: voters.map((voterId) => ({ voterId })), data_version: 0 };
  fs.writeFileSync(path.join(directory, "quorum-state"), JSON.stringify(state));
  return directory;
}

/** With no metadata log. A partition may have an `id`, and a `suffix` such as `stray`; text from `@` on is dropped, so a name can repeat. */
export function writeKRaftNode(logs, id, partitions) {
  const entries = Object.entries(partitions).map(([name, partition]) => [name.split("@")[0], partition]);
  const [aside, live] = [true, false].map((is) => entries.filter(([, { suffix }]) => Boolean(suffix) === is));
  const finish = ([name, { id: topicId = idOf(name.replace(/-\d+$/, "")), suffix }], slot = 0) => {
    const folder = path.join(logs, name);
    fs.writeFileSync(path.join(folder, "partition.metadata"), encodePartitionMetadata({ topicId }));
    if (suffix) fs.renameSync(folder, `${folder}.${String(slot).repeat(32)}-${suffix}`);
  };
  for (const [slot, entry] of aside.entries()) {
    writeNode(logs, id, Object.fromEntries([entry]));
    finish(entry, slot);
  }
  writeNode(logs, id, Object.fromEntries(live));
  for (const entry of live) finish(entry);
  const identity = `version=1\nnode.id=${id}\ncluster.id=cluster-one\ndirectory.id=${idOf(`disk${id}`)}\n`;
  fs.writeFileSync(path.join(logs, "meta.properties"), identity);
  return logs;
}

/** What a start with no metadata log does to a fixture's log directory. */
export function startEmpty(logs) {
  fs.rmSync(path.join(logs, METADATA), { recursive: true, force: true });
  for (const name of fs.readdirSync(logs).filter((one) => /-\d+$/.test(one)))
    fs.renameSync(path.join(logs, name), path.join(logs, `${name}.${"0".repeat(32)}-stray`));
  for (const kind of ["log-start", "recovery-point"])
    fs.writeFileSync(path.join(logs, `${kind}-offset-checkpoint`), "0\n0\n");
  writeMetadataLog(logs, []);
  return logs;
}

const bytesOf = (text) => new Uint8Array(Buffer.from(text));
const acl = {
  id: idOf("acl"),
  resourceType: 2,
  resourceName: "t",
  patternType: 3,
  principal: "User:ann",
  host: "*",
  operation: 3,
  permissionType: 3,
};
const scram = {
  name: "ann",
  mechanism: 1,
  salt: bytesOf("salt"),
  storedKey: bytesOf("stored"),
  serverKey: bytesOf("server"),
  iterations: 4096,
};
const quota = {
  entity: [{ entityType: "user", entityName: null }],
  key: "producer_byte_rate",
  value: 1024,
  remove: false,
};
const password = { resourceType: 4, resourceName: "1", name: "ssl.key.password", value: "correct horse" };

/** What only a metadata log has. */
export const SECRETS = {
  ...{ acl, scram, quota, password },
  records: [
    record("AccessControlEntryRecord", acl),
    record("UserScramCredentialRecord", scram),
    record("ClientQuotaRecord", quota),
    record("ConfigRecord", password),
  ],
};

/** The `epoch` of a restored node's snapshot, and its records by type. */
export function snapshotOf(logs) {
  const batches = decodeBatches(fs.readFileSync(filesOf(path.join(logs, METADATA), ".checkpoint")[0]));
  const snapshot = { epoch: batches[0].leaderEpoch };
  for (const { isControl, records } of batches) {
    for (const { key, value: bytes } of records) {
      const { type, value } = isControl ? decodeKRaftControlRecord(key[3], bytes) : decodeClusterMetadataRecord(bytes);
      (snapshot[type] ??= []).push(value);
    }
  }
  return snapshot;
}
