/** Gathers records into row groups of bounded size. */

import { ByteBuilder, bufferOf, dataViewOf, discard, KiB, MiB, rangeOf } from "../../base/bytes.js";
import { NONE } from "../../codec/batch/layout.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { DataType } from "../../codec/payload/types.js";
import type { DecodedValue } from "../../codec/payload/values.js";
import type { Context } from "../../io/context.js";
import { recruit, type Submission, submit } from "../../parallel/pool.js";
import type { Place } from "../query/source.js";
import type { ExportFiles } from "./output.js";
import { type Column, Columns } from "./parquet-columns.js";
import { ParquetFile } from "./parquet-file.js";
import { Leaf } from "./parquet-leaves.js";
import { type EncodedGroup, encodeRowGroup } from "./parquet-pages.js";
import { MAX_EPOCH_MS, type SchemaElement, STRING, type Tally, timestampElement } from "./parquet-types.js";
import type { RowWriter } from "./rows.js";
import type { ColumnTypes } from "./survey.js";

export interface ParquetLimits {
  readonly groupBytes: number;
  readonly groupCells: number;
  /** The footer describes every column of every row group, and stays in memory until its file ends. */
  readonly fileChunks: number;
}

const PARQUET_LIMITS: ParquetLimits = { groupBytes: 4 * MiB, groupCells: 250_000, fileChunks: 20_000 };

/** Those that `Columns` does not count. */
const CELLS_PER_ROW = 6;
/** One for a worker, and one for the main thread to take while it waits. */
const MAX_PENDING_GROUPS = 2;
const NO_HEADERS: readonly never[] = [];

const HEADERS: DataType = {
  kind: "array",
  items: {
    kind: "record",
    fields: [
      { name: "key", type: { kind: "string" } },
      { name: "value", type: { kind: "bytes" } },
    ],
  },
};

/** The key's or the value's columns. Beside a typed one, the bytes are kept only where it does not hold them exactly. */
interface Side {
  readonly typed: Column | undefined;
  readonly bytes: Leaf;
}

export class ParquetRows implements RowWriter {
  rawRecords = 0;
  firstLostTimestamp: number | undefined;
  private readonly tally: Tally = { cells: 0, isInexact: false };
  private readonly arena = new ByteBuilder(KiB);
  private readonly key: Side;
  private readonly value: Side;
  private readonly headers: Column;
  private readonly topic = this.leafOf({ name: "topic", ...STRING });
  private readonly partition = this.leafOf({ name: "partition", type: "INT32" });
  private readonly offset = this.leafOf({ name: "offset", type: "INT64" });
  private readonly timestamp = this.leafOf({ name: "timestamp", ...timestampElement("ms", true) });
  private readonly leaves: readonly Leaf[];
  private readonly pending: Submission<EncodedGroup>[] = [];
  private readonly spareArenas: ArrayBuffer[] = [];
  private groupBytes = 0;
  private file: ParquetFile | undefined;

  constructor(
    private readonly context: Context,
    private readonly files: ExportFiles,
    private readonly place: Pick<Place, "topic" | "partition">,
    types: ColumnTypes,
    private readonly limits = PARQUET_LIMITS,
  ) {
    const columns = new Columns(this.tally, this.arena);
    [this.key, this.value] = (["key", "value"] as const).map((name) => ({
      typed: types[name] && columns.of(name, types[name]),
      bytes: this.leafOf({ name: types[name] ? `${name}_raw` : name, type: "BYTE_ARRAY" }),
    }));
    this.headers = columns.of("headers", HEADERS);
    const sides = [this.key, this.value];
    this.leaves = [
      ...[this.topic, this.partition, this.offset, this.timestamp],
      ...sides.flatMap(({ typed, bytes }) => typed?.leaves ?? bytes),
      ...this.headers.leaves,
      ...sides.flatMap(({ typed, bytes }) => (typed ? bytes : [])),
    ];
    this.file = this.openFile();
  }

  add(record: RecordCursor, key: DecodedValue | undefined, value: DecodedValue | undefined): void {
    const { limits, tally } = this;
    const size = record.recordEnd - record.recordStart;
    // Decoded text can be far longer than its record.
    if (Math.max(this.groupBytes, this.arena.length) + size > limits.groupBytes || tally.cells >= limits.groupCells)
      this.submitGroup();
    // First, because broken headers throw, and the columns must keep one length.
    this.headers.add(record.headerCount === 0 ? NO_HEADERS : headersOf(record), 0);
    this.groupBytes += size;
    tally.cells += CELLS_PER_ROW;
    const { timestamp } = record;
    const isTime = typeof timestamp === "number" && Math.abs(timestamp) <= MAX_EPOCH_MS;
    addOrNull(this.topic, this.place.topic);
    addOrNull(this.partition, this.place.partition);
    this.offset.add(record.offset);
    addOrNull(this.timestamp, isTime && timestamp !== NONE ? timestamp : null);
    if (!isTime) this.firstLostTimestamp ??= record.offset;
    const isKeyRaw = this.addTo(this.key, key, record.bytes, record.keyStart, record.keyLength);
    const isValueRaw = this.addTo(this.value, value, record.bytes, record.valueStart, record.valueLength);
    if (isKeyRaw || isValueRaw) this.rawRecords++;
  }

  async drain(keptCount = MAX_PENDING_GROUPS): Promise<void> {
    while (this.pending.length > keptCount) {
      const group = await this.pending[0].result();
      this.pending.shift();
      this.writeGroup(group);
    }
  }

  async finish(): Promise<void> {
    this.submitGroup();
    await this.drain(0);
    this.file?.finish();
  }

  cancel(): void {
    for (const submission of this.pending) submission.cancel();
  }

  /** Tells whether there is a typed column that does not hold the value exactly. */
  private addTo(
    side: Side,
    decoded: DecodedValue | undefined,
    bytes: Uint8Array,
    start: number,
    length: number,
  ): boolean {
    const { tally } = this;
    // A decoded null would look like a tombstone.
    tally.isInexact = length >= 0 && (decoded === undefined || decoded === null);
    side.typed?.add(decoded, 0);
    if (length >= 0 && (!side.typed || tally.isInexact)) side.bytes.addBytes(bytes, start, length);
    else side.bytes.addNull();
    return side.typed !== undefined && tally.isInexact;
  }

  private leafOf(element: SchemaElement): Leaf {
    return new Leaf([{ ...element, repetition_type: "OPTIONAL" }], this.arena);
  }

  private openFile(): ParquetFile {
    return new ParquetFile(
      this.files,
      this.leaves.map(({ path }) => path),
    );
  }

  private submitGroup(): void {
    const { context, arena } = this;
    if (this.offset.cellCount === 0) return;
    const buffer = arena.bytes.buffer as ArrayBuffer;
    arena.bytes = Buffer.from(this.spareArenas.pop() ?? new ArrayBuffer(KiB));
    arena.view = dataViewOf(arena.bytes);
    recruit(context, encodeRowGroup, this.groupBytes);
    this.pending.push(submit(context, encodeRowGroup, { buffer, columns: this.leaves.map((leaf) => leaf.take()) }, 0));
    this.groupBytes = arena.length = this.tally.cells = 0;
  }

  private writeGroup(group: EncodedGroup): void {
    const file = (this.file ??= this.openFile());
    file.append(group);
    const [pages, arena] = group.buffers;
    discard([pages]);
    this.spareArenas.push(arena);
    if (file.chunkCount < this.limits.fileChunks) return;
    file.finish();
    this.files.startNext();
    this.file = undefined;
  }
}

const addOrNull = (leaf: Leaf, value: unknown): void => (value === null ? leaf.addNull() : leaf.add(value));

function headersOf(record: RecordCursor): DecodedValue[] {
  const headers: DecodedValue[] = [];
  const bytes = bufferOf(record.bytes);
  record.forEachHeader((keyStart, keyLength, valueStart, valueLength) => {
    const key = bytes.toString("utf8", keyStart, keyStart + keyLength);
    headers.push({ key, value: valueLength < 0 ? null : rangeOf(bytes, valueStart, valueStart + valueLength) });
  });
  return headers;
}
