/** Replays one partition of `__consumer_offsets`. Keys are decoded once each, and only the values that win. */

import { rangeOf } from "../../base/bytes.js";
import { locate, MalformedError } from "../../base/errors.js";
import { firstWhere } from "../../base/search.js";
import { checkRecords, RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { decodeConsumerOffsetsRecord } from "../../codec/schemas/tables/consumer-offsets.js";
import type { KeyRange, KeyRules, KeyTable } from "../../keys/table.js";
import { withKeyTable } from "../../keys/table.js";
import { Problems } from "../../log/damage.js";
import type { Log } from "../../log/log.js";
import { eachWithOutcome } from "../../log/outcome-walk.js";
import { PARTS_PER_BYTE } from "../stats/keys.js";

export interface CommittedOffset {
  readonly topic: string;
  readonly partition: number;
  /** The next that the group will read. */
  readonly offset: number;
  /** Where the partition ends. Null, like `lag`, if it is not here, or its end is in doubt or below `offset`. */
  readonly logEndOffset: number | null;
  /** The offsets between the two. */
  readonly lag: number | null;
  readonly leaderEpoch: number | null;
  readonly metadata: string;
  readonly commitTimestamp: bigint;
}

export interface GroupTally {
  records: number;
  bytes: number;
  readonly offsets: CommittedOffset[];
}

/** A key's fields: its records, their size, and the offset of the last one that counts, or NO_VALUE if that is a tombstone. */
const [RECORDS, PARTS, LATEST] = [0, 1, 2];
const [NO_VALUE, UNCOMMITTED] = [-1, -2];

/** A commit takes its place by its own offset and not by its marker's, which is also how compaction sees it. */
const RULES: KeyRules = {
  fields: 3,
  merge(stored, later) {
    stored.increase(RECORDS, later.get(RECORDS)).increase(PARTS, later.get(PARTS));
    if (later.get(LATEST) !== UNCOMMITTED) stored.take(LATEST, later);
  },
};

/** By group id. The first walk finds each key's last record, and the second decodes those. */
export async function replayCommits(log: Log, problems: Problems): Promise<Map<string, GroupTally>> {
  const groups = new Map<string, GroupTally>();
  const tallyOf = (name: string): GroupTally => {
    const tally = groups.get(name) ?? { records: 0, bytes: 0, offsets: [] };
    groups.set(name, tally);
    return tally;
  };
  const records = new RecordCursor(log.context.limits);
  const fromOffset = log.startOffset;
  const winners: number[] = [];
  log.startPhase("reading keys");
  await withKeyTable(log.context, RULES, async (keys) => {
    await eachWithOutcome(log, { fromOffset }, problems, (batch, outcome) => {
      if (!batch.isControl && batch.lastOffset >= fromOffset) addBatch(keys, batch, records, outcome === "committed");
    });
    await keys.finish((entry) => {
      const { group, isCommit } = describeKey(entry.copyKey());
      if (isCommit && entry.get(LATEST) >= 0) winners.push(entry.get(LATEST));
      if (group === undefined) return;
      const tally = tallyOf(group);
      tally.records += entry.get(RECORDS);
      tally.bytes += entry.get(PARTS) / PARTS_PER_BYTE;
    });
  });
  await eachRecordAt(log, Float64Array.from(winners).sort(), (record, file, position) => {
    try {
      const { group, ...offset } = decodeCommit(record);
      tallyOf(group).offsets.push(offset);
    } catch (error) {
      problems.add(locate(error, file, position));
    }
  });
  return groups;
}

/** Decodes only the batches that hold one of the sorted `offsets`. */
async function eachRecordAt(
  log: Log,
  offsets: Float64Array,
  visit: (record: RecordCursor, file: string, position: number) => void,
): Promise<void> {
  if (offsets.length === 0) return;
  const firstFrom = (offset: number) => offsets[firstWhere(offsets.length, (slot) => offsets[slot] >= offset)];
  const records = new RecordCursor(log.context.limits);
  log.startPhase("reading committed offsets");
  // The first walk has reported the damage, and this one has to leave out the same batches.
  await log.batches({ fromOffset: offsets[0] }, new Problems()).each((batch, { path }) => {
    // A wrapper of an old format does not say where it starts.
    if (batch.recordCount !== undefined && !(firstFrom(batch.baseOffset) <= batch.lastOffset)) return;
    for (records.open(batch); records.next(); ) {
      if (firstFrom(records.offset) === records.offset) visit(records, path, batch.position);
    }
  });
}

/** A batch whose records cannot all be read counts for nothing, just as if it had been cut out. */
function addBatch(keys: KeyTable, batch: BatchView, records: RecordCursor, isCommitted: boolean): void {
  const parts = Math.round((batch.size * PARTS_PER_BYTE) / checkRecords(batch, records));
  for (records.open(batch); records.next(); ) {
    if (records.keyLength < 0) throw records.fault("has no key");
    const latest = !isCommitted ? UNCOMMITTED : records.valueLength < 0 ? NO_VALUE : records.offset;
    keys.add(currentKeyOf(records)).set(RECORDS, 1).set(PARTS, parts).set(LATEST, latest);
  }
}

/** Keys of type 0 and 1 name the same thing, and the value of type 1 can be read in every version. */
function currentKeyOf(record: RecordCursor): KeyRange {
  const { bytes, keyStart, keyLength } = record;
  if (keyLength < 2 || bytes[keyStart] !== 0 || bytes[keyStart + 1] !== 0) return record;
  return { bytes: rangeOf(bytes, keyStart, keyStart + keyLength).with(1, 1), keyStart: 0, keyLength };
}

/** A key that cannot be decoded passes for a commit's, so that the second walk meets it again and reports it. */
function describeKey(key: Uint8Array): { group?: string; isCommit: boolean } {
  try {
    const record = decodeConsumerOffsetsRecord(key, null);
    if (record.type === "unknown") return { isCommit: false };
    return {
      group: "group" in record.key ? record.key.group : record.key.groupId,
      isCommit: record.type === "OffsetCommit",
    };
  } catch (error) {
    if (!(error instanceof MalformedError)) throw error;
    return { isCommit: true };
  }
}

function decodeCommit(cursor: RecordCursor): CommittedOffset & { group: string } {
  const { bytes, keyStart, keyLength } = currentKeyOf(cursor);
  const record = decodeConsumerOffsetsRecord(rangeOf(bytes, keyStart, keyStart + keyLength), cursor.borrowValue());
  if (record.type !== "OffsetCommit" || record.value === null) {
    const problem = `the commit at offset ${cursor.offset} has version ${record.version}, which kseg does not know`;
    throw new MalformedError(problem, { remedy: "try a newer kseg" });
  }
  const { group, topic, partition } = record.key;
  const { offset, leaderEpoch = -1, metadata, commitTimestamp } = record.value;
  const epoch = leaderEpoch < 0 ? null : leaderEpoch;
  return {
    group,
    topic,
    partition,
    offset: Number(offset),
    logEndOffset: null,
    lag: null,
    leaderEpoch: epoch,
    metadata,
    commitTimestamp,
  };
}
