/** What a node's data tells of the metadata that it was written under, for `restore`. */

import { KiB, MiB } from "../../base/bytes.js";
import { type Int64, toInt64 } from "../../base/int64.js";
import { MetadataImage } from "../../cluster/metadata-image.js";
import { salvageBootstrap } from "../../cluster/metadata-log.js";
import type { Node } from "../../cluster/node.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import { parsePartitionName, partitionKey } from "../../codec/files/names.js";
import { decodeProducerSnapshot } from "../../codec/files/producer-snapshot.js";
import { decodeTransactionStateRecord } from "../../codec/schemas/tables/transaction-state.js";
import { WireReader } from "../../codec/schemas/wire-reader.js";
import type { Context } from "../../io/context.js";
import { readIfIntact } from "../../io/files.js";
import type { Log } from "../../log/log.js";
import type { InventoryPartition, InventoryTraces } from "./format.js";
import { TAIL_OFFSETS } from "./tail.js";

// Smaller logs are read whole. Of the others, the tail and the newest snapshot have the latest producers.
const WHOLE_LOG_BYTES = 64 * KiB;
const WHOLE_TRANSACTION_LOG_BYTES = 4 * MiB;
const MAX_COORDINATOR_PARTITIONS = 1000;
const MAX_NAMES = 16;
/** The `metadata.version` of Kafka 4.0, the first release to write version 1 of a transaction's state, or groups of the consumer protocol. */
const KAFKA_4_0 = 25;
const LAST_CLASSIC_GROUP_TYPE = 2;

type PartitionTraces = Pick<InventoryPartition, "looksCompacted" | "minPartitionCount">;

export class TraceReader {
  private maxProducerId: Int64 = -1;
  private metadataVersion = 0;

  constructor(
    private readonly context: Context,
    private readonly node: Node,
    private readonly isDeep: boolean,
  ) {}

  async read(log: Log, endOffset: number): Promise<PartitionTraces> {
    const { disk, limits } = this.context;
    const { name, logDirectory } = log;
    for (const { path } of this.isDeep ? log.snapshots : log.snapshots.slice(-1))
      for (const { producerId } of readIfIntact(disk, path, decodeProducerSnapshot) ?? [])
        this.see(toInt64(producerId));

    const isTransactionLog = name?.topic === "__transaction_state";
    const isCoordinatorLog = isTransactionLog || name?.topic === "__consumer_offsets";
    const isSmall = log.bytes() <= (isTransactionLog ? WHOLE_TRANSACTION_LOG_BYTES : WHOLE_LOG_BYTES);
    const sampleOffset = isSmall ? 0 : Math.max(endOffset - TAIL_OFFSETS, 0);
    const records = new RecordCursor(limits);
    const names = new Set<string>();
    let [hasKeylessRecord, hasTombstoneOrGap] = [false, false];
    let nextOffset: number | undefined;
    await log.batches({ fromOffset: this.isDeep ? 0 : sampleOffset }, "skip").each((batch) => {
      this.see(batch.producerId);
      if (batch.lastOffset < sampleOffset && !isTransactionLog) return;
      for (records.open(batch); records.next(); nextOffset = records.offset + 1) {
        if (batch.isControl) continue;
        hasKeylessRecord ||= records.keyLength < 0;
        hasTombstoneOrGap ||= records.valueLength < 0 || records.offset > (nextOffset ?? records.offset);
        if (isTransactionLog) this.seeTransaction(records);
        if (!isCoordinatorLog) continue;
        const { type, owner } = coordinatorKeyOf(records);
        if (type > LAST_CLASSIC_GROUP_TYPE) this.metadataVersion = KAFKA_4_0;
        if (names.size < MAX_NAMES) names.add(owner);
      }
    });
    // The cleaner's line stays when a broker sets the partition aside.
    const wasCleaned =
      name && logDirectory?.isReadable("cleaner") && logDirectory.checkpoint("cleaner").has(partitionKey(name));
    const minPartitionCount = name && names.size > 0 && minCountFor([...names].map(hashOf), name.partition);
    return {
      ...((wasCleaned || (hasTombstoneOrGap && !hasKeylessRecord)) && { looksCompacted: true }),
      ...(minPartitionCount && { minPartitionCount }),
    };
  }

  async finish(): Promise<InventoryTraces> {
    const { directories, metadataLog, config, isComplete, mode } = this.node;
    const bootstrap = new MetadataImage();
    for (const { path, names } of directories)
      if (names.length > 0) await salvageBootstrap(this.context, path, bootstrap);
    const levels = [this.metadataVersion, bootstrap.metadataVersion ?? 0, metadataLog?.image.metadataVersion ?? 0];
    const folders = directories.flatMap(({ names }) => names.flatMap((name) => parsePartitionName(name) ?? []));
    const present = new Set(folders.map(partitionKey));
    const listed = directories.flatMap(({ logDirectory }) =>
      logDirectory.isReadable("highWatermark") ? [...logDirectory.checkpoint("highWatermark").keys()] : [],
    );
    const isKRaftConfig = isComplete && config !== undefined && mode.kind === "kraft";
    return {
      maxProducerId: String(this.maxProducerId),
      metadataVersion: Math.max(...levels) || null,
      hasZooKeeperIdentity: directories.some(({ identity }) => identity?.version === 0),
      hasDynamicQuorum:
        (metadataLog?.image.voterIds ?? bootstrap.voterIds) !== undefined ||
        (isKRaftConfig && config.voterIds.length === 0),
      controllerListener: config?.values.get("controller.listener.names")?.split(",")[0].trim() ?? null,
      separateMetadataDirectory: (isComplete && directories.find((one) => one.isMetadataOnly)?.path) || null,
      absentPartitions: listed.filter((key) => !present.has(key)),
    };
  }

  private see(producerId: Int64): void {
    if (producerId > this.maxProducerId) this.maxProducerId = producerId;
  }

  private seeTransaction(records: RecordCursor): void {
    const record = decodeTransactionStateRecord(records.borrowKey(), records.borrowValue());
    if (record.type === "unknown" || record.value === null) return;
    for (const id of [record.value.producerId, record.value.nextProducerId ?? -1n]) this.see(toInt64(id));
    if (record.version) this.metadataVersion = KAFKA_4_0;
  }
}

/** Every key in the two coordinators' topics has its type, and then the group or the transactional id. */
function coordinatorKeyOf(records: RecordCursor): { type: number; owner: string } {
  const key = new WireReader(records.borrowKey(), "key");
  return { type: key.int16(), owner: key.text(Math.max(key.length("int16"), 0)) };
}

/** Java's `String.hashCode`, made positive as Kafka does it. */
function hashOf(name: string): number {
  let hash = 0;
  for (let slot = 0; slot < name.length; slot++) hash = (Math.imul(hash, 31) + name.charCodeAt(slot)) | 0;
  return Math.abs(hash) % 2 ** 31;
}

/** The fewest partitions with which these names land in this one. */
function minCountFor(hashes: readonly number[], partition: number): number | undefined {
  for (let count = partition + 1; count <= MAX_COORDINATOR_PARTITIONS; count++)
    if (hashes.every((hash) => hash % count === partition)) return count;
  return undefined;
}
