/** Has the library encode one row group, on whichever thread. Objects exist for only one page at a time. */

import { ByteWriter, type ParquetWriter } from "hyparquet-writer";
import { writeDataPageV2 } from "hyparquet-writer/src/datapage.js";
import { writeDictionaryPage } from "hyparquet-writer/src/dictionary.js";
import { unconvertDecimal } from "hyparquet-writer/src/unconvert.js";
import { KiB, MiB } from "../../base/bytes.js";
import { compressSnappyBlock } from "../../codec/compression/snappy.js";
import type { Task } from "../../parallel/task.js";
import { type Cells, definitionLevelOf, LENGTH_BYTES } from "./parquet-leaves.js";

export type ChunkMetadata = NonNullable<ParquetWriter["row_groups"][number]["columns"][number]["meta_data"]>;
type PageData = Parameters<typeof writeDataPageV2>[0]["pageData"];

export interface RowGroup {
  /** The arena. */
  readonly buffer: ArrayBuffer;
  readonly columns: readonly Cells[];
}

export interface EncodedGroup {
  /** The pages, and the arena, to be used again. */
  readonly buffers: readonly [pages: ArrayBuffer, arena: ArrayBuffer];
  readonly sizeBytes: number;
  /** Positions count from the row group's start. */
  readonly chunks: readonly ChunkMetadata[];
}

export const encodeRowGroup: Task<RowGroup, EncodedGroup> = {
  module: import.meta.url,
  name: "encodeRowGroup",
  bytesPerWorker: 12 * MiB,
  isBrief: false,
  async run(_, { buffer, columns }) {
    const writer = new ByteWriter(Math.ceil(buffer.byteLength / 2));
    const arena = new DataView(buffer);
    const chunks = columns.map((cells) => writeChunk(writer, cells, arena));
    return { buffers: [writer.buffer, buffer], sizeBytes: writer.offset, chunks };
  },
};

/** The library makes a buffer for each page by doubling. This stays within 64 KiB, which is all that Snappy looks at. */
const PAGE_BYTES = 48 * KiB;
const NUMBER_BYTES = 8;
/** Columns whose values differ little from one row to the next. */
const DELTA_ENCODED = ["partition", "offset"];
/** Readers use their bounds to skip row groups. */
const WITH_BOUNDS = ["offset", "timestamp"];

const SETTINGS = {
  codec: "SNAPPY",
  compressors: { SNAPPY: compressSnappyBlock },
  stats: false,
  pageSize: 0,
  columnIndex: false,
  offsetIndex: false,
} as const;

function writeChunk(writer: ByteWriter, cells: Cells, arena: DataView): ChunkMetadata {
  const { path, dictionary, definitionLevels, repetitionLevels } = cells;
  const element = path[path.length - 1];
  const column = { ...SETTINGS, columnName: element.name, element, schemaPath: [{ name: "record" }, ...path] };
  const isDelta = DELTA_ENCODED.includes(path[0].name);
  const encoding = dictionary ? "RLE_DICTIONARY" : isDelta ? "DELTA_BINARY_PACKED" : "PLAIN";
  const start = writer.offset;
  let uncompressedBytes = dictionary ? writeDictionaryPage(writer, column, dictionary) : 0;
  const firstPage = writer.offset;
  for (let [cell, firstValue] = [0, 0]; cell < definitionLevels.length; ) {
    const values: unknown[] = [];
    const end = fillPage(values, cells, cell, firstValue, arena);
    const page = {
      values: element.type === "INT64" && !isDelta ? values.map((value) => BigInt(value as number)) : values,
      definitionLevels: definitionLevels.subarray(cell, end),
      repetitionLevels: repetitionLevels.subarray(cell, end),
      maxDefinitionLevel: definitionLevelOf(path),
    };
    // The library only indexes the levels, so a typed array does as well as the list that it declares.
    uncompressedBytes += writeDataPageV2({ writer, column, encoding, pageData: page as unknown as PageData });
    [cell, firstValue] = [end, firstValue + values.length];
  }
  return {
    type: element.type ?? "BYTE_ARRAY",
    path_in_schema: path.map(({ name }) => name),
    codec: column.codec,
    encodings: dictionary ? ["RLE", "PLAIN", encoding] : ["RLE", encoding],
    num_values: BigInt(definitionLevels.length),
    total_compressed_size: BigInt(writer.offset - start),
    total_uncompressed_size: BigInt(uncompressedBytes),
    data_page_offset: BigInt(firstPage),
    dictionary_page_offset: dictionary && BigInt(start),
    statistics: WITH_BOUNDS.includes(path[0].name) ? statisticsOf(cells) : undefined,
  };
}

/** Takes whole rows, from the cell `start` on, and gives the cell after them. */
function fillPage(page: unknown[], cells: Cells, start: number, firstValue: number, arena: DataView): number {
  const { path, values, definitionLevels, repetitionLevels } = cells;
  const { buffer } = arena;
  const element = path[path.length - 1];
  const [presentLevel, cellCount] = [definitionLevelOf(path), definitionLevels.length];
  const isInArena = element.type === "BYTE_ARRAY" && !cells.dictionary;
  const isWideDecimal = element.type === "FIXED_LEN_BYTE_ARRAY";
  let cell = start;
  for (let size = 0; cell < cellCount && (size < PAGE_BYTES || repetitionLevels[cell] > 0); cell++) {
    if (definitionLevels[cell] < presentLevel) continue;
    const value = values[firstValue + page.length] as number;
    const length = isInArena ? arena.getInt32(value) : 0;
    size += isInArena ? LENGTH_BYTES + length : NUMBER_BYTES;
    if (isInArena) page.push(new Uint8Array(buffer, value + LENGTH_BYTES, length));
    else page.push(isWideDecimal ? unconvertDecimal(element, BigInt(value)) : value);
  }
  return cell;
}

function statisticsOf({ values, definitionLevels }: Cells): ChunkMetadata["statistics"] {
  if (values.length === 0) return undefined;
  const bound = (choose: typeof Math.min) => BigInt((values as number[]).reduce((a, b) => choose(a, b)));
  const nullCount = definitionLevels.length - values.length;
  return { min_value: bound(Math.min), max_value: bound(Math.max), null_count: BigInt(nullCount) };
}
