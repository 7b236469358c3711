import type { StatsResult } from "../../index.js";
import { formatBytes, formatCount, plural, printable, shellPath } from "../../text.js";
import { renderTable, wrap } from "../table.js";
import type { Terminal } from "../terminal.js";
import { formatShare, printDeepStats } from "./stats-deep.js";
import { formatMinute, nameOf } from "./words.js";

type PartitionStats = StatsResult["partitions"][number];
type SegmentStats = NonNullable<PartitionStats["segments"]>[number];

const TOPICS_SHOWN = 20;
const PARTITIONS_SHOWN = 10;
const SEGMENTS_SHOWN = 40;

const describePolicy = (policy: string | null): string => (policy === null ? "unknown" : policy || "none");

export function printStats(terminal: Terminal, result: StatsResult, showsAll: boolean): void {
  const { out, style } = terminal;
  const { partitions, topics, deep } = result;
  const listed = partitions.filter(({ segments }) => segments);
  for (const partition of listed) printSegments(terminal, partition, showsAll);
  // A single partition whose segments were just listed needs no ranking.
  if (partitions.length > Math.min(listed.length, 1)) printRanking(terminal, result, showsAll);
  if (deep) printDeepStats(terminal, deep, partitions.length > 1);

  const segments = plural(
    topics.reduce((sum, { segmentCount }) => sum + segmentCount, 0),
    "segment",
  );
  const spread = partitions.length === 1 ? "" : ` of ${plural(partitions.length, "partition")}`;
  out.line(
    wrap(`${formatBytes(result.bytes)} in ${segments}${spread}, and ${formatBytes(result.otherBytes)} in other files.`),
  );
  for (const { path, freeBytes } of result.paths) out.line(`${formatBytes(freeBytes)} free at ${printable(path)}`);
  if (listed.length === 0 && partitions.length > 0) {
    const command = `kseg explain ${shellPath(partitions[0].directory)}`;
    out.line(`To see why the largest partition is not smaller:\n  ${style.command(command)}`);
  }
}

function printRanking({ out, style }: Terminal, { topics, partitions, bytes }: StatsResult, showsAll: boolean): void {
  const table = (headings: string[], rows: string[][], limit: number, noun: string) => {
    const shown = showsAll ? rows : rows.slice(0, limit);
    out.line(renderTable(style, headings, shown));
    const hidden = rows.length - shown.length;
    if (hidden > 0) out.line(style.faint(`and ${plural(hidden, `smaller ${noun}`)}; --all lists them`));
    out.line();
  };
  const sizes = (of: { segmentCount: number; bytes: number }) => [
    formatCount(of.segmentCount),
    formatBytes(of.bytes),
    formatShare(of.bytes, bytes),
  ];
  const SIZES = [">Segments", ">Size", ">Share"];
  table(
    ["Topic", ">Partitions", ...SIZES, "Policy"],
    topics.map((topic) => [
      printable(topic.topic),
      formatCount(topic.partitionCount),
      ...sizes(topic),
      describePolicy(topic.policy),
    ]),
    TOPICS_SHOWN,
    "topic",
  );
  const isTiered = partitions.some(({ localStartOffset }) => localStartOffset !== undefined);
  const starts = ({ logStartOffset, localStartOffset = logStartOffset }: PartitionStats) =>
    (isTiered ? [logStartOffset, localStartOffset] : [logStartOffset]).map(String);
  table(
    ["Partition", ...SIZES, ">Log start", ...(isTiered ? [">Local start"] : [])],
    partitions.map((one) => [nameOf(one), ...sizes(one), ...starts(one)]),
    PARTITIONS_SHOWN,
    "partition",
  );
}

function printSegments({ out, style }: Terminal, partition: PartitionStats, showsAll: boolean): void {
  const { segments = [], policy, logStartOffset, localStartOffset } = partition;
  const records = segments.reduce((sum, segment) => sum + segment.records, 0);
  out.line(style.strong(nameOf(partition)));
  out.line(`${plural(records, "record")}, log start ${logStartOffset}, cleanup.policy ${describePolicy(policy)}`);
  if (localStartOffset !== undefined)
    out.line(`Local start ${localStartOffset}: the records before it are in tiered storage.`);
  const codecs = new Set(segments.flatMap((segment) => segment.codecs));
  out.line(codecs.size > 1 ? `Codecs: ${[...codecs].join(", ")}\n` : "");
  const hidden = showsAll ? 0 : Math.max(segments.length - SEGMENTS_SHOWN, 0);
  const half = SEGMENTS_SHOWN / 2;
  const rows =
    hidden === 0
      ? segments.map(rowOf)
      : [...segments.slice(0, half).map(rowOf), ["..."], ...segments.slice(-half).map(rowOf)];
  out.line(renderTable(style, ["Offsets", ">Size", "Oldest (UTC)", "Newest", "Codec"], rows));
  if (hidden > 0) out.line(style.faint(`${plural(hidden, "segment")} left out; --all lists them`));
  out.line();
}

function rowOf({ baseOffset, lastOffset, bytes, minTimestamp, maxTimestamp, codecs }: SegmentStats): string[] {
  const times = [minTimestamp, maxTimestamp].map((time) => (time === null ? "-" : formatMinute(time)));
  const offsets = lastOffset === null ? `${baseOffset} (empty)` : `${baseOffset}-${lastOffset}`;
  return [offsets, formatBytes(bytes), ...times, codecs.length > 1 ? "mixed" : codecs.join()];
}
