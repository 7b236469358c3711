import { basename } from "node:path";
import type { LookupOptions, LookupResult } from "../../index.js";
import { formatBytes, formatTime, plural, printable, shellPath, toJson } from "../../text.js";
import { EXIT } from "../exit-codes.js";
import { wrap } from "../table.js";
import type { Terminal } from "../terminal.js";

type PartitionLookup = LookupResult["partitions"][number];
type LookupStep = PartitionLookup["steps"][number];

type Row = [label: string, text: string];

const LABEL_WIDTH = 14;
const STEPS_SHOWN = 2;

/** Among several partitions, one that does not reach the offset or the time is no failure. */
export function exitCodeOfLookup({ partitions }: LookupResult): number {
  if (partitions.some(({ error }) => error)) return EXIT.refused;
  const isDamaged = partitions.some(({ damage, transaction }) => damage || transaction?.doubt);
  const isUndecodable = partitions.some(({ record }) => record?.keyProblem ?? record?.valueProblem);
  const isFine = partitions.some(({ record }) => record) && !isDamaged && !isUndecodable;
  return isFine ? EXIT.ok : EXIT.found;
}

export function printLookup(terminal: Terminal, { partitions }: LookupResult, query: LookupOptions): void {
  const { out, style } = terminal;
  const label = (text: string) => style.faint(`  ${text}`.padEnd(LABEL_WIDTH));
  if (partitions.length === 0) out.line("There are no partitions here.");
  for (const [slot, result] of partitions.entries()) {
    if (slot > 0) out.line();
    out.line(style.strong(printable(result.path)));
    if (result.error) {
      terminal.error(result.error);
      continue;
    }
    for (const [name, text] of stepRows(result)) {
      out.line(label(name) + wrap(printable(text), " ".repeat(LABEL_WIDTH)).trimStart());
    }
    out.line();
    const paint = result.damage || !result.record ? style.bad : result.outcome === "found" ? style.good : style.warning;
    out.line(paint(wrap(verdictOf(result, query), "  ")));
    if (result.damage) printDamage(terminal, result.damage, result.path);
    if (!result.record) continue;
    out.line();
    for (const [name, text] of recordRows(result, result.record)) out.line(label(name) + text);
  }
}

function stepRows({ steps, segmentCount }: PartitionLookup): Row[] {
  const isByTime = steps[0]?.timeIndex !== undefined;
  const passed = steps.slice(0, isByTime ? -1 : -STEPS_SHOWN);
  const passedBytes = formatBytes(passed.reduce((sum, step) => sum + step.scannedBytes, 0));
  const summary = `${plural(passed.length, "segment")} with no match, scanning ${passedBytes}`;
  return [
    ...(passed.length > 0 ? [["skipped", summary] as Row] : []),
    ...steps
      .slice(passed.length)
      .flatMap((step): Row[] => [
        ["segment", `${basename(step.file)} (${step.segmentNumber + 1} of ${segmentCount})`],
        ...indexRows(step),
        ["scanned", `${formatBytes(step.scannedBytes)} from byte ${step.position}`],
      ]),
  ];
}

function indexRows({ timeIndex, offsetIndex }: LookupStep): Row[] {
  const rows: Row[] = [];
  if (timeIndex) {
    rows.push(["time index", describeSearch(timeIndex, (e) => `${formatTime(e.timestamp)} at offset ${e.offset}`)]);
  }
  if (offsetIndex) rows.push(["index", describeSearch(offsetIndex, (e) => `offset ${e.offset} at byte ${e.position}`)]);
  return rows;
}

function describeSearch<Entry>(
  search: Omit<NonNullable<LookupStep["offsetIndex"]>, "entry"> & { entry?: Entry },
  describe: (entry: Entry) => string,
): string {
  if (search.outcome === "missing") return "missing or unreadable";
  const probes = plural(search.probes, "probe");
  if (!search.entry) return search.probes === 0 ? "empty" : `no entry is low enough (${probes})`;
  const entry = `entry ${search.slot}: ${describe(search.entry)}`;
  return search.outcome === "used" ? `${entry} (${probes})` : `${entry}; not used, as it does not match the log`;
}

function verdictOf(result: PartitionLookup, { offset, timestamp }: LookupOptions): string {
  const { outcome, record, range, damage, localStartOffset, endDoubt } = result;
  const bounds =
    range && range.logEndOffset > range.logStartOffset
      ? `The log holds offsets ${range.logStartOffset} to ${range.logEndOffset - 1}.`
      : `The log is empty, and its next offset is ${range?.logEndOffset}.`;
  const holds = [
    bounds,
    ...(localStartOffset === undefined
      ? []
      : [`Those below ${localStartOffset} are in tiered storage, not on this disk.`]),
    ...(endDoubt ? [`At byte ${endDoubt.position} of ${basename(endDoubt.file ?? "")}, ${endDoubt.problem}.`] : []),
  ].join(" ");
  if (timestamp !== undefined) {
    const subject = `${damage ? "intact " : ""}record dated ${formatTime(timestamp)} or later`;
    return record ? `The first ${subject} is at offset ${record.offset}.` : `There is no ${subject}. ${holds}`;
  }
  if (outcome === "out-of-range" && localStartOffset !== undefined) return `Offset ${offset} is not here. ${holds}`;
  if (outcome === "out-of-range") return `Offset ${offset} is out of range. ${holds}`;
  if (outcome === "found")
    return damage ? `Offset ${offset} is intact, but comes after damage.` : `Found offset ${offset}.`;
  const reason = {
    compacted: "was compacted away",
    marker: "is a transaction marker or other control record",
    damaged: "is damaged",
    failed: "could not be read",
  }[outcome];
  return `Offset ${offset} ${reason}. ${record ? `The next record is at offset ${record.offset}.` : "No record follows it."}`;
}

function printDamage({ out, style }: Terminal, damage: NonNullable<PartitionLookup["damage"]>, path: string): void {
  const { firstOffset, nextIntactOffset: intact, nextServableOffset: servable } = damage;
  const offsets = intact === null ? `from ${firstOffset} on` : `${firstOffset} to ${intact - 1}`;
  const sentences = [
    `At byte ${damage.position} of ${basename(damage.file)}, ${damage.problem}.`,
    `Offsets ${offsets} may be lost.`,
    intact === null ? "Nothing intact follows." : `The next intact offset is ${intact}.`,
    servable === null
      ? "A broker can serve nothing after it."
      : `The next offset that a broker can serve is ${servable}.`,
    servable === null || servable === intact
      ? ""
      : "A consumer that seeks to a lower offset fails, or skips the rest of the segment.",
  ];
  out.line(wrap(printable(sentences.join(" ").trim()), "  "));
  out.line(`  To see all the damage: ${style.command(`kseg verify ${shellPath(path)}`)}`);
}

function recordRows(
  { batch, transaction, isSecretHidden }: PartitionLookup,
  record: NonNullable<PartitionLookup["record"]>,
): Row[] {
  const { decoded } = record;
  const key = "decodedKey" in record ? record.decodedKey : (decoded ?? record).key;
  const value = "decodedValue" in record ? record.decodedValue : (decoded ?? record).value;
  const undecoded = (problem?: string): Row[] => (problem ? [["undecoded", problem]] : []);
  const time = record.timestamp < 0 ? "none" : `${formatTime(record.timestamp)} (${record.timestampType})`;
  const rows: Row[] = [
    ["offset", String(record.offset)],
    ["timestamp", time],
    ...(decoded?.type ? [["type", decoded.type] as Row] : []),
    ["key", toJson(key)],
    ...undecoded(record.keyProblem),
    ["value", isSecretHidden && !decoded?.value ? "(hidden)" : toJson(value)],
    ...undecoded(record.valueProblem),
    ...(isSecretHidden ? [["", "it holds a secret, which --show-secrets shows"] as Row] : []),
    ...record.headers.map((header): Row => ["header", `${toJson(header.key)}: ${toJson(header.value)}`]),
  ];
  if (batch) rows.push(["batch", `${formatBytes(batch.sizeBytes)} at byte ${batch.position}, codec ${batch.codec}`]);
  if (transaction) {
    const states = {
      committed: `committed at offset ${transaction.markerOffset}`,
      aborted: `aborted at offset ${transaction.markerOffset}; read_committed consumers skip it`,
      open: "still open; read_committed consumers wait for it",
      unknown: transaction.doubt
        ? `in doubt: its marker may be in the damaged data at byte ${transaction.doubt.position} of ${basename(transaction.doubt.file ?? "")}`
        : "unknown: its marker may be in a later segment",
    };
    rows.push(["transaction", states[transaction.state]]);
  }
  return rows;
}
