import type { CodecComparison, RecompressDetails } from "../../index.js";
import { formatBytes, formatCount, plural } from "../../text.js";
import { renderTable, wrap } from "../table.js";
import type { Terminal } from "../terminal.js";
import type { DetailsView } from "./rewrite.js";

const codecOf = ({ codec, level }: { codec: string; level: number | null }) =>
  level === null ? codec : `${codec} level ${level}`;

export const recompressView: DetailsView<RecompressDetails> = {
  facts: (details) => [
    ["Codec", codecOf(details)],
    ["Batches", `${formatCount(details.batchesRecompressed)} of ${formatCount(details.batches)} change`],
  ],
  columns: { Codec: codecOf },
};

export function printComparison(terminal: Terminal, comparison: CodecComparison): void {
  const { out, style } = terminal;
  const { codecs, currentBytes, sampledBatches, sampledBytes, largeBatchBytes } = comparison;
  for (const note of comparison.notes) terminal.remark(note);
  if (codecs.length === 0) {
    out.line("There are no records to compress.");
    return;
  }
  const speed = (bytesPerSecond: number | null) =>
    bytesPerSecond === null ? "" : `${formatCount(Math.round(bytesPerSecond / 1e6))} MB/s`;
  const rows = codecs.map((row) => [
    codecOf(row),
    formatBytes(row.estimatedBytes),
    `${Math.round((100 * row.estimatedBytes) / currentBytes)}%`,
    row.ratio.toFixed(2),
    speed(row.writeBytesPerSecond),
    speed(row.readBytesPerSecond),
    formatBytes(row.estimatedBytesInLargeBatches),
  ]);
  out.line(
    `The logs take ${formatBytes(currentBytes)}. Measured on ${plural(sampledBatches, "batch", "batches")} of them (${formatBytes(sampledBytes)} uncompressed):\n`,
  );
  out.line(renderTable(style, ["Codec", ">Size", ">Of now", ">Ratio", ">Write", ">Read", ">Batched"], rows));
  const batched = `Batched is the size if producers sent batches of ${formatBytes(largeBatchBytes)} instead of ${formatBytes(sampledBytes / sampledBatches)} (linger.ms, batch.size); kseg never merges batches.`;
  out.line(`\n${wrap(`Speeds are for one core. ${batched} Add --codec to plan a change.`)}`);
}
