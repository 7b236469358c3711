/** Gathers records into row groups of bounded size. */

import { ByteBuilder, bufferOf, MiB, rangeOf } from "../../base/bytes.js";
import { NONE } from "../../codec/batch/layout.js";
import type { RecordCursor } from "../../codec/batch/record-cursor.js";
import type { DataType } from "../../codec/payload/types.js";
import type { DecodedValue } from "../../codec/payload/values.js";
import type { Place } from "../query/source.js";
import { ByteCells } from "./byte-cells.js";
import type { ExportFiles } from "./output.js";
import { type Column, Columns } from "./parquet-columns.js";
import { ParquetFile } from "./parquet-file.js";
import type { ColumnChunk, Path } from "./parquet-leaves.js";
import { MAX_EPOCH_MS, type SchemaElement, STRING, type Tally, timestampElement } from "./parquet-types.js";
import type { RowWriter } from "./rows.js";
import type { ColumnTypes } from "./survey.js";

export interface ParquetLimits {
  readonly groupBytes: number;
  readonly groupCells: number;
  /** The footer describes every column of every row group, and stays in memory until its file ends. */
  readonly fileChunks: number;
}

const PARQUET_LIMITS: ParquetLimits = { groupBytes: 6 * MiB, groupCells: 300_000, fileChunks: 30_000 };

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
  readonly bytes: ByteCells;
}

export class ParquetRows implements RowWriter {
  rawRecords = 0;
  firstLostTimestamp: number | undefined;
  private readonly tally: Tally = { cells: 0, isInexact: false };
  private readonly arena = new ByteBuilder();
  private readonly key: Side;
  private readonly value: Side;
  private readonly headers: Column;
  private readonly paths: Path[];
  private offsets: number[] = [];
  private timestamps: number[] = [];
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
      bytes: new ByteCells(this.arena),
    }));
    this.headers = columns.of("headers", HEADERS);
    this.paths = Array.from(this.chunks(), ({ path }) => path);
    this.file = new ParquetFile(files, this.paths);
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
    this.offsets.push(record.offset);
    this.timestamps.push(isTime ? timestamp : NONE);
    const isKeyRaw = this.addTo(this.key, key, record.bytes, record.keyStart, record.keyLength);
    if (this.addTo(this.value, value, record.bytes, record.valueStart, record.valueLength) || isKeyRaw)
      this.rawRecords++;
    if (!isTime) this.firstLostTimestamp ??= record.offset;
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
    side.bytes.add(bytes, start, !side.typed || tally.isInexact ? length : -1);
    return side.typed !== undefined && tally.isInexact;
  }

  private writeGroup(): void {
    if (this.offsets.length === 0) return;
    const file = (this.file ??= new ParquetFile(this.files, this.paths));
    file.writeRowGroup(this.offsets.length, this.chunks());
    for (const { bytes } of [this.key, this.value]) bytes.clear();
    [this.offsets, this.timestamps] = [[], []];
    this.groupBytes = this.arena.length = this.tally.cells = 0;
    if (file.chunkCount < this.limits.fileChunks) return;
    file.finish();
    this.files.startNext();
    this.file = undefined;
  }

  /** Each is made when its turn comes, so that only one column's objects exist at a time. */
  private *chunks(): Generator<ColumnChunk> {
    const { offsets, place } = this;
    const sides = Object.entries({ key: this.key, value: this.value });
    yield flat({ name: "topic", ...STRING }, new Array(offsets.length).fill(place.topic));
    yield flat({ name: "partition", type: "INT32" }, new Array(offsets.length).fill(place.partition));
    yield { ...flat({ name: "offset", type: "INT64" }, offsets), encoding: "DELTA_BINARY_PACKED", hasStatistics: true };
    const times = this.timestamps.map((time) => (time === NONE ? null : time));
    yield {
      ...flat({ name: "timestamp", ...timestampElement("ms", true) }, times),
      encoding: "PLAIN",
      hasStatistics: true,
    };
    for (const [name, { typed, bytes }] of sides)
      yield* typed ? chunksOf(typed) : [flat({ name, type: "BYTE_ARRAY" }, bytes.borrow())];
    yield* chunksOf(this.headers);
    for (const [name, { typed, bytes }] of sides)
      if (typed) yield flat({ name: `${name}_raw`, type: "BYTE_ARRAY" }, bytes.borrow());
  }
}

function* chunksOf({ leaves }: Column): Generator<ColumnChunk> {
  for (const leaf of leaves) yield leaf.take();
}

const flat = (element: SchemaElement, values: unknown[]): ColumnChunk => ({
  path: [{ ...element, repetition_type: "OPTIONAL" }],
  values,
  definitionLevels: values.map((value) => (value === null ? 0 : 1)),
});

function headersOf(record: RecordCursor): DecodedValue[] {
  const headers: DecodedValue[] = [];
  const bytes = bufferOf(record.bytes);
  record.forEachHeader((keyStart, keyLength, valueStart, valueLength) => {
    const key = bytes.toString("utf8", keyStart, keyStart + keyLength);
    headers.push({ key, value: valueLength < 0 ? null : rangeOf(bytes, valueStart, valueStart + valueLength) });
  });
  return headers;
}
