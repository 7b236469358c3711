/** Every batch of a damaged segment whose CRC holds, whatever the fields outside the CRC say. */

import { dataViewOf } from "../base/bytes.js";
import { MalformedError } from "../base/errors.js";
import { markerOf } from "../codec/batch/control.js";
import { V2 } from "../codec/batch/layout.js";
import { checkRecords, RecordCursor } from "../codec/batch/record-cursor.js";
import type { BatchView } from "../codec/batch/view.js";
import type { Context } from "../io/context.js";
import { readFully, using } from "../io/files.js";
import type { Damage } from "./damage.js";
import { openLog, SegmentReader } from "./reader/segment-reader.js";
import type { LogFile } from "./segment.js";

export type RestoredField = "offset" | "length or magic" | "leader epoch";

/** Bytes that hold no usable batch. */
export interface Hole extends Pick<Damage, "position" | "size" | "problem"> {
  readonly kind: Damage["kind"] | "bad-record";
  /** What the header of a lone bad batch says, if that agrees with itself. */
  readonly claim?: { readonly baseOffset: number; readonly endOffset: number };
}

/** A column for each field, since a segment may hold ten million batches. A batch's place in them is its slot. */
export class BatchTable {
  readonly positions: number[] = [];
  readonly sizes: number[] = [];
  /** -1 where the stored one is no offset at all. */
  readonly baseOffsets: number[] = [];
  /** How many offsets each takes up. This is under the CRC. */
  readonly spans: number[] = [];
  readonly epochs: number[] = [];
  readonly magics: number[] = [];
  readonly crcs: number[] = [];
  /** Wrappers of magic 0, whose offsets are under the CRC and so cannot be changed. */
  readonly sealed = new Set<number>();
  readonly restored = new Map<number, RestoredField[]>();
  readonly holes: Hole[] = [];

  get length(): number {
    return this.positions.length;
  }

  endOffsetOf(slot: number): number {
    return this.baseOffsets[slot] + this.spans[slot];
  }

  /** For the slot before the first, 0. */
  endPositionOf(slot: number): number {
    return slot < 0 ? 0 : this.positions[slot] + this.sizes[slot];
  }

  noteRestored(slot: number, field: RestoredField): void {
    this.restored.set(slot, [...(this.restored.get(slot) ?? []), field]);
  }
}

// Keeps the work linear however often a file is damaged.
const MAX_SECOND_LOOKS = 64;
/** Stands in for an old wrapper's offset, which its messages' are counted from. */
const HIGH_OFFSET = 2 ** 52;

/** Without `isDeep`, only markers and old wrappers are decoded. */
export async function readBatchTable(context: Context, log: LogFile, isDeep: boolean): Promise<BatchTable> {
  const builder = new TableBuilder(context, log, isDeep);
  await builder.read();
  return builder.table;
}

class TableBuilder {
  readonly table = new BatchTable();
  private readonly records: RecordCursor;
  /** The batches since the last damage or gap in the offsets, and the offset that was reached before them. */
  private run: { position: number; floor: number };
  private secondLooks = 0;

  constructor(
    private readonly context: Context,
    private readonly log: LogFile,
    private readonly isDeep: boolean,
  ) {
    this.records = new RecordCursor(context.limits);
    this.run = { position: 0, floor: log.baseOffset };
  }

  async read(within?: Damage): Promise<void> {
    const reader = within
      ? new SegmentReader(
          this.context,
          { ...this.log, baseOffset: this.run.floor },
          { from: within.position, to: within.position + within.size },
        )
      : new SegmentReader(this.context, this.log);
    try {
      while (reader.next()) {
        const { damage, batch } = reader;
        if (within && reader.position > within.position + within.size) {
          this.table.holes.push(within);
          return;
        }
        if (!damage || damage.kind === "bad-offsets") this.add(batch, batch.position);
        else if (damage.wholeMagic !== undefined) this.addReframed(damage, damage.wholeMagic);
        else if (!within && this.mayHideBatches(damage)) await this.read(damage);
        else this.table.holes.push({ ...damage, claim: damage.kind === "bad-crc" ? claimOf(batch) : undefined });
        if (reader.isDueToPace) await reader.pace();
      }
    } finally {
      reader.close();
    }
  }

  /** A misdirected write leaves intact batches of another log. If their offsets are higher, the reader skips the real ones after them. */
  private mayHideBatches({ kind, position, size }: Damage): boolean {
    const { run } = this;
    const mayBeForeign = run.position > 0 && position - run.position < size;
    return mayBeForeign && (kind === "bad-framing" || kind === "torn") && this.secondLooks++ < MAX_SECOND_LOOKS;
  }

  private addReframed({ position, size }: Damage, magic: number): void {
    const view = dataViewOf(new Uint8Array(V2.leaderEpochAt + 4));
    using(openLog(this.context.disk, this.log.path), (file) =>
      readFully(file, new Uint8Array(view.buffer), 0, view.byteLength, position),
    );
    const framing = { offset: Number(view.getBigInt64(0)), leaderEpoch: view.getInt32(V2.leaderEpochAt), magic };
    const kept = [{ from: position, to: position + size, framing }];
    using(new SegmentReader(this.context, { ...this.log, kept }), (reader) => {
      reader.next();
      if (this.add(reader.batch, position)) this.table.noteRestored(this.table.length - 1, "length or magic");
    });
  }

  private add(batch: BatchView, position: number): boolean {
    const { table } = this;
    const { size, magic, hasUsableOffsets, baseOffset: storedOffset } = batch;
    let offsets: { span: number; lastOffset?: number };
    try {
      offsets = this.decode(batch);
    } catch (error) {
      if (!(error instanceof MalformedError)) throw error;
      table.holes.push({ kind: "bad-record", position, size, problem: error.problem });
      return false;
    }
    const { span, lastOffset = storedOffset } = offsets;
    const isKnown = hasUsableOffsets || offsets.lastOffset !== undefined;
    const baseOffset = !isKnown ? -1 : magic === 2 ? storedOffset : lastOffset - span + 1;
    const last = table.length - 1;
    const reached = last < 0 ? this.log.baseOffset : table.endOffsetOf(last);
    if (baseOffset > reached) this.run = { position, floor: reached };
    table.positions.push(position);
    table.sizes.push(size);
    table.baseOffsets.push(baseOffset);
    table.spans.push(span);
    table.epochs.push(batch.leaderEpoch);
    table.magics.push(magic);
    table.crcs.push(batch.storedCrc);
    if (offsets.lastOffset !== undefined) table.sealed.add(last + 1);
    if (lastOffset !== storedOffset) table.noteRestored(last + 1, "offset");
    return true;
  }

  /** The stored offset is in doubt, so the view is given one that cannot fail. Magic 0 has the true one under its CRC. */
  private decode(batch: BatchView): { span: number; lastOffset?: number } {
    const { records } = this;
    if (batch.magic === 2) {
      const span = batch.view.getInt32(batch.start + V2.lastOffsetDeltaAt) + 1;
      if (span < 1) throw new MalformedError("the batch ends at a lower offset than it begins at");
      if (!batch.hasUsableOffsets) Object.assign(batch, { baseOffset: 0, lastOffset: span - 1 });
      if (this.isDeep || batch.isControl) checkRecords(batch, records);
      markerOf(batch, records);
      return { span };
    }
    if (batch.codecId === 0) {
      records.open(batch).next();
      return { span: 1 };
    }
    batch.lastOffset = HIGH_OFFSET;
    checkRecords(batch, records);
    records.open(batch).next();
    const firstOffset = records.offset;
    while (records.next());
    return { span: records.offset - firstOffset + 1, lastOffset: batch.magic === 0 ? records.offset : undefined };
  }
}

function claimOf({ baseOffset, lastOffset, recordCount }: BatchView): Hole["claim"] {
  const isConsistent = recordCount === lastOffset - baseOffset + 1 && recordCount > 0;
  return { baseOffset, endOffset: isConsistent ? lastOffset + 1 : baseOffset + 1 };
}
