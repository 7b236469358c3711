/** Gathers records into row groups of bounded size. */

import { ByteBuilder, bufferOf, MiB, rangeOf } from "../../base/bytes.js";
import { NONE } from "../../codec/batch/layout.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { DataType } from "../../codec/payload/types.js";
import type { DecodedValue } from "../../codec/payload/values.js";
import type { Place } from "../query/source.js";
import type { ExportFiles } from "./output.js";
import { type Column, Columns } from "./parquet-columns.js";
import { ParquetFile } from "./parquet-file.js";
import { Leaf } from "./parquet-leaves.js";
import { MAX_EPOCH_MS, type SchemaElement, STRING, type Tally, timestampElement } from "./parquet-types.js";
import type { RowWriter } from "./rows.js";
import type { ColumnTypes } from "./survey.js";

export interface ParquetLimits {
  readonly groupBytes: number;
  readonly groupCells: number;
  /** The footer describes every column of every row group, and stays in memory until its file ends. */
  readonly fileChunks: number;
}

const PARQUET_LIMITS: ParquetLimits = { groupBytes: 16 * MiB, groupCells: 1_000_000, fileChunks: 30_000 };

/** Those that `Columns` does not count. */
const CELLS_PER_ROW = 6;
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
  private readonly arena = new ByteBuilder();
  private readonly key: Side;
  private readonly value: Side;
  private readonly headers: Column;
  private readonly topic = this.leafOf({ name: "topic", ...STRING });
  private readonly partition = this.leafOf({ name: "partition", type: "INT32" });
  private readonly offset = this.leafOf({ name: "offset", type: "INT64" });
  private readonly timestamp = this.leafOf({ name: "timestamp", ...timestampElement("ms", true) });
  private readonly leaves: readonly Leaf[];
  private groupBytes = 0;
  private file: ParquetFile | undefined;

  constructor(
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
    this.file = new ParquetFile(files, this.leaves);
  }

  add(record: RecordCursor, key: DecodedValue | undefined, value: DecodedValue | undefined): void {
    const { limits, tally } = this;
    const size = record.recordEnd - record.recordStart;
    // Decoded text can be far longer than its record.
    if (Math.max(this.groupBytes, this.arena.length) + size > limits.groupBytes || tally.cells >= limits.groupCells)
      this.writeGroup();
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

  finish(): void {
    this.writeGroup();
    this.file?.finish();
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

  private writeGroup(): void {
    const rowCount = this.offset.cellCount;
    if (rowCount === 0) return;
    const file = (this.file ??= new ParquetFile(this.files, this.leaves));
    file.writeRowGroup(rowCount);
    for (const leaf of this.leaves) leaf.clear();
    this.groupBytes = this.arena.length = this.tally.cells = 0;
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
