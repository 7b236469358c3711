/**
 * Checkpoint files are text: the version (0), the number of entries, then one entry to a line. No bytes means no entries.
 *
 *   leader-epoch-checkpoint                   <epoch> <start offset>
 *   the four offset checkpoints of a log dir  <topic> <partition> <offset>
 *
 * `partition.metadata` (2.8 and later) is the lines `version: 0` and `topic_id: <16 bytes in URL-safe base64>`.
 */

import { MAX_INT32 } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import { firstWhere } from "../../base/search.js";
import { checkValue } from "../field-checks.js";
import { excerpt, linesOf } from "./text.js";

const TOPIC_NAME = /^(?!\.\.?$)[\w.-]{1,249}$/;

export const isTopicName = (name: string): boolean => TOPIC_NAME.test(name);

/** One partition's line in an offset checkpoint. */
export interface CheckpointEntry {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
}

/** A leader epoch, and the first offset that was written in it. */
export interface LeaderEpochEntry {
  readonly epoch: number;
  readonly startOffset: number;
}

/** Reads one of a log directory's checkpoints, such as `replication-offset-checkpoint`. */
export const decodeOffsetCheckpoint = (bytes: Uint8Array): CheckpointEntry[] =>
  decodeEntries(
    bytes,
    /^(\S+)\s+([-+]?\d+)\s+([-+]?\d+)\s*$/,
    "topic partition offset",
    ([topic, partition, offset]) => ({
      topic,
      partition: exactNumber(partition),
      offset: exactNumber(offset),
    }),
  );

/** Of a garbled offset checkpoint, the lines that a broker could have written. */
export const readableCheckpointEntries = (bytes: Uint8Array): CheckpointEntry[] =>
  linesOf(bytes).flatMap((line) => {
    const [, topic, partition, offset] = /^([\w.-]+) (\d{1,9}) (\d{1,15})\s*$/.exec(line) ?? [];
    return topic === undefined ? [] : [{ topic, partition: Number(partition), offset: Number(offset) }];
  });

/** The bytes of one of a log directory's checkpoints. Each partition may have one entry. */
export function encodeOffsetCheckpoint(entries: readonly CheckpointEntry[]): Buffer {
  const seen = new Set<string>();
  for (const [i, { topic, partition, offset }] of checkValue.objects("entries", entries).entries()) {
    if (typeof topic !== "string" || !TOPIC_NAME.test(topic)) {
      checkValue.refuse(`entries[${i}].topic`, "a topic name of up to 249 letters, digits, dots, - and _", topic);
    }
    const name = `${topic}-${checkValue.integer(`entries[${i}].partition`, partition, 0, MAX_INT32)}`;
    checkValue.integer(`entries[${i}].offset`, offset, 0);
    checkValue.that(!seen.has(name), `\`entries\` lists ${name} twice`);
    seen.add(name);
  }
  return offsetCheckpointBytes(entries);
}

/** Unchecked, for a rewrite that carries other partitions' lines over as it found them. */
export const offsetCheckpointBytes = (entries: readonly CheckpointEntry[]): Buffer =>
  encodeEntries(entries.map(({ topic, partition, offset }) => `${topic} ${partition} ${offset}`));

/** Reads a `leader-epoch-checkpoint`. */
export const decodeLeaderEpochs = (bytes: Uint8Array): LeaderEpochEntry[] =>
  decodeEntries(bytes, /^([-+]?\d+)\s+([-+]?\d+)\s*$/, "epoch offset", ([epoch, startOffset]) => ({
    epoch: exactNumber(epoch),
    startOffset: exactNumber(startOffset),
  }));

/** The epoch in which a batch at `offset` was written. The file says nothing of offsets before its first entry. */
export const leaderEpochAt = (entries: readonly LeaderEpochEntry[], offset: number): LeaderEpochEntry | undefined =>
  entries[firstWhere(entries.length, (slot) => entries[slot].startOffset > offset) - 1];

/** The bytes of a `leader-epoch-checkpoint`. Epochs must rise, and their start offsets must not fall. */
export function encodeLeaderEpochs(entries: readonly LeaderEpochEntry[]): Buffer {
  let [epoch, startOffset] = [-1, 0];
  for (const [i, entry] of checkValue.objects("entries", entries).entries()) {
    epoch = checkValue.integer(`entries[${i}].epoch`, entry.epoch, epoch + 1, MAX_INT32);
    startOffset = checkValue.integer(`entries[${i}].startOffset`, entry.startOffset, startOffset);
  }
  return leaderEpochBytes(entries);
}

/** Unchecked, for a rewrite that carries entries over as it found them. */
export const leaderEpochBytes = (entries: readonly LeaderEpochEntry[]): Buffer =>
  encodeEntries(entries.map(({ epoch, startOffset }) => `${epoch} ${startOffset}`));

/** As strict as a broker, which takes the log directory offline over a wrong count or a blank line. */
function decodeEntries<T>(bytes: Uint8Array, pattern: RegExp, shape: string, make: (fields: string[]) => T): T[] {
  const [version, count, ...lines] = linesOf(bytes);
  if (version === undefined) return [];
  if (version !== "0") throw new MalformedError(`line 1 should be the version, 0, but is ${excerpt(version)}`);
  if (count === undefined) return [];
  if (!/^\d+$/.test(count)) throw new MalformedError(`line 2 should be the entry count, but is ${excerpt(count)}`);
  const entries = lines.map((line, i) => {
    const match = pattern.exec(line);
    if (!match) throw new MalformedError(`line ${i + 3} should be "${shape}", but is ${excerpt(line)}`);
    return make(match.slice(1));
  });
  if (entries.length !== Number(count)) {
    throw new MalformedError(`line 2 announces ${excerpt(count)} entries, but ${entries.length} follow`);
  }
  return entries;
}

function exactNumber(digits: string): number {
  if (!Number.isSafeInteger(Number(digits))) throw new MalformedError(`${excerpt(digits)} is beyond 2^53`);
  return Number(digits);
}

const encodeEntries = (lines: string[]): Buffer => Buffer.from(`${["0", lines.length, ...lines].join("\n")}\n`);

/** What a `partition.metadata` holds. */
export interface PartitionMetadata {
  readonly topicId: string;
}

/** Sixteen zero bytes stand for no id. */
const isTopicId = (id: unknown): id is string => typeof id === "string" && /^(?!A{22})[\w-]{22}$/.test(id);

/** Reads a `partition.metadata`. */
export function decodePartitionMetadata(bytes: Uint8Array): PartitionMetadata {
  const [version = "", id = ""] = linesOf(bytes);
  if (!/^version:\s+0$/.test(version))
    throw new MalformedError(`line 1 should be "version: 0", but is ${excerpt(version)}`);
  const topicId = /^topic_id:\s+(.*)$/.exec(id)?.[1];
  if (isTopicId(topicId)) return { topicId };
  throw new MalformedError(`line 2 should be "topic_id: " and a topic id, but is ${excerpt(id)}`);
}

/** The bytes of a `partition.metadata`. */
export const encodePartitionMetadata: ({ topicId }: PartitionMetadata) => Buffer = (metadata) => {
  checkValue.object("metadata", metadata);
  const { topicId } = metadata;
  if (!isTopicId(topicId)) checkValue.refuse("topicId", "22 characters of URL-safe base64, not all zero", topicId);
  return Buffer.from(`version: 0\ntopic_id: ${topicId}`);
};
