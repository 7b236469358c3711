/** One Parquet file: encoded row groups, and the footer that the library makes of their descriptions. */

import { ByteWriter, ParquetWriter } from "hyparquet-writer";
import type { ExportFiles } from "./output.js";
import type { Path } from "./parquet-leaves.js";
import type { ChunkMetadata, EncodedGroup } from "./parquet-pages.js";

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

  append({ buffers: [pages], sizeBytes, chunks }: EncodedGroup): void {
    const { bytes, writer } = this;
    const start = BigInt(bytes.offset);
    this.flush();
    this.files.write(new Uint8Array(pages, 0, sizeBytes));
    bytes.offset += sizeBytes;
    // The first column has one cell for each row.
    const rowCount = chunks[0].num_values;
    writer.num_rows += rowCount;
    writer.row_groups.push({
      columns: chunks.map((chunk) => placed(chunk, start)),
      num_rows: rowCount,
      total_byte_size: chunks.reduce((sum, chunk) => sum + chunk.total_uncompressed_size, 0n),
      total_compressed_size: BigInt(sizeBytes),
    });
    this.chunkCount += chunks.length;
  }

  finish(): void {
    this.writer.finish();
    this.flush();
  }

  private flush(): void {
    this.files.write(this.bytes.getBytes());
    this.bytes.index = 0;
  }
}

function placed(chunk: ChunkMetadata, groupStart: bigint) {
  const data = groupStart + chunk.data_page_offset;
  const dictionary = chunk.dictionary_page_offset === undefined ? undefined : groupStart + chunk.dictionary_page_offset;
  return {
    file_offset: dictionary ?? data,
    meta_data: { ...chunk, data_page_offset: data, dictionary_page_offset: dictionary },
  };
}
