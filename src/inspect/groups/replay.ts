/** Replays one partition of `__consumer_offsets`. Keys are decoded once each, and only the values that win. */
import { copyRange } from "../../base/bytes.js";
import { MalformedError } from "../../base/errors.js";
import type { Int64 } from "../../base/int64.js";
import type { Limits } from "../../base/limits.js";
import { markerOf } from "../../codec/batch/control.js";
import { checkRecords } from "../../codec/batch/record-checks.js";
import { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { BatchView } from "../../codec/batch/view.js";
import { decodeConsumerOffsetsRecord } from "../../codec/schemas/tables/consumer-offsets.js";
import { ABSENT, KeyTable } from "../../keys/table.js";

export interface GroupTally {
  records: number;
  bytes: number;
  /** By topic and partition. */
  readonly commits: Map<string, Commit>;
}

/** The newest record that counts for one group, topic and partition. */
export interface Commit {
  readonly topic: string;
  readonly partition: number;
  readonly key: Uint8Array;
  recordOffset: number;
  /** Null for a tombstone, and until a record counts. */
  value: Uint8Array | null;
}

interface KnownKey {
  readonly group?: GroupTally;
  readonly commit?: Commit;
}

type Update = Pick<Commit, "recordOffset" | "value">;

export class GroupReplay {
  readonly groups = new Map<string, GroupTally>();
  private readonly slots = new KeyTable();
  private readonly keys: KnownKey[] = [];
  /** What each producer's open transaction would commit. */
  private readonly pending = new Map<Int64, Map<Commit, Update>>();
  private readonly records: RecordCursor;

  constructor(limits: Limits) {
    this.records = new RecordCursor(limits);
  }

  /** A batch whose records cannot all be read counts for nothing, just as if it had been cut out. */
  visit(batch: BatchView): void {
    const { records } = this;
    if (batch.isControl) {
      this.endTransaction(batch);
      return;
    }
    const count = checkRecords(batch, records);
    for (records.open(batch); records.next(); ) {
      const { group, commit } = this.keyOf(records);
      if (!group) continue;
      group.records++;
      group.bytes += batch.size / count;
      if (commit) store(records, batch.isTransactional ? this.pendingUpdate(batch.producerId, commit) : commit);
    }
  }

  /** A commit takes its place by its own offset and not by its marker's, which is also how compaction sees it. */
  private endTransaction(batch: BatchView): void {
    const marker = markerOf(batch, this.records);
    if (!marker) return;
    const updates = marker.outcome === "COMMIT" ? this.pending.get(batch.producerId) : undefined;
    for (const [commit, update] of updates ?? []) {
      if (update.recordOffset > commit.recordOffset) Object.assign(commit, update);
    }
    this.pending.delete(batch.producerId);
  }

  private pendingUpdate(producerId: Int64, commit: Commit): Update {
    const updates = obtain(this.pending, producerId, () => new Map<Commit, Update>());
    return obtain(updates, commit, () => ({ recordOffset: -1, value: null }));
  }

  private keyOf({ bytes, keyStart, keyLength, offset }: RecordCursor): KnownKey {
    if (keyLength < 0) throw new MalformedError(`the record at offset ${offset} has no key`);
    const slot = this.slots.get(bytes, keyStart, keyLength);
    if (slot !== ABSENT) return this.keys[slot];
    const known = this.describeKey(new Uint8Array(bytes.subarray(keyStart, keyStart + keyLength)));
    this.slots.put(bytes, keyStart, keyLength, this.keys.push(known) - 1);
    return known;
  }

  private describeKey(key: Uint8Array): KnownKey {
    const record = decodeConsumerOffsetsRecord(key, null);
    if (record.type === "unknown") return {};
    const name = "group" in record.key ? record.key.group : record.key.groupId;
    const group = obtain(this.groups, name, () => ({ records: 0, bytes: 0, commits: new Map<string, Commit>() }));
    if (record.type !== "OffsetCommit" && record.type !== "LegacyOffsetCommit") return { group };
    // The two types of key name the same thing, and the newer one's value can be read in every version.
    const { topic, partition } = record.key;
    const make = () => ({ topic, partition, key: key.with(1, 1), recordOffset: -1, value: null });
    return { group, commit: obtain(group.commits, `${topic}-${partition}`, make) };
  }
}

function store({ bytes, valueStart, valueLength, offset }: RecordCursor, update: Update): void {
  update.recordOffset = offset;
  if (valueLength < 0) {
    update.value = null;
    return;
  }
  if (update.value?.length !== valueLength) update.value = new Uint8Array(valueLength);
  copyRange(bytes, valueStart, valueStart + valueLength, update.value, 0);
}

function obtain<Key, Value>(map: Map<Key, Value>, key: Key, make: () => Value): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}
