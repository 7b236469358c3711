import type { ErrorFields, PartitionReport, RewriteReport } from "../../index.js";
import { formatBytes, formatCount, formatTime, plural, printable, shellPath } from "../../text.js";
import { renderTable, wrap } from "../table.js";
import type { Terminal } from "../terminal.js";
import { change, groupBy, nameOf } from "./words.js";

/** How one operation's own findings are shown. */
export interface DetailsView<Details> {
  /** For a partition shown on its own: labels, each with its text. */
  readonly facts: (details: Details, isPlan: boolean) => [label: string, text: string][];
  /** For a table of partitions: headings as `renderTable` takes them, each with its cell. */
  readonly columns: Record<string, (details: Details) => string>;
  /** Whether one of several partitions is also shown on its own, ahead of the table. */
  readonly isShownInFull?: (details: Details, changedCount: number) => boolean;
  /** Shows what is still wrong afterwards. Absent if nothing is. */
  readonly printRemaining?: () => void;
}

interface Closing {
  readonly command?: string;
  readonly output?: string;
  readonly backup?: string;
}

const SOURCES = {
  flag: "from a flag",
  topic: "set on the topic",
  "internal-topic": "as for Kafka's own topics",
  broker: "set on this broker",
  cluster: "the cluster's default",
  "broker-config": "from --broker-config",
  default: "Kafka's default",
};

const LABEL_WIDTH = 14;
const NAMES_SHOWN = 4;
const REFUSALS_SHOWN = 20;

export const describeSetting = ({ name, value, source }: PartitionReport<unknown>["settings"][number]): string =>
  `${name}=${value}, ${SOURCES[source]}`;

export function printSection({ out }: Terminal, title: string, lines: readonly string[]): void {
  if (lines.length > 0)
    out.line(`${title}\n${lines.map((line) => wrap(printable(line), "    ").slice(2)).join("\n")}\n`);
}

export function printRewrite<Details>(
  terminal: Terminal,
  report: RewriteReport<Details>,
  view: DetailsView<Details>,
  closing: Closing,
): void {
  const { style } = terminal;
  const considered = report.partitions.filter(({ after }) => after !== undefined);
  const skipped = report.partitions.filter(({ outcome }) => outcome === "skipped");
  if (considered.length + skipped.length === 0 && report.partitions.length > 0) return;
  if (considered.length === 1) printOne(terminal, considered[0], view);
  else if (considered.length > 1) printMany(terminal, considered, view);

  const section = (title: string, lines: string[]) => printSection(terminal, title, lines);
  const settingsOf = ({ settings }: PartitionReport<Details>) => settings.map(describeSetting);
  const clock = considered.some(({ settings }) => settings.length > 0) ? [`now is ${formatTime(report.now)}`] : [];
  section(style.strong("Settings"), [...clock, ...grouped(considered, settingsOf)]);
  section(
    style.strong("Skipped"),
    grouped(skipped, ({ reason }) => [[reason?.problem, reason?.remedy].filter(Boolean).join("; ")], true),
  );
  section(style.strong("Notes"), [...report.notes, ...grouped(considered, ({ notes }) => notes)]);
  section(
    style.warning("Warnings"),
    grouped(considered, ({ warnings }) => warnings),
  );
  view.printRemaining?.();
  printClosing(terminal, report, closing, view.printRemaining !== undefined);
}

function printOne<Details>(
  { out, style }: Terminal,
  partition: PartitionReport<Details>,
  view: DetailsView<Details>,
): void {
  const { before, after, details, outcome, peakExtraBytes } = partition;
  if (!before || !after || details === undefined) return;
  const isPlan = outcome === "planned";
  const about = isPlan && after.bytes !== before.bytes ? "about " : "";
  const facts = [
    ["Segments", change(formatCount(before.segments), formatCount(after.segments))],
    ["Size", change(formatBytes(before.bytes), about + formatBytes(after.bytes))],
    ...view.facts(details, isPlan),
    ...(isPlan ? [["Space needed", peakExtraBytes ? `about ${formatBytes(peakExtraBytes)} at the peak` : "none"]] : []),
  ];
  out.line(style.strong(nameOf(partition)));
  for (const [label, text] of facts) {
    out.line(
      `  ${style.faint(label.padEnd(LABEL_WIDTH))}${wrap(printable(text), " ".repeat(2 + LABEL_WIDTH)).trimStart()}`,
    );
  }
  out.line();
}

function printMany<Details>(
  terminal: Terminal,
  partitions: PartitionReport<Details>[],
  view: DetailsView<Details>,
): void {
  const { out, style } = terminal;
  const changed = partitions.filter(({ outcome }) => outcome !== "unchanged");
  for (const partition of changed) {
    if (partition.details && view.isShownInFull?.(partition.details, changed.length))
      printOne(terminal, partition, view);
  }
  const sum = (of: PartitionReport<Details>[], side: "before" | "after", measure: "segments" | "bytes") =>
    of.reduce((total, partition) => total + (partition[side]?.[measure] ?? 0), 0);
  const sizes = (of: PartitionReport<Details>[]) => [
    change(formatCount(sum(of, "before", "segments")), formatCount(sum(of, "after", "segments"))),
    formatBytes(sum(of, "before", "bytes")),
    formatBytes(sum(of, "after", "bytes")),
  ];
  const cells = Object.values(view.columns);
  const rows = changed.map((partition) => {
    const { details } = partition;
    return [
      nameOf(partition),
      ...sizes([partition]),
      ...cells.map((cell) => (details === undefined ? "" : cell(details))),
    ];
  });
  if (changed.length > 1) rows.push([style.strong("Total"), ...sizes(changed), ...cells.map(() => "")]);
  if (rows.length > 0)
    out.line(renderTable(style, ["Partition", ">Segments", ">Before", ">After", ...Object.keys(view.columns)], rows));
  const unchanged = partitions.filter(({ outcome }) => outcome === "unchanged");
  if (unchanged.length > 0) out.line(wrap(`Nothing to change in ${listOf(unchanged)}.`));
  const peak = changed.reduce(
    (most, { outcome, peakExtraBytes = 0 }) => (outcome === "planned" ? Math.max(most, peakExtraBytes) : most),
    0,
  );
  if (peak > 0) out.line(`Sizes after are estimates. One partition needs up to ${formatBytes(peak)} of free space.`);
  out.line();
}

/** Each distinct line once, with the partitions that it is about unless that is all of them. */
function grouped<T extends PartitionReport<unknown>>(
  partitions: T[],
  linesOf: (partition: T) => readonly string[],
  alwaysNames = false,
): string[] {
  return Array.from(groupBy(partitions, linesOf), ([line, members]) =>
    members.length === partitions.length && !alwaysNames ? line : `${listOf(members)}: ${line}`,
  );
}

function listOf(partitions: PartitionReport<unknown>[]): string {
  const names = partitions.slice(0, NAMES_SHOWN).map(nameOf).join(", ");
  return partitions.length > NAMES_SHOWN ? `${names} and ${formatCount(partitions.length - NAMES_SHOWN)} more` : names;
}

function printClosing(
  { out, style }: Terminal,
  { partitions, mode }: RewriteReport<unknown>,
  { command, output, backup }: Closing,
  leavesFindings: boolean,
): void {
  const count = (outcome: string) => partitions.filter((partition) => partition.outcome === outcome).length;
  const refused = count("refused") > 0 ? ` ${plural(count("refused"), "partition")} refused, with nothing lost.` : "";
  if (command !== undefined) {
    out.line(`This is a plan: nothing has changed.${refused} To carry it out:\n  ${style.command(command)}`);
  } else if (mode === "output" && output !== undefined) {
    out.line(`${style.good("Written")} to ${printable(output)}. The source is unchanged.${refused}`);
  } else if (count("done") > 0) {
    out.line(`${style.good("Done.")}${refused}`);
    if (backup !== undefined) out.line(`To undo it:\n  ${style.command(`kseg undo ${shellPath(backup)} --execute`)}`);
  } else {
    out.line(`${leavesFindings ? "Nothing has changed." : "Nothing to do."}${refused}`);
  }
}

/** To standard error, also beside JSON. One cause that stopped many partitions is told once. */
export function printRefusals(terminal: Terminal, { partitions, obstacle }: RewriteReport<unknown>): void {
  const reasons = groupBy(partitions, ({ outcome, reason }) =>
    outcome === "refused" && reason ? [`${reason.file} ${reason.problem}`] : [],
  );
  for (const members of [...reasons.values()].slice(0, REFUSALS_SHOWN)) {
    const reason = members[0].reason as ErrorFields;
    const isPlaced = members.length === 1 && reason.file?.startsWith(members[0].directory);
    terminal.error(isPlaced ? reason : { ...reason, file: [listOf(members), reason.file].filter(Boolean).join(": ") });
  }
  if (reasons.size > REFUSALS_SHOWN)
    terminal.remark(`and ${formatCount(reasons.size - REFUSALS_SHOWN)} more; --json lists them all`);
  if (obstacle) terminal.error({ ...obstacle, problem: `this plan would be refused: ${obstacle.problem}` });
}
