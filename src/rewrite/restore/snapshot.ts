/**
 * Writes a KRaft snapshot: a control batch with the header and any voters, batches of metadata records, and a control batch
 * with the footer. It names no broker and no leader. Brokers register when they start, and the controller then elects.
 */

import { KiB } from "../../base/bytes.js";
import { encodeBatch, type NewRecord } from "../../codec/batch/encoder.js";
import { encodeMessage, framedEncoder } from "../../codec/schemas/encoder.js";
import type { Struct } from "../../codec/schemas/fields.js";
import type { RecordType } from "../../codec/schemas/records.js";
import { CLUSTER_METADATA_TYPES } from "../../codec/schemas/tables/cluster-metadata.js";
import { KRAFT_CONTROL_TYPES as CONTROL } from "../../codec/schemas/tables/kraft-control.js";
import { type FullImage, TOPIC_RESOURCE, type VoterRecords } from "./remains.js";
import type { RestoredTopic } from "./report.js";

// Well below the 8 MiB that a node reads at once.
const BATCH_BYTES = 256 * KiB;
const NO_LEADER = -1;

export interface SnapshotContents {
  readonly epoch: number;
  readonly voters: VoterRecords;
  readonly features: ReadonlyMap<string, number>;
  readonly topics: readonly RestoredTopic[];
  readonly nextProducerId: bigint;
  /** Any broker's id will do. */
  readonly brokerId: number;
  readonly carried: FullImage;
}

export function encodeSnapshot(contents: SnapshotContents): Buffer {
  const { epoch: leaderEpoch, voters } = contents;
  const batches: Buffer[] = [];
  let baseOffset = 0;
  const add = (records: NewRecord[], isControl: boolean) => {
    batches.push(encodeBatch({ baseOffset, leaderEpoch, isControl, records }));
    baseOffset += records.length;
  };
  const header = control(CONTROL.SnapshotHeaderRecord, { version: 0, lastContainedLogTimestamp: 0n });
  const quorum = [
    control(CONTROL.KRaftVersionRecord, { version: 0, kRaftVersion: 1 }),
    control(CONTROL.VotersRecord, { version: 0, voters }),
  ];
  add([header, ...(voters.length > 0 ? quorum : [])], true);
  const pending: NewRecord[] = [];
  let pendingBytes = 0;
  for (const value of valuesOf(contents)) {
    if (pendingBytes >= BATCH_BYTES) {
      add(pending.splice(0), false);
      pendingBytes = 0;
    }
    pending.push({ value, timestamp: 0n });
    pendingBytes += value.length;
  }
  add(pending, false);
  add([control(CONTROL.SnapshotFooterRecord, { version: 0 })], true);
  return Buffer.concat(batches);
}

const control = <T extends Struct>(type: RecordType<T>, value: NoInfer<T>): NewRecord => ({
  key: Buffer.from([0, 0, 0, type.id]),
  value: encodeMessage(type, 0, value),
  timestamp: 0n,
});

const encode = framedEncoder(CLUSTER_METADATA_TYPES);

function* valuesOf({ features, topics, nextProducerId, brokerId, carried }: SnapshotContents): Generator<Buffer> {
  for (const [name, featureLevel] of features) yield encode("FeatureLevelRecord", { name, featureLevel });
  for (const { name: resourceName, id: topicId, partitions, settings } of topics) {
    yield encode("TopicRecord", { name: resourceName, topicId });
    for (const { partition: partitionId, replicas, isr, leaderEpoch } of partitions) {
      // Version 0 names no directories, so each broker reports which of its disks has the replica.
      const rest = { removingReplicas: [], addingReplicas: [], leader: NO_LEADER, partitionEpoch: leaderEpoch };
      yield encode("PartitionRecord", { partitionId, topicId, replicas, isr, leaderEpoch, ...rest });
    }
    for (const { name, value } of settings)
      yield encode("ConfigRecord", { resourceType: TOPIC_RESOURCE, resourceName, name, value });
  }
  for (const value of carried.otherSettings.values()) yield encode("ConfigRecord", value);
  for (const value of carried.quotas.values()) yield encode("ClientQuotaRecord", value);
  yield encode("ProducerIdsRecord", { brokerId, brokerEpoch: -1n, nextProducerId });
  for (const value of carried.acls.values()) yield encode("AccessControlEntryRecord", value);
  for (const value of carried.scramCredentials.values()) yield encode("UserScramCredentialRecord", value);
  for (const value of carried.delegationTokens.values()) yield encode("DelegationTokenRecord", value);
}
