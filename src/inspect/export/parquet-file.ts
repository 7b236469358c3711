/** One Parquet file. The library encodes each column's pages, and the footer. */

import { ByteWriter, ParquetWriter } from "hyparquet-writer";
import { writeColumn } from "hyparquet-writer/src/column.js";
import { KiB, MiB } from "../../base/bytes.js";
import { compressSnappyBlock } from "../../codec/compression/snappy.js";
import type { ExportFiles } from "./output.js";
import { type ColumnChunk, definitionLevelOf, type Path } from "./parquet-leaves.js";

/** The library makes a buffer for each page by doubling. This stays within 64 KiB, which is all that Snappy looks at. */
const PAGE_BYTES = 48 * KiB;
const SETTINGS = {
  codec: "SNAPPY",
  compressors: { SNAPPY: compressSnappyBlock },
  pageSize: PAGE_BYTES,
  columnIndex: false,
  offsetIndex: false,
} as const;

export class ParquetFile {
  /** How many column chunks the footer will describe. */
  chunkCount = 0;
  private readonly bytes = new ByteWriter();
  private readonly writer: ParquetWriter;

  constructor(
    private readonly files: ExportFiles,
    paths: readonly Path[],
  ) {
    const root = { name: "record", num_children: new Set(paths.map(([top]) => top)).size };
    this.writer = new ParquetWriter({
      writer: this.bytes,
      schema: [root, ...new Set(paths.flat())],
      createdBy: "kseg",
    });
  }

  writeRowGroup(rowCount: number, chunks: Iterable<ColumnChunk>): void {
    const { bytes, writer } = this;
    const start = bytes.offset;
    const columns = Array.from(chunks, (chunk) => this.writeChunk(chunk));
    writer.num_rows += BigInt(rowCount);
    writer.row_groups.push({
      columns,
      num_rows: BigInt(rowCount),
      total_byte_size: columns.reduce((sum, { meta_data }) => sum + (meta_data?.total_uncompressed_size ?? 0n), 0n),
      total_compressed_size: BigInt(bytes.offset - start),
    });
    this.chunkCount += columns.length;
  }

  finish(): void {
    this.writer.finish();
    this.flush();
  }

  private writeChunk({
    path,
    values,
    definitionLevels,
    repetitionLevels = [],
    encoding,
    hasStatistics = false,
  }: ColumnChunk) {
    const element = path[path.length - 1];
    const schemaPath = [this.writer.schema[0], ...path];
    const { chunk } = writeColumn({
      writer: this.bytes,
      column: { ...SETTINGS, columnName: element.name, element, schemaPath, encoding, stats: hasStatistics },
      pageData: { values, definitionLevels, repetitionLevels, maxDefinitionLevel: definitionLevelOf(path) },
    });
    if (this.bytes.index >= MiB) this.flush();
    return chunk;
  }

  private flush(): void {
    this.files.write(this.bytes.getBytes());
    this.bytes.index = 0;
  }
}
