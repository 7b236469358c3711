// A user's program, compiled against the installed package.
import { type RecompressDetails, type RewriteReport, readRecords, recompress, verify } from "kseg";
import { decodeBatches, encodeBatch, encodeTimeIndex, type RecordBatch } from "kseg/codec";

const partition = process.argv[2] ?? "";
const signal = new AbortController().signal;
const report: RewriteReport<RecompressDetails> = await recompress(partition, { codec: "zstd", execute: true, signal });

const timestamps: bigint[] = [];
for await (const record of readRecords(partition)) timestamps.push(record.timestamp);
const { findings } = await verify([partition], { deep: true });
console.log(`${timestamps.length} records, ${findings.length} findings, ${report.partitions[0]?.outcome}`);

const batches: RecordBatch[] = decodeBatches(
  encodeBatch({ baseOffset: 7, codec: "lz4", records: [{ timestamp: 5n }] }),
);
const entries = batches.map(({ maxTimestamp, lastOffset }) => ({ timestamp: maxTimestamp, offset: lastOffset }));
console.log(encodeTimeIndex(entries, 4).toString("hex"));

// @ts-expect-error There is no such codec.
export const wrongCodec: Parameters<typeof recompress>[1] = { codec: "brotli" };
// @ts-expect-error The disk is internal.
export const withDisk: Parameters<typeof verify>[1] = { disk: undefined };
