/** One Parquet file. The library encodes the pages and the footer; this tells it where each column's pages are. */

import { ByteWriter, ParquetWriter } from "hyparquet-writer";
import { writeDataPageV2 } from "hyparquet-writer/src/datapage.js";
import { writeDictionaryPage } from "hyparquet-writer/src/dictionary.js";
import { MiB } from "../../base/bytes.js";
import { compressSnappyBlock } from "../../codec/compression/snappy.js";
import type { ExportFiles } from "./output.js";
import type { Leaf } from "./parquet-leaves.js";

type ColumnChunk = ParquetWriter["row_groups"][number]["columns"][number];
type PageData = Parameters<typeof writeDataPageV2>[0]["pageData"];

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

export class ParquetFile {
  private readonly bytes = new ByteWriter();
  private readonly writer: ParquetWriter;

  constructor(
    private readonly files: ExportFiles,
    private readonly leaves: readonly Leaf[],
  ) {
    const root = { name: "record", num_children: new Set(leaves.map(({ path }) => path[0])).size };
    const schema = [root, ...new Set(leaves.flatMap(({ path }) => path))];
    this.writer = new ParquetWriter({ writer: this.bytes, schema, createdBy: "kseg" });
  }

  /** How many column chunks the footer will describe. */
  get chunkCount(): number {
    return this.writer.row_groups.length * this.leaves.length;
  }

  /** Writes what the leaves hold. */
  writeRowGroup(rowCount: number): void {
    const { bytes, writer } = this;
    const start = bytes.offset;
    const columns = this.leaves.map((leaf) => this.writeChunk(leaf));
    writer.num_rows += BigInt(rowCount);
    writer.row_groups.push({
      columns,
      num_rows: BigInt(rowCount),
      total_byte_size: columns.reduce((sum, { meta_data }) => sum + (meta_data?.total_uncompressed_size ?? 0n), 0n),
      total_compressed_size: BigInt(bytes.offset - start),
    });
  }

  finish(): void {
    this.writer.finish();
    this.flush();
  }

  private writeChunk(leaf: Leaf): ColumnChunk {
    const { bytes: writer } = this;
    const { path, element, dictionary, definitionLevel: maxDefinitionLevel } = leaf;
    const column = { ...SETTINGS, columnName: element.name, element, schemaPath: [this.writer.schema[0], ...path] };
    const isDelta = DELTA_ENCODED.includes(path[0].name);
    const encoding = dictionary ? "RLE_DICTIONARY" : isDelta ? "DELTA_BINARY_PACKED" : "PLAIN";
    const start = writer.offset;
    let uncompressedBytes = dictionary ? writeDictionaryPage(writer, column, dictionary) : 0;
    const firstPage = writer.offset;
    for (const page of leaf.pages(isDelta)) {
      // The library only indexes the levels, so a typed array does as well as the list that it declares.
      const pageData = { ...page, maxDefinitionLevel } as unknown as PageData;
      uncompressedBytes += writeDataPageV2({ writer, column, encoding, pageData });
      if (writer.index >= MiB) this.flush();
    }
    const bounds = WITH_BOUNDS.includes(path[0].name) ? leaf.bounds() : undefined;
    const nullCount = BigInt(leaf.cellCount - leaf.valueCount);
    return {
      file_offset: BigInt(start),
      meta_data: {
        type: element.type ?? "BYTE_ARRAY",
        path_in_schema: path.map(({ name }) => name),
        codec: column.codec,
        encodings: dictionary ? ["RLE", "PLAIN", encoding] : ["RLE", encoding],
        num_values: BigInt(leaf.cellCount),
        total_compressed_size: BigInt(writer.offset - start),
        total_uncompressed_size: BigInt(uncompressedBytes),
        data_page_offset: BigInt(firstPage),
        dictionary_page_offset: dictionary && BigInt(start),
        statistics: bounds && { min_value: BigInt(bounds.min), max_value: BigInt(bounds.max), null_count: nullCount },
      },
    };
  }

  private flush(): void {
    this.files.write(this.bytes.getBytes());
    this.bytes.index = 0;
  }
}
