import { isUtf8 } from "node:buffer";
import type { StatsResult } from "../../index.js";
import { formatBytes, formatCount, formatDuration, formatTime, plural, printable } from "../../text.js";
import { renderTable } from "../table.js";
import type { Terminal } from "../terminal.js";
import { nameOf } from "./words.js";

type DeepStats = NonNullable<StatsResult["deep"]>;
type RecordKind = keyof DeepStats["kinds"];

const BAR_WIDTH = 24;
const KEY_WIDTH = 54;

const KIND_LABELS: Record<RecordKind, string> = {
  live: "live",
  superseded: "superseded",
  tombstone: "tombstones",
  aborted: "aborted",
  undecided: "open transactions",
  keyless: "no key",
  belowLogStart: "below log start",
  control: "markers",
};

export const formatShare = (part: number, whole: number): string => `${((100 * part) / (whole || 1)).toFixed(1)}%`;

/** Gives each row a bar for its value. Anything above zero shows. */
function withBars<T>(items: readonly T[], sizeOf: (item: T) => number, cellsOf: (item: T) => string[]): string[][] {
  const most = Math.max(...items.map(sizeOf), 1);
  return items.map((item) => [...cellsOf(item), "#".repeat(Math.ceil((BAR_WIDTH * sizeOf(item)) / most))]);
}

export function printDeepStats({ out, style }: Terminal, deep: DeepStats, namesPartitions: boolean): void {
  const table = (headings: string[], rows: string[][]) => {
    if (rows.length > 0) out.line(`${renderTable(style, headings, rows)}\n`);
  };
  const kinds = (Object.keys(KIND_LABELS) as RecordKind[])
    .map((kind) => ({ label: KIND_LABELS[kind], ...deep.kinds[kind] }))
    .filter(({ records, bytes }) => records + bytes > 0);
  const total = kinds.reduce((sum, { bytes }) => sum + bytes, 0);
  table(
    ["Content", ">Records", ">Size", ">Share", ""],
    withBars(
      kinds,
      ({ bytes }) => bytes,
      ({ label, records, bytes }) => [label, formatCount(records), formatBytes(bytes), formatShare(bytes, total)],
    ),
  );
  table(
    [`Largest of ${plural(deep.distinctKeys, "key")}`, ">Records", ">Size"],
    deep.heaviestKeys.map((heavy) => [
      describeKey(heavy, namesPartitions),
      formatCount(heavy.records),
      formatBytes(heavy.bytes),
    ]),
  );
  table(
    [">Batch size from", ">Batches", ""],
    withBars(
      deep.batchSizes,
      ({ batches }) => batches,
      ({ fromBytes, batches }) => [formatBytes(fromBytes), formatCount(batches)],
    ),
  );
  const times = deep.bytesOverTime.map(({ fromTimestamp, bytes }) => ({
    label: formatTime(fromTimestamp).slice(0, 19).replace("T", " "),
    bytes,
  }));
  if (deep.undatedBytes > 0) times.push({ label: "no plausible timestamp", bytes: deep.undatedBytes });
  const step = deep.bytesOverTime.length > 0 ? `, by ${formatDuration(deep.bytesOverTime[0].durationMs)}` : "";
  table(
    [`Time (UTC)${step}`, ">Size", ""],
    withBars(
      times,
      ({ bytes }) => bytes,
      ({ label, bytes }) => [label, formatBytes(bytes)],
    ),
  );
}

function describeKey(heavy: DeepStats["heaviestKeys"][number], namesPartition: boolean): string {
  const bytes = Buffer.from(heavy.key);
  const isText = isUtf8(bytes) && printable(bytes.toString()) === bytes.toString();
  const plain = isText ? bytes.toString() || '""' : `hex:${bytes.toString("hex")}`;
  const text = heavy.decodedKey ? Object.values(heavy.decodedKey).join(" ") : plain;
  const characters = [...printable(namesPartition ? `${nameOf(heavy)}: ${text}` : text)];
  return characters.length > KEY_WIDTH ? `${characters.slice(0, KEY_WIDTH - 3).join("")}...` : characters.join("");
}
