import type { ConsumerGroup, GroupsResult } from "../../index.js";
import { formatBytes, formatCount, formatTime, plural, printable } from "../../text.js";
import { renderTable, shorten, wrap } from "../table.js";
import type { Terminal } from "../terminal.js";

const WRITERS_SHOWN = 10;
const TOPIC_WIDTH = 30;
const GROUP_WIDTH = 44;

export function printGroups(terminal: Terminal, { groups }: GroupsResult): void {
  const { out, style } = terminal;
  const committed = groups.filter(({ offsets }) => offsets.length > 0);
  const rowsInAll = committed.reduce((sum, { offsets }) => sum + offsets.length, 0);
  for (const { group, offsets } of committed) {
    out.line(style.strong(printable(group)));
    const rows = offsets.map(({ topic, partition, offset, lag, commitTimestamp }) => [
      shorten(printable(topic), TOPIC_WIDTH),
      String(partition),
      String(offset),
      lag === null ? "-" : formatCount(lag),
      formatTime(commitTimestamp).replace(/\.\d+Z$/, "Z"),
    ]);
    out.line(
      `${renderTable(style, ["Topic", ">Partition", ">Offset", ">Lag", "Committed"], rows, rowsInAll).replace(/^/gm, "  ")}\n`,
    );
  }
  if (groups.length > 1) printWriters(terminal, groups);
  const others = groups.length - committed.length;
  out.line(`${plural(committed.length, "group")} with committed offsets${others ? `, ${others} with none` : ""}.`);
}

function printWriters({ out, style }: Terminal, groups: readonly ConsumerGroup[]): void {
  const total = groups.reduce((sum, { bytes }) => sum + bytes, 0);
  const rows = groups
    .toSorted((a, b) => b.bytes - a.bytes)
    .slice(0, WRITERS_SHOWN)
    .map(({ group, records, bytes }) => [
      shorten(printable(group), GROUP_WIDTH),
      formatCount(records),
      formatBytes(bytes),
      `${Math.round((100 * bytes) / total)}%`,
    ]);
  out.line(`${renderTable(style, ["Groups that write the most", ">Records", ">Size", ">Share"], rows)}\n`);
}

/** With no heading, which Kafka's tool would take for a row. */
export function printGroupsCsv({ out }: Terminal, { groups }: GroupsResult): void {
  const cell = (text: string) => (/^[\w.-]+$/.test(text) ? text : `"${text.replaceAll('"', '""')}"`);
  for (const { group, offsets } of groups) {
    for (const { topic, partition, offset } of offsets) {
      const row = `${cell(group)},${cell(topic)},${partition},${offset}`;
      out.line(out.sink.isTerminal ? printable(row) : row);
    }
  }
}

export function printMissingPartitions(terminal: Terminal, result: GroupsResult): void {
  const { missingPartitions: missing, partitionCount, isPartitionCountAssumed } = result;
  if (missing.length === 0) return;
  const count = `${partitionCount} partitions${isPartitionCountAssumed ? " (Kafka's default)" : ""}`;
  const text = `Of the ${count} of __consumer_offsets, these are not here, so their groups are not listed: `;
  const ranges = formatRuns(missing);
  for (const line of wrap(text + ranges).split("\n")) terminal.remark(line);
}

/** Ascending numbers, with each run as a range: `0-3, 7`. */
function formatRuns(numbers: readonly number[]): string {
  const starts = numbers.filter((number, slot) => numbers[slot - 1] !== number - 1);
  const ends = numbers.filter((number, slot) => numbers[slot + 1] !== number + 1);
  return starts.map((start, run) => (start === ends[run] ? start : `${start}-${ends[run]}`)).join(", ");
}
